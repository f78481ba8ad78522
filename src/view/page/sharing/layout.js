// Draws the members on and around a cache line, one below the other, each with the threads that use it.
import { element } from "../shared/elements.js";
import { formatCountOf } from "../shared/format.js";
import { breakableText } from "../shared/table.js";

/**
 * @typedef {object} Part a member of a struct, or a hole between two members
 * @property {string} label
 * @property {string} kind
 * @property {number} position in bytes from the start of the contended cache line
 * @property {number | null} size in bytes, if it is known; of a bit-field, the bytes that hold its bits
 * @property {number} bits the width of a bit-field, or 0
 * @property {number[]} writers
 * @property {number[]} readers
 */

/** How many bytes of the cache lines on each side are drawn. The layout describes at least as many. */
const NEIGHBOUR_BYTES = 32;
/** More consecutive members than this share one row, if no thread was seen to use them. */
const MOST_UNUSED_ROWS = 3;

/** @param {Part} part */
function endOfPart(part) {
  return part.position + (part.size ?? 1);
}

/**
 * Lists the innermost members of the objects on a line, and any accessed bytes outside a known object.
 * @param {any} line
 * @returns {Part[]}
 */
export function partsOf(line) {
  /** @type {Part[]} */
  const parts = [];
  /** @type {string[]} */
  const path = [];
  for (const row of line.layout) {
    path.splice(row.depth, path.length, row.depth ? row.name : row.name || row.type);
    const label = row.kind === "hole" ? "hole" : path.filter(Boolean).join(".").replaceAll(".[", "[");
    if (!row.opened && row.kind !== "skipped" && row.size) parts.push({ ...row, label });
  }
  for (const member of line.touched) {
    const { offset: position, name, size = null, writers, readers } = member;
    if (parts.some((part) => part.position <= position && position < endOfPart(part))) continue;
    parts.push({ label: name ?? "(no name)", kind: "member", position, size, bits: 0, writers, readers });
  }
  return parts.sort((a, b) => a.position - b.position);
}

/** @param {Part} part */
function isUsed(part) {
  return part.writers.length + part.readers.length > 0;
}

/**
 * Divides the parts into the rows of the drawing.
 * @param {Part[]} parts
 * @param {number} lineSize
 * @returns {Part[][]}
 */
function groupUnused(parts, lineSize) {
  /** @type {Part[][]} */
  const runs = [];
  const lineOf = (/** @type {Part} */ part) => Math.floor(part.position / lineSize);
  for (const part of parts) {
    const run = runs.at(-1);
    if (run && !isUsed(part) && !isUsed(run[0]) && lineOf(part) === lineOf(run[0])) run.push(part);
    else runs.push([part]);
  }
  return runs.flatMap((run) => (run.length > MOST_UNUSED_ROWS ? [run] : run.map((part) => [part])));
}

/**
 * Returns a CSS gradient with one vertical band for each thread.
 * @param {number[]} tids
 * @param {(tid: number) => string} colourOf
 */
function bands(tids, colourOf) {
  const stops = tids.map(
    (tid, i) => `${colourOf(tid)} ${(100 * i) / tids.length}% ${(100 * (i + 1)) / tids.length}%`,
  );
  return tids.length ? `linear-gradient(90deg, ${stops.join(", ")})` : "";
}

/**
 * The name of each part, without the path that it shares with the one before.
 * @param {Part[]} group
 */
function nameOfGroup(group) {
  const members = group.length > 1 ? group.filter((part) => part.kind !== "hole") : group;
  const pathOf = (/** @type {Part | undefined} */ part) => part?.label.replace(/[^.]*$/, "");
  const shorten = (/** @type {Part} */ part, /** @type {number} */ i) =>
    pathOf(part) === pathOf(members[i - 1]) ? part.label.slice(pathOf(part)?.length) : part.label;
  return members.map(shorten).join(", ");
}

/** @param {Part[]} group */
function sizeOfGroup(group) {
  const [first] = group;
  if (group.length === 1 && first.bits) return formatCountOf(first.bits, "bit");
  return first.size ? formatCountOf(Math.max(...group.map(endOfPart)) - first.position, "byte") : "";
}

/**
 * @param {Part[]} parts
 * @param {number} lineSize
 * @param {(tid: number) => string} colourOf
 */
export function layoutTable(parts, lineSize, colourOf) {
  const from = Math.max(Math.min(0, ...parts.map((part) => part.position)), -NEIGHBOUR_BYTES);
  const to = Math.min(Math.max(lineSize, ...parts.map(endOfPart)), lineSize + NEIGHBOUR_BYTES);

  /**
   * An element that covers these bytes of a row's scale.
   * @param {string} kind its class
   * @param {number} start
   * @param {number} end
   */
  function overBytes(kind, start, end) {
    const percent = (/** @type {number} */ bytes) => (100 * Math.max(bytes, 0)) / (to - from);
    return element("div", {
      class: kind,
      style: `left: ${percent(start - from)}%; right: ${percent(to - end)}%`,
    });
  }

  /** @param {Part} part */
  function drawPart(part) {
    const bar = overBytes(`part ${part.kind}`, part.position, endOfPart(part));
    const readers = element("i");
    bar.style.backgroundImage = bands(part.writers, colourOf);
    readers.style.backgroundImage = bands(part.readers, colourOf);
    bar.append(readers);
    return bar;
  }

  /** @param {Part[]} group */
  function drawRow(group) {
    const [first] = group;
    const scale = element("div", { class: "bytes" }, overBytes("cache-line", 0, lineSize));
    scale.append(...group.map(drawPart));
    return element(
      "tr",
      { class: isUsed(first) ? "" : "faint" },
      element("td", {}, breakableText(nameOfGroup(group))),
      element("td", { class: "number" }, String(first.position)),
      element("td", { class: "number" }, sizeOfGroup(group)),
      element("td", {}, scale),
      element("td", {}, first.writers.join(", ")),
      element("td", {}, first.readers.join(", ")),
    );
  }

  const caption = overBytes("cache-line", 0, lineSize);
  caption.append(`The cache line, ${lineSize} bytes`);
  const headings = element(
    "tr",
    {},
    element("th", {}, "Member"),
    element("th", { class: "number" }, "At byte"),
    element("th", { class: "number" }, "Size"),
    element("th", { class: "scale" }, element("div", { class: "bytes" }, caption)),
    element("th", {}, "Written by"),
    element("th", {}, "Read by"),
  );
  const inSight = parts.filter((part) => part.position < to && endOfPart(part) > from);
  const body = element("tbody", {}, ...groupUnused(inSight, lineSize).map(drawRow));
  const table = element("table", { id: "layout" }, element("thead", {}, headings), body);
  return element("div", { class: "table" }, table);
}
