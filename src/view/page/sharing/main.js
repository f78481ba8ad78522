// The page of `c2c --html`: the contended cache lines, each drawn with the threads that use its members.
// view/sharing/sharing_json.c writes its data.
import { describeStack } from "../shared/abbreviation.js";
import { element } from "../shared/elements.js";
import { formatCountOf } from "../shared/format.js";
import { startPage } from "../shared/start.js";
import { describedTable } from "../shared/table.js";
import { UrlState } from "../shared/url_state.js";
import { layoutTable, partsOf } from "./layout.js";

/** @param {{member: string | null, samples: number, stack: string[]}[]} callers */
function drawCallers(callers) {
  const items = callers.map((caller) => {
    const stack = describeStack(caller.stack.toReversed());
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
  const state = line.contended ? "" : ", would contend";
  const parts = partsOf(line);
  const tids = [...new Set(parts.flatMap((part) => [...part.writers, ...part.readers]))].sort(
    (a, b) => a - b,
  );
  /**
   * A step of 167 degrees gives threads with neighbouring tids very different hues.
   * @param {number} tid
   */
  const colourOf = (tid) => `hsl(${(20 + tids.indexOf(tid) * 167) % 360} 75% 60%)`;
  const names = new Map(line.accesses.map((/** @type {any} */ access) => [access.tid, access.comm]));
  const legend = tids.map((tid) =>
    element(
      "span",
      { class: "thread", style: `background: ${colourOf(tid)}` },
      `tid ${tid}${names.get(tid) ? ` (${names.get(tid)})` : ""}`,
    ),
  );
  const key =
    "A member has the colours of the threads that write it, and its lower edge those of the others that " +
    "read it." +
    (parts.some((part) => part.bits) ? " A thread that accesses a byte counts for all its bit-fields." : "");
  const advice = line.advice.map((/** @type {string} */ text) => element("li", {}, text));
  const accesses = describedTable(data.access_columns, line.accesses, { sortKey: "samples", limit: 15 });
  return [
    element("h2", {}, `Line ${line.address}: ${line.verdict}${state}`),
    element("ul", { id: "advice" }, ...advice),
    ...(line.fix ? [element("pre", { id: "fix" }, line.fix.code.join("\n"))] : []),
    element("div", { class: "controls" }, ...legend, element("span", { class: "faint" }, key)),
    layoutTable(parts, data.line_size, colourOf),
    element("section", { id: "accesses" }, element("h2", {}, "Accesses"), accesses),
    ...drawCallers(line.callers),
  ];
}

/**
 * The table of the lines, and below it the chosen one.
 * @param {any[]} lines
 * @param {any} data
 */
function drawLines(lines, data) {
  const rows = lines.map((line, i) => ({
    ...line,
    rank: i + 1,
    verdict: `${line.sharing} sharing`,
    names: line.members.join(", ") || null,
  }));
  const detail = element("section", { id: "line" });
  const state = new UrlState({ line: "1" }, showChosen);
  const chosen = () => rows[parseInt(state.values.line) - 1] ?? rows[0];
  function showChosen() {
    detail.replaceChildren(...drawLine(chosen(), data));
    table.markChosen();
  }
  const onChoose = (/** @type {any} */ line) => state.change({ line: String(line.rank) });
  const table = describedTable(data.line_columns, rows, {
    ascending: true,
    limit: 8,
    onChoose,
    isChosen: (line) => line === chosen(),
  });
  showChosen();
  return [
    element("div", { id: "lines" }, table),
    detail,
    element("p", { class: "faint" }, "These shares do not predict a speed-up: measure after any change."),
  ];
}

/**
 * @param {any} data
 * @param {HTMLElement} root
 */
function drawSharing(data, root) {
  root.append(element("p", { id: "summary" }, data.summary));
  const lines = [...data.lines, ...data.would_contend];
  if (lines.length) root.append(...drawLines(lines, data));
  const members = data.types.filter((/** @type {any} */ row) => row.member);
  if (members.length) {
    root.append(
      element("h2", {}, "All sampled members, including those without contention"),
      describedTable(data.member_columns, members, { sortKey: "cycles", limit: 15 }),
    );
  }
}

startPage(drawSharing);
