// Helpers that every page's script may use: elements, number formats, tables and canvases.
/* exported element, formatCount, formatCountOf, formatPercent, formatDuration, describedTable */
/* exported prepareCanvas, themeColour, onRedrawNeeded, startPage */
"use strict";

/** Creates an element. Strings among the children become text nodes, never markup.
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
 * Such as "1 call" or "1,200 calls".
 * @param {number} count
 * @param {string} noun in the singular
 */
function formatCountOf(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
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
  // Three significant digits, as in the text views.
  let places = value >= 9.995 ? 1 : 2;
  if (unit === 0 || value >= 99.95) places = 0;
  return `${value.toFixed(places)} ${units[unit]}`;
}

/** How to show each type of cell. page_describe_table in page.c names the types. */
const CELL_FORMATS = {
  text: String,
  integer: String,
  count: formatCount,
  duration: formatDuration,
  percent: (/** @type {number} */ percent) => formatPercent(percent, 100),
  real: (/** @type {number} */ number) => number.toFixed(1),
  bool: (/** @type {boolean} */ flag) => (flag ? "yes" : "no"),
};

/**
 * A column as the C code describes it. `key` names the member of a row that the column shows.
 * @typedef {{key: string, title: string, type: keyof typeof CELL_FORMATS}} Column
 */

/**
 * A table that sorts by any column, and shows more rows on request. A column that is empty in every row is
 * left out.
 * @template {Record<string, any>} Row
 * @param {Column[]} described
 * @param {Row[]} rows
 * @param {{sortKey?: string, ascending?: boolean, limit?: number, onChoose?: (row: Row) => void}} [options]
 */
function describedTable(described, rows, { sortKey, ascending = false, limit = 30, onChoose } = {}) {
  const columns = described.filter(({ key }) => !rows.length || rows.some((row) => row[key] != null));
  const numeric = columns.map(({ type }) => type !== "text" && type !== "bool");
  let sortBy = Math.max(
    columns.findIndex(({ key }) => key === sortKey),
    0,
  );
  const body = element("tbody");
  const more = element("button", {}, "Show more");
  let descending = numeric[sortBy] && !ascending;

  /** @param {Row} row */
  function makeRow(row) {
    const cells = columns.map(({ key, type }, i) => {
      const format = /** @type {(value: unknown) => string} */ (CELL_FORMATS[type]);
      return element("td", numeric[i] ? { class: "number" } : {}, row[key] == null ? "" : format(row[key]));
    });
    const line = element("tr", onChoose ? { tabindex: "0" } : {}, ...cells);
    line.onclick = () => {
      body.querySelector(".chosen")?.classList.remove("chosen");
      line.classList.add("chosen");
      onChoose?.(row);
    };
    line.onkeydown = (event) => (event.key === "Enter" ? line.click() : undefined);
    return line;
  }

  function fill() {
    const value = (/** @type {Row} */ row) => row[columns[sortBy].key] ?? (numeric[sortBy] ? -1 : "");
    const sign = descending ? -1 : 1;
    const sorted = [...rows].sort(
      (a, b) => sign * (Number(value(a) > value(b)) - Number(value(a) < value(b))),
    );
    body.replaceChildren(...sorted.slice(0, limit).map(makeRow));
    const order = descending ? "descending" : "ascending";
    headings.forEach((heading, i) => heading.setAttribute("aria-sort", i === sortBy ? order : "none"));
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
  return element(
    "div",
    {},
    element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body),
    more,
  );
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

/**
 * Reads the embedded data, shows the title and the health notes, and lets the page's script draw the rest.
 * @param {(data: any, root: HTMLElement) => void} drawPage
 */
function startPage(drawPage) {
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
