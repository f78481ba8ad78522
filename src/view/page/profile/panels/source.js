// The panel of the hot functions' source lines and instructions. view/export/html_panels.c writes its data.
import { element } from "../../shared/elements.js";
import { formatCountOf, formatPercent } from "../../shared/format.js";
import { describedTable } from "../../shared/table.js";
import { scopeNote } from "./scope_note.js";

/** @import { Column } from "../../shared/table.js" */
/** @import { Panel, PanelHost } from "../panels.js" */

/**
 * @typedef {object} HotFunction
 * @property {string} symbol
 * @property {string} dso
 * @property {number} samples
 * @property {number} period
 * @property {string[]} notes
 * @property {[file: string, number: number, text: string | null, samples: number, period: number][]} lines
 * @property {(Instruction | null)[]} instructions Null stands for some that were left out.
 */
/**
 * Its `line` counts from 1 in the function's `lines`, or is 0.
 * @typedef {[address: string, text: string | null, line: number, samples: number, period: number]}
 *   Instruction
 */
/**
 * A source line or an instruction.
 * @typedef {object} CodeRow
 * @property {number} order its place in the source or in the function
 * @property {number} line the number of its line in `lines`
 * @property {string | null} place such as "parse.c:41"
 * @property {string | null} text
 * @property {number | null} percent of the function; null without samples, like `samples`
 * @property {number | null} samples
 * @property {string} [address]
 */

/** @type {Column[]} */
const WEIGHT_COLUMNS = [
  {
    key: "percent",
    title: "Share",
    type: "percent",
    draw: ({ percent }) =>
      element("span", { class: "heat", style: `--share: ${percent}%` }, formatPercent(percent, 100)),
  },
  { key: "samples", title: "Samples", type: "count" },
];

/** @param {string | null | undefined} text */
function codeText(text) {
  return element("code", {}, text ?? "");
}

/** @param {HotFunction} hot */
function codeRows(hot) {
  const weigh = (/** @type {number} */ samples, /** @type {number} */ period) =>
    samples ? { samples, percent: (100 * period) / (hot.period || 1) } : { samples: null, percent: null };
  const places = hot.lines.map(([file, number]) => `${file}:${number}`);
  /** @type {CodeRow[]} */
  const lines = hot.lines
    .map(([file, number, text, samples, period], i) => ({ file, number, text, i, ...weigh(samples, period) }))
    .sort((a, b) => a.file.localeCompare(b.file) || a.number - b.number)
    .map((line, order) => ({ ...line, order, line: line.i + 1, place: places[line.i] }));
  /** @type {CodeRow[]} */
  const instructions = hot.instructions.map((instruction, order) => {
    const [address, text, line, samples, period] = instruction ?? ["", "\u2026", 0, 0, 0];
    return { order, address, text, line, place: places[line - 1] ?? null, ...weigh(samples, period) };
  });
  return { lines, instructions };
}

/**
 * Scrolls a table, and not the page, so that its row with the largest share is in the middle.
 * @param {HTMLElement} table
 * @param {string} rows a selector
 */
function scrollToHottest(table, rows) {
  const shareOf = (/** @type {Element} */ row) => parseFloat(row.firstChild?.textContent ?? "") || 0;
  const [hottest] = [...table.querySelectorAll(rows)].sort((a, b) => shareOf(b) - shareOf(a));
  if (hottest)
    table.scrollTop +=
      hottest.getBoundingClientRect().top - table.getBoundingClientRect().top - table.clientHeight / 2;
}

/**
 * Shows the lines beside the instructions. Choosing a row in one marks that line in both.
 * @param {HotFunction} hot
 * @param {HTMLElement} parent
 */
