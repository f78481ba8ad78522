/* global element, formatCount, sortableTable */
/* exported draw */
"use strict";

const LINE_SIZE = 64;

/**
 * @typedef {object} Part
 * @property {string} label
 * @property {string} kind
 * @property {number} position
 * @property {number} size
 * @property {number[]} writers
 * @property {number[]} readers
 */

/**
 * The innermost parts of the objects on a line, and the touched bytes that no object explains.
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
      parts.push({ size: 1, ...member, kind: "member", position: member.offset, label: member.name ?? `offset ${member.offset}` });
  }
  return parts;
}

/** @param {Part} part */
function describePart(part) {
  const users = [part.writers.length ? `written by ${part.writers.join(", ")}` : "", part.readers.length ? `read by ${part.readers.join(", ")}` : ""];
  return `${part.label}, ${part.size} bytes: ${users.filter(Boolean).join("; ") || "not touched"}`;
}

/**
 * Bands in the colours of some threads.
 * @param {number[]} tids
 * @param {(tid: number) => string} colourOf
 */
function bands(tids, colourOf) {
  const stops = tids.map((tid, i) => `${colourOf(tid)} ${(100 * i) / tids.length}% ${(100 * (i + 1)) / tids.length}%`);
  return tids.length ? `linear-gradient(90deg, ${stops.join(", ")})` : "none";
}

/**
 * @param {Part[]} parts
 * @param {number} start of one cache line, from the contended one
 * @param {(tid: number) => string} colourOf
 * @param {HTMLElement} status
 */
function drawCacheLine(parts, start, colourOf, status) {
  const grid = element("div", { class: "cache-line" });
  for (const part of parts) {
    const first = Math.max(part.position - start, 0);
    const end = Math.min(part.position + part.size - start, LINE_SIZE);
    if (first >= end) continue;
    const readers = element("i");
    const cell = element("div", { class: `part ${part.kind}`, tabindex: "0", title: describePart(part) },
      element("span", {}, part.label.slice(part.label.indexOf(".") + 1)), readers);
    cell.style.gridColumn = `${first + 1} / ${end + 1}`;
    if (start === 0 && part.writers.length) cell.style.backgroundImage = bands(part.writers, colourOf);
    if (start === 0) readers.style.backgroundImage = bands(part.readers, colourOf);
    cell.onfocus = cell.onmouseenter = () => status.replaceChildren(describePart(part));
    grid.append(cell);
  }
  const name = start ? `${start > 0 ? "+" : ""}${start} bytes` : "contended";
  return grid.children.length ? [element("div", { class: start ? "faint" : "" }, name), grid] : [];
}

/**
 * @param {[string, string][]} columns key and title; those that the rows lack are left out
 * @param {any[]} rows
 * @param {Parameters<typeof sortableTable<any>>[2]} options
 */
function tableOf(columns, rows, options) {
  return sortableTable(columns.filter(([key]) => rows.some((row) => (row[key] ?? null) !== null)).map(([key, title]) => {
    const numeric = rows.some((row) => typeof row[key] === "number");
    /** @param {any} value */
    const format = (value) => (typeof value === "boolean" ? (value ? "yes" : "no") : key === "share" ? `${value.toFixed(1)}%` : numeric && !key.endsWith("id") ? formatCount(value) : String(value));
    return { title, value: (row) => row[key] ?? (numeric ? -1 : ""), text: (row) => ((row[key] ?? null) === null ? "" : format(row[key])) };
  }), rows, options);
}

/** @param {any} line */
function drawLine(line) {
  const parts = partsOf(line);
  const tids = [...new Set(parts.flatMap((part) => [...part.writers, ...part.readers]))].sort((a, b) => a - b);
  /** @param {number} tid */
  const colourOf = (tid) => `hsl(${(20 + tids.indexOf(tid) * 167) % 360} 70% var(--frame-light))`;
  const legend = tids.map((tid) => element("span", { class: "thread", style: `background: ${colourOf(tid)}` }, `tid ${tid}`));
  const status = element("div", { class: "status", "aria-live": "polite" });
  return [
    element("h2", {}, `Line ${line.address}: ${line.sharing} sharing`),
    element("div", { class: "controls" }, ...legend, element("span", { class: "faint" }, "Fill: written by. Bar below: only read by.")),
    element("div", { class: "cache-lines" }, ...[-LINE_SIZE, 0, LINE_SIZE].flatMap((start) => drawCacheLine(parts, start, colourOf, status))),
    status,
    element("ul", { id: "advice" }, ...line.advice.map((/** @type {string} */ text) => element("li", {}, text))),
    tableOf([["samples", "Samples"], ["offset", "Offset"], ["access", "Access"], ["member", "Member"], ["pid", "Pid"], ["tid", "Tid"],
      ["hits", "Watchpoint hits"], ["mean", "Mean cycles"], ["symbol", "Function"], ["source", "Source"]], line.accesses, { limit: 15 }),
  ];
}

/**
 * @param {any} data
 * @param {HTMLElement} root
 */
function draw(data, root) {
  root.append(element("p", { id: "summary" }, data.summary));
  if (data.lines.length) {
    const detail = element("section", { id: "line" }, ...drawLine(data.lines[0]));
    const rows = data.lines.map((/** @type {any} */ line, /** @type {number} */ i) => ({ ...line, rank: `${i + 1}`.padStart(4), names: line.members.join(", ") }));
    const columns = /** @type {[string, string][]} */ ([["rank", "#"], ["share", data.source === "timer" ? "Of samples" : "Of HITM"],
      ["address", "Line"], ["sharing", "Sharing"], ["confirmed", "Confirmed by watchpoints"], ["names", "Members"]]);
    root.append(element("div", { id: "lines" }, tableOf(columns, rows, { limit: 8, onChoose: (line) => detail.replaceChildren(...drawLine(line)) })),
      detail, element("p", { class: "faint" }, "These shares do not predict a speed-up: measure after any change."));
  }
  const members = data.types.filter((/** @type {any} */ row) => row.member);
  if (members.length) {
    root.append(element("h2", {}, "Members, shared or not"),
      tableOf([["cycles", "Load cycles"], ["samples", "Samples"], ["misses", "L1 misses"], ["hitm", "HITM"], ["member", "Member"]], members, { limit: 15 }));
  }
}
