// Starts a page. Each page's first script ends with a call of startPage.
import { element } from "./elements.js";

/**
 * Reads the embedded data, shows the title and the health notes, and lets the page's script draw the rest.
 * @param {(data: any, root: HTMLElement) => void} drawPage
 */
export function startPage(drawPage) {
  const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
  /** @type {string[]} */
  const notes = data.health.notes;
  const health = element(
    "div",
    { id: "health", class: data.health.good === false ? "warning" : "" },
    data.health_summary,
  );
  if (notes.length) health.append(element("ul", {}, ...notes.map((note) => element("li", {}, note))));
  const root = element("main");
  document.body.append(element("h1", {}, data.title), health, root);
  drawPage(data, root);
}