function showCodeTables(hot, parent) {
  const { lines, instructions } = codeRows(hot);
  const hasSourceText = lines.some((line) => line.text !== null);
  let chosenLine = 0;
  /**
   * @param {CodeRow[]} rows
   * @param {Column[]} columns
   * @param {boolean} isInOrder rather than by share
   */
  function codeTable(rows, columns, isInOrder) {
    const table = describedTable([...WEIGHT_COLUMNS, ...columns], rows, {
      sortKey: isInOrder ? "order" : "percent",
      ascending: isInOrder,
      limit: Infinity,
      isChosen: (row) => row.line > 0 && row.line === chosenLine,
      onChoose(row) {
        chosenLine = row.line;
        for (const other of tables.filter((each) => each !== table)) {
          other.markChosen();
          scrollToHottest(other, "tr.chosen");
        }
      },
    });
    return table;
  }
  /** @type {Column} */
  const text = { key: "text", title: "Source", type: "text", draw: (row) => codeText(row.text) };
  /** @type {Column} */
  const place = { key: "order", title: "Line", type: "text", draw: (row) => row.place };
  /** @type {Column[]} */
  const instructionColumns = [
    { key: "order", title: "Address", type: "integer", draw: (row) => codeText(row.address) },
    { key: "place", title: "Line", type: "text" },
    { ...text, title: "Instruction" },
  ];
  // Without their text, lines make sense only as a ranking.
  const shownLines = lines.filter((line) => hasSourceText || line.samples);
  /** @type {(HTMLElement & {markChosen: () => void})[]} */
  const tables = [];
  if (shownLines.length)
    tables.push(Object.assign(codeTable(shownLines, [place, text], hasSourceText), { id: "source-lines" }));
  if (instructions.length)
    tables.push(Object.assign(codeTable(instructions, instructionColumns, true), { id: "instructions" }));
  parent.append(element("div", { class: "code-tables" }, ...tables));
  for (const table of tables) scrollToHottest(table, "tbody tr");
}

/**
 * @param {PanelHost} page
 * @returns {Panel | null}
 */
export function makeSourcePanel(page) {
  const { code, names, files } = page.data;
  /** @type {HotFunction[]} */
  const functions = code?.functions ?? [];
  if (!functions.length) return null;
  const isFrameOf = (/** @type {HotFunction} */ hot, /** @type {number} */ frame) =>
    names[frame] === hot.symbol && files[frame] === hot.dso;
  const choice = element("select", { id: "hot-function", "aria-label": "Function" });
  for (const { period, symbol, dso } of functions)
    choice.append(element("option", {}, `${formatPercent(period, code.period)} ${symbol} (${dso})`));
  const whyNoText = code.has_source_text
    ? "Its source was not available when the page was written."
    : "For the source text, write the page with --source.";
  const scope = scopeNote(page);
  const missing = element("p", { id: "no-source", class: "scope-note", hidden: "" });
  const details = element("div");
  /** @type {HotFunction | undefined} */
  let shown;

  /** @param {HotFunction} hot */
  function show(hot) {
    if (hot === shown) return;
    shown = hot;
    choice.selectedIndex = functions.indexOf(hot);
    const notes = [
      `Shares are of this function's ${formatCountOf(hot.samples, "sample")} of ${code.event}.`,
      code.is_precise ? "" : "A sample usually lands just after the instruction that took the time.",
      hot.lines.length && hot.lines.every(([, , text]) => text === null) ? whyNoText : "",
      ...hot.notes,
    ];
    details.replaceChildren(element("p", { id: "source-notes", class: "faint" }, notes.join(" ")));
    showCodeTables(hot, details);
  }

  choice.onchange = () => {
    const hot = functions[choice.selectedIndex];
    show(hot);
    const frame = names.findIndex((/** @type {string} */ name, /** @type {number} */ i) => isFrameOf(hot, i));
    if (frame >= 0) page.chooseFrame(frame);
  };

  function update() {
    const frame = page.chosenFrame;
    // Two functions of a file can have the same name, and then share a frame.
    const hot = [shown ?? functions[0], ...functions].find((each) => isFrameOf(each, frame));
    missing.hidden = frame < 0 || hot !== undefined;
    missing.textContent =
      `The page has no code of ${names[frame]}. It holds that of the functions with the most samples of ` +
      "their own, which include what was inlined into them. For others, run perfglass annotate.";
    scope.update();
    show(hot ?? shown ?? functions[0]);
  }

  const controls = element("div", { class: "controls" }, choice);
  const panel = element("div", { id: "source" }, missing, scope.element, controls, details);
  return { id: "source", title: "Source", element: panel, update };
}
