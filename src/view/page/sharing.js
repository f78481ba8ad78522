// The page of `c2c --html`: the contended cache lines, each drawn with the threads that use its members.
// view/sharing/sharing_json.c writes its data.
import { element } from "./shared/elements.js";
import { formatCountOf } from "./shared/format.js";
import { startPage } from "./shared/start.js";
import { describedTable } from "./shared/table.js";

/**
 * @typedef {object} Part a member of a struct, or a hole between two members
 * @property {string} label
 * @property {string} kind
 * @property {number} position in bytes from the start of the contended cache line
 * @property {number} size
 * @property {number[]} writers
 * @property {number[]} readers
 */

/**
 * Lists the innermost members of the objects on a line, and any accessed bytes outside a known object.
 * @param {any} line
 * @returns {Part[]}
 */
function partsOf(line) {
  /** @type {Part[]} */
  const parts = [];
  /** @type {string[]} */
  const path = [];
  for (const row of line.layout) {
    path.splice(row.depth, path.length, row.name || row.type || "");
    const label = row.kind === "hole" ? "hole" : path.join(".").replaceAll(".[", "[");
    if (!row.opened && row.kind !== "skipped" && row.size) parts.push({ ...row, label });
  }
  for (const member of line.touched) {
    if (!parts.some((part) => part.position <= member.offset && member.offset < part.position + part.size))
      parts.push({
        size: 1,
        ...member,
        kind: "member",
        position: member.offset,
        label: member.name ?? `offset ${member.offset}`,
      });
  }
  return parts;
}

/** @param {Part} part */
function describePart(part) {
  const users = [
    part.writers.length ? `written by ${part.writers.join(", ")}` : "",
    part.readers.length ? `read by ${part.readers.join(", ")}` : "",
  ];
  const use = users.filter(Boolean).join("; ") || "not accessed";
  return `${part.label}, ${formatCountOf(part.size, "byte")}: ${use}`;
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
  return tids.length ? `linear-gradient(90deg, ${stops.join(", ")})` : "none";
}

/**
 * @param {Part[]} parts
 * @param {number} size of a cache line
 * @param {number} start the offset of the cache line to draw from the contended one, in bytes
 * @param {(tid: number) => string} colourOf
 * @param {HTMLElement} status
 */
function drawCacheLine(parts, size, start, colourOf, status) {
  const grid = element("div", { class: "cache-line" });
  grid.style.gridTemplateColumns = `repeat(${size}, minmax(0, 1fr))`;
  for (const part of parts) {
    const first = Math.max(part.position - start, 0);
    const end = Math.min(part.position + part.size - start, size);
    if (first >= end) continue;
    const readers = element("i");
    const cell = element(
      "div",
      { class: `part ${part.kind}`, tabindex: "0", title: describePart(part) },
      element("span", {}, part.label.slice(part.label.indexOf(".") + 1)),
      readers,
    );
    cell.style.gridColumn = `${first + 1} / ${end + 1}`;
    if (start === 0 && part.writers.length) cell.style.backgroundImage = bands(part.writers, colourOf);
    if (start === 0) readers.style.backgroundImage = bands(part.readers, colourOf);
    cell.onfocus = cell.onmouseenter = () => status.replaceChildren(describePart(part));
    grid.append(cell);
  }
  const sign = start > 0 ? "+" : "";
  const name = start ? `${sign}${start} bytes` : "contended";
  return grid.children.length ? [element("div", { class: start ? "faint" : "" }, name), grid] : [];
}

/** @param {{member: string | null, samples: number, stack: string[]}[]} callers */
function drawCallers(callers) {
  const items = callers.map((caller) => {
    const stack = [...caller.stack].reverse().join(" <- ");
    const count = formatCountOf(caller.samples, "sample");
    return element("li", {}, `${count} of ${caller.member ?? "the line"}: ${stack}`);
  });
  if (!items.length) return [];
  return [element("h2", {}, "Callers, innermost first"), element("ul", { id: "callers" }, ...items)];
}

/**
 * @param {any} line
 * @param {any} data
 */
function drawLine(line, data) {
  const size = data.line_size;
  const state = line.contended ? "" : ", would contend";
  const parts = partsOf(line);
  const tids = [...new Set(parts.flatMap((part) => [...part.writers, ...part.readers]))].sort(
    (a, b) => a - b,
  );
  /**
   * A step of 167 degrees gives threads with neighbouring tids very different hues.
   * @param {number} tid
   */
  const colourOf = (tid) => `hsl(${(20 + tids.indexOf(tid) * 167) % 360} 70% var(--frame-light))`;
  const names = new Map(line.accesses.map((/** @type {any} */ access) => [access.tid, access.comm]));
  const legend = tids.map((tid) =>
    element(
      "span",
      { class: "thread", style: `background: ${colourOf(tid)}` },
      `tid ${tid} (${names.get(tid)})`,
    ),
  );
  const status = element("div", { class: "status", "aria-live": "polite" });
  return [
    element("h2", {}, `Line ${line.address}: ${line.sharing} sharing${state}`),
    element(
      "div",
      { class: "controls" },
      ...legend,
      element(
        "span",
        { class: "faint" },
        "A member has the colours of the threads that write it. " +
          "The bar below it shows the others that read it.",
      ),
    ),
    element(
      "div",
      { class: "cache-lines" },
      ...[-size, 0, size].flatMap((start) => drawCacheLine(parts, size, start, colourOf, status)),
    ),
    status,
    element(
      "ul",
      { id: "advice" },
      ...line.advice.map((/** @type {string} */ text) => element("li", {}, text)),
    ),
    ...(line.fix ? [element("pre", { id: "fix" }, line.fix.code.join("\n"))] : []),
    describedTable(data.access_columns, line.accesses, { sortKey: "samples", limit: 15 }),
    ...drawCallers(line.callers),
  ];
}

/**
 * @param {any} data
 * @param {HTMLElement} root
 */
function draw(data, root) {
  root.append(element("p", { id: "summary" }, data.summary));
  const allLines = [...data.lines, ...data.would_contend];
  if (allLines.length) {
    const detail = element("section", { id: "line" }, ...drawLine(allLines[0], data));
    const rows = allLines.map((/** @type {any} */ line, /** @type {number} */ i) => ({
      ...line,
      rank: i + 1,
      names: line.members.join(", "),
    }));
    const lines = describedTable(data.line_columns, rows, {
      ascending: true,
      limit: 8,
      onChoose: (line) => detail.replaceChildren(...drawLine(line, data)),
    });
    root.append(
      element("div", { id: "lines" }, lines),
      detail,
      element("p", { class: "faint" }, "These shares do not predict a speed-up: measure after any change."),
    );
  }
  const members = data.types.filter((/** @type {any} */ row) => row.member);
  if (members.length) {
    root.append(
      element("h2", {}, "All sampled members, including those without contention"),
      describedTable(data.member_columns, members, { sortKey: "cycles", limit: 15 }),
    );
  }
}

startPage(draw);
