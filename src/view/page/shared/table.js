// A sortable table, whose columns the C code describes.
import { element, moveFocusWithArrows } from "./elements.js";
import { formatCount, formatDuration, formatPercent } from "./format.js";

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
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {keyof typeof CELL_FORMATS} type
 * @property {(row: any) => Node | string} [draw] A script may add this, to fill the cells in its own way.
 */

/** A text up to this long, such as an address or a thread's name, stays on one line. */
const SHORT_TEXT = 24;
/** A longer one may break after a separator of C++ or of a path, or at worst after 48 letters. */
const TEXT_PIECES = /[^]{1,48}?(?:::|[\s,<(/]|$)|[^]{1,48}[._]|[^]{48}/gu;

/**
 * A text for a cell, which wraps between words and between the parts of a qualified name.
 * @param {string} text
 */
export function breakableText(text) {
  if (text.length <= SHORT_TEXT) return element("span", { class: "unbroken" }, text);
  const made = element("span");
  for (const [piece] of text.matchAll(TEXT_PIECES)) made.append(piece, element("wbr"));
  return made;
}

/**
 * @param {Column} column
 * @param {Record<string, any>} row
 */
function cellContent({ key, type, draw }, row) {
  if (row[key] == null) return "";
  if (draw) return draw(row);
  const text = /** @type {(value: unknown) => string} */ (CELL_FORMATS[type])(row[key]);
  return type === "text" ? breakableText(text) : text;
}

/**
 * The first rows of a stable sort. It is much faster than sorting all of a long list.
 * @template Row
 * @param {Row[]} rows
 * @param {number} count
 * @param {(a: Row, b: Row) => number} compare
 */
function firstInOrder(rows, count, compare) {
  /** @type {Row[]} */
  let best = [];
  /** @type {Row | undefined} */
  let worst;
  for (const row of rows) {
    if (worst === undefined || compare(row, worst) < 0) best.push(row);
    if (best.length < 2 * count) continue;
    best = best.sort(compare).slice(0, count);
    worst = best.at(-1);
  }
  return best.sort(compare).slice(0, count);
}

/** @typedef {{sortKey?: string, ascending?: boolean}} TableOrder By default, only text ascends. */

/**
 * @template Row
 * @typedef {object} TableActions
 * @property {number} [limit] how many rows it shows at first
 * @property {(row: Row) => void} [onChoose]
 * @property {(row: Row) => boolean} [isChosen] for a choice that is also made elsewhere; call the
 *   table's `markChosen` after such a change
 * @property {(order: TableOrder) => void} [onSort] gets what to pass to a later table for the same order
 */

/**
 * A table that sorts by any column, and shows more rows on request. A column that is empty in every row is
 * left out.
 * @template {Record<string, any>} Row
 * @param {Column[]} described
 * @param {Row[]} rows
 * @param {TableOrder & TableActions<Row>} [options]
 */
export function describedTable(described, rows, options = {}) {
  /** @type {Row | undefined} */
  let clicked;
  /** @type {Row[]} */
  let shown = [];
  let { limit = 30 } = options;
  const { sortKey, ascending, onChoose, onSort, isChosen = (row) => row === clicked } = options;
  const columns = described.filter(({ key }) => !rows.length || rows.some((row) => row[key] != null));
  const numeric = columns.map(({ type }) => type !== "text" && type !== "bool");
  // A column of short texts leaves the spare width to those that follow.
  const isNarrow = (/** @type {Column} */ { key, draw }, /** @type {number} */ i) =>
    i < columns.length - 1 && !draw && rows.every((row) => !(row[key]?.length > SHORT_TEXT));
  let sortBy = Math.max(
    columns.findIndex(({ key }) => key === sortKey),
    0,
  );
  const body = element("tbody");
  const more = element("button", {}, "Show more");
  let descending = ascending === undefined ? numeric[sortBy] : !ascending;

  function markChosen() {
    shown.forEach((row, i) => body.rows[i].classList.toggle("chosen", isChosen(row)));
  }

  /**
   * @param {Row} row
   * @param {number} index
   */
  function makeRow(row, index) {
    const cells = columns.map((column, i) =>
      element("td", numeric[i] ? { class: "number" } : {}, cellContent(column, row)),
    );
    if (!onChoose) return element("tr", {}, ...cells);
    const line = element("tr", { tabindex: index ? "-1" : "0" }, ...cells);
    line.onclick = () => {
      clicked = row;
      onChoose(row);
      markChosen();
    };
    line.onkeydown = (event) => (event.key === "Enter" ? line.click() : undefined);
    return line;
  }

  function fill() {
    const value = (/** @type {Row} */ row) => row[columns[sortBy].key] ?? (numeric[sortBy] ? -1 : "");
    const sign = descending ? -1 : 1;
    shown = firstInOrder(
      rows,
      limit,
      (a, b) => sign * (Number(value(a) > value(b)) - Number(value(a) < value(b))),
    );
    body.replaceChildren(...shown.map(makeRow));
    markChosen();
    const order = descending ? "descending" : "ascending";
    headings.forEach((heading, i) => heading.setAttribute("aria-sort", i === sortBy ? order : "none"));
    more.hidden = rows.length <= limit;
  }

  const headings = columns.map((column, i) => {
    const sorter = element("button", {}, column.title);
    sorter.onclick = () => {
      descending = i === sortBy ? !descending : numeric[i];
      sortBy = i;
      onSort?.({ sortKey: column.key, ascending: !descending });
      fill();
    };
    return element(
      "th",
      { class: numeric[i] ? "number" : "", style: isNarrow(column, i) ? "width: 1%" : "" },
      sorter,
    );
  });
  more.onclick = () => {
    const firstNew = limit;
    limit *= 4;
    fill();
    if (!more.hidden) return;
    // The button is gone, so the keyboard goes on from the first new row.
    if (onChoose) body.rows[firstNew]?.focus({ preventScroll: true });
  };
  fill();
  moveFocusWithArrows(body, "tr");
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body);
  return Object.assign(element("div", { class: "table" }, table, more), { markChosen });
}
