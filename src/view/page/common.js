/* exported element, formatCount, formatPercent, formatDuration, sortableTable, prepareCanvas, themeColour, onRedrawNeeded, startPage */
"use strict";

/**
 * Strings among the children become text nodes, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** @param {number} count */
function formatCount(count) {
  return Math.round(count).toLocaleString("en-US");
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatPercent(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
}

/** @param {number} nanoseconds */
function formatDuration(nanoseconds) {
  const units = ["ns", "µs", "ms", "s"];
  let value = nanoseconds;
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= 1000;
  return `${value.toFixed(unit === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${units[unit]}`;
}

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => string | number} value what it sorts by; numbers are aligned right
 * @property {(row: Row) => string} [text]
 */

/**
 * A table that sorts by any column, and shows more rows on request.
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {{sortBy?: number, limit?: number, onChoose?: (row: Row) => void}} [options]
 */
function sortableTable(columns, rows, { sortBy = 0, limit = 30, onChoose } = {}) {
  const numeric = columns.map((column) => rows.length > 0 && typeof column.value(rows[0]) === "number");
  const body = element("tbody");
  const more = element("button", {}, "Show more");
  let descending = numeric[sortBy];

  /** @param {Row} row */
  function makeRow(row) {
    const cells = columns.map((column, i) =>
      element("td", numeric[i] ? { class: "number" } : {}, column.text ? column.text(row) : String(column.value(row))));
    const line = element("tr", onChoose ? { tabindex: "0" } : {}, ...cells);
    line.onclick = () => {
      body.querySelector(".chosen")?.classList.remove("chosen");
      line.classList.add("chosen");
      onChoose?.(row);
    };
    line.onkeydown = (event) => event.key === "Enter" ? line.click() : undefined;
    return line;
  }

  function fill() {
    const { value } = columns[sortBy];
    const sign = descending ? -1 : 1;
    const sorted = [...rows].sort((a, b) => (value(a) < value(b) ? -sign : value(a) > value(b) ? sign : 0));
    body.replaceChildren(...sorted.slice(0, limit).map(makeRow));
    headings.forEach((heading, i) => heading.setAttribute("aria-sort", i !== sortBy ? "none" : descending ? "descending" : "ascending"));
    more.hidden = rows.length <= limit;
  }

  const headings = columns.map((column, i) => {
    const button = element("button", {}, column.title);
    button.onclick = () => {
      descending = i === sortBy ? !descending : numeric[i];
      sortBy = i;
      fill();
    };
    return element("th", numeric[i] ? { class: "number" } : {}, button);
  });
  more.onclick = () => {
    limit *= 4;
    fill();
  };
  fill();
  return element("div", {}, element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body), more);
}

/**
 * Clears a canvas and sizes it for the screen's pixels. Draw in CSS pixels, up to canvas.clientWidth.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
function prepareCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  return context;
}

/** @param {string} name one of the style sheet's variables, such as "ink" */
function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** @param {() => void} redraw called when the window's size or theme changes */
function onRedrawNeeded(redraw) {
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
}

/** @param {(data: any, root: HTMLElement) => void} drawPage */
function startPage(drawPage) {
  const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
  /** @type {string[]} */
  const notes = data.health.notes;
  const health = element("div", { id: "health", class: data.health.good === false ? "warning" : "" }, data.health_summary);
  if (notes.length) health.append(element("ul", {}, ...notes.map((note) => element("li", {}, note))));
  const root = element("main");
  document.body.append(element("h1", {}, data.title), health, root);
  drawPage(data, root);
}
