// The table of functions, and those of the chosen function's callers and callees. They follow the zoom.
import { button, element } from "../shared/elements.js";
import { ChangeDetector } from "../shared/memo.js";
import { breakableText, describedTable } from "../shared/table.js";
import { changeOf, formatRelativeChange, relativeChange } from "./model/comparison.js";
import { functionsIn, sumFunctions, sumNeighbours } from "./model/function_sums.js";
import { AFTER, BEFORE, NO_FRAME, WEIGHT } from "./model/stack_tree.js";
import { frameFacts, frameName, shortFrameName } from "./wording.js";

/** @import { Column, TableOrder } from "../shared/table.js" */
/** @import { Comparison } from "./model/comparison.js" */
/** @import { FrameSums } from "./model/function_sums.js" */
/** @import { Weights } from "./model/stack_tree.js" */
/** @import { ProfileView } from "./model/view.js" */

/** @typedef {{frame: number} & Record<string, unknown>} FunctionRow */

const NEIGHBOUR_ROWS = 10;

/**
 * The columns of the text of `diff`. As there, the largest change of either sign comes first.
 * @param {Comparison} comparison
 * @returns {Column[]}
 */
function comparisonColumns(comparison) {
  const { unit } = comparison.event;
  /** @type {(key: string, title: string, draw: (row: any) => string) => Column} */
  const figure = (key, title, draw) => ({ key, title, type: "real", draw });
  return [
    figure("before", `Before${unit}`, ({ before }) => comparison.formatCost(before)),
    figure("after", `After${unit}`, ({ after }) => comparison.formatCost(after)),
    figure("size", `Change${unit}`, ({ costs }) => comparison.formatChange(costs)),
    figure("relative", "Change", ({ relative }) => formatRelativeChange(relative)),
    {
      key: "verdict",
      title: "Verdict",
      type: "text",
      draw: ({ verdict }) => element("span", { class: `unbroken ${verdict.replace("~ ", "")}` }, verdict),
    },
    { key: "symbol", title: comparison.byFile ? "Shared Object" : "Symbol", type: "text" },
    { key: "dso", title: "Shared Object", type: "text" },
  ];
}

/**
 * @param {ProfileView} view
 * @param {{self: FrameSums, total: FrameSums}} sums
 * @param {boolean} withCallees whether a comparison is of the totals
 * @param {boolean[]} [isWanted] for each frame
 * @returns {FunctionRow[]}
 */
function functionRows(view, sums, withCallees, isWanted) {
  const { data, comparison } = view;
  const percentPerWeight = 100 / view.zoomedWeights.sums[WEIGHT];
  const kind = withCallees ? "total" : "self";
  const frames = functionsIn(data, comparison ? sums[kind] : sums.total);
  return frames
    .filter((frame) => isWanted?.[frame] ?? true)
    .map((frame) => {
      const symbol = frameName(data, frame);
      const dso = (!comparison?.byFile && data.files[frame]) || null;
      if (!comparison) {
        const [amount, total] = [sums.self[WEIGHT][frame], sums.total[WEIGHT][frame]];
        return {
          frame,
          symbol,
          dso,
          amount,
          self: amount * percentPerWeight,
          total: total * percentPerWeight,
        };
      }
      const costs = sums[kind].map((channel) => channel[frame]);
      const [before, after] = [costs[BEFORE], costs[AFTER]];
      const relative = comparison.isShare ? null : relativeChange(costs);
      const verdict = comparison.judge(frame, costs, kind);
      return { frame, symbol, dso, before, after, costs, size: Math.abs(changeOf(costs)), relative, verdict };
    });
}

/**
 * Abbreviates the names in the column of symbols. The whole name is the cell's tooltip.
 * @param {ProfileView} view
 * @param {Column[]} columns
 * @returns {Column[]}
 */
function withShortNames({ data }, columns) {
  /** @param {FunctionRow} row */
  const draw = ({ frame, symbol }) =>
    Object.assign(breakableText(shortFrameName(data, frame)), { title: symbol });
  return columns.map((column) => (column.key === "symbol" ? { ...column, draw } : column));
}

/** @param {Element} container of a table */
function focusFirstRow(container) {
  const row = container.querySelector("tbody tr");
  if (row instanceof HTMLElement) row.focus({ preventScroll: true });
}

export class FunctionTables {
  /** @param {ProfileView} view */
  constructor(view) {
    this.view = view;
    /** @type {TableOrder} */
    this.order = view.comparison ? { sortKey: "size" } : {};
    /**
     * The sums of the whole graph stay here during a zoom, so that zooming out is quick.
     * @type {WeakMap<Weights, ReturnType<typeof sumFunctions>>}
     */
    this.knownSums = new WeakMap();
    this.changes = { functions: new ChangeDetector(), neighbours: new ChangeDetector() };
    this.heading = element("span");
    const toggle = () => view.state.change({ children: view.values.children ? "" : "1" });
    this.children = button("With callees", toggle, { id: "children" });
    this.children.hidden = !view.comparison;
    this.functions = element("div", { id: "functions" });
    this.neighbours = element("div", { id: "neighbours" });
    const left = element("div", {}, element("h2", {}, this.heading, " ", this.children), this.functions);
    this.element = element("div", { class: "function-tables" }, left, this.neighbours);
    this.element.classList.toggle("compared", Boolean(view.comparison));
  }

  /** The sums of the stacks in the zoom. */
  get sums() {
    const { data, zoomedWeights } = this.view;
    const sums = this.knownSums.get(zoomedWeights) ?? sumFunctions(data, zoomedWeights);
    this.knownSums.set(zoomedWeights, sums);
    return sums;
  }

  drawFunctions() {
    const { view } = this;
    const { comparison, zoomed, searchText, matches } = view;
    const rows = functionRows(view, this.sums, view.values.children !== "", searchText ? matches : undefined);
    const columns = comparison
      ? comparisonColumns(comparison)
      : view.data.events[view.event]?.function_columns;
    const hadFocus = this.functions.contains(document.activeElement);
    this.table = describedTable(withShortNames(view, columns ?? []), rows, {
      ...this.order,
      onSort: (order) => (this.order = order),
      onChoose: ({ frame }) => view.chooseFrame(frame),
      isChosen: ({ frame }) => frame === view.chosenFrame,
    });
    this.functions.replaceChildren(this.table);
    if (hadFocus) focusFirstRow(this.functions);
    const which = [searchText && "that match", zoomed.parent && "in the zoom"].filter(Boolean).join(", ");
    const subject = comparison?.byFile ? "Files" : "Functions";
    this.heading.textContent = `${subject} ${which}${rows.length ? "" : ": none"}`;
  }

  /**
   * @param {string} id
   * @param {FrameSums} sums
   */
  neighbourTable(id, sums) {
    const { view } = this;
    const { comparison } = view;
    const rows = functionRows(view, { self: sums, total: sums }, true);
    if (!rows.length) return element("div", { id, class: "faint" }, "None");
    const columns = comparison
      ? comparisonColumns(comparison).filter(({ key }) => ["before", "after", "size", "symbol"].includes(key))
      : view.data.events[view.event].neighbour_columns;
    const table = describedTable(withShortNames(view, columns), rows, {
      sortKey: "size",
      limit: NEIGHBOUR_ROWS,
      onChoose: ({ frame }) => {
        view.chooseFrame(frame);
        // The row that had the focus is gone. The keyboard goes on in the same direction.
        focusFirstRow(this.neighbours.querySelector(`#${id}:has(tr)`) ?? this.neighbours);
      },
    });
    return element("div", { id }, table);
  }

  drawNeighbours() {
    const { data, chosenFrame, zoomedWeights } = this.view;
    if (chosenFrame === NO_FRAME) {
      const hint = element("h2", { class: "faint" }, "Choose a function to see its callers and callees");
      return this.neighbours.replaceChildren(hint);
    }
    const { callers, callees } = sumNeighbours(data, zoomedWeights, chosenFrame);
    const facts = frameFacts(data, chosenFrame).filter(([, value]) => value);
    const [name, shortName] = [frameName(data, chosenFrame), shortFrameName(data, chosenFrame)];
    this.neighbours.replaceChildren(
      element("h2", {}, breakableText(shortName)),
      element("div", { id: "whole-name", class: "faint" }, name === shortName ? "" : breakableText(name)),
      element("div", { class: "faint facts" }, facts.map((fact) => fact.join(": ")).join(". ")),
      element("h3", {}, "Callers"),
      this.neighbourTable("callers", callers),
      element("h3", {}, "Callees"),
      this.neighbourTable("callees", callees),
    );
  }

  update() {
    const { zoomedWeights, matches, values, chosenFrame } = this.view;
    this.children.setAttribute("aria-pressed", String(values.children !== ""));
    if (this.changes.functions.hasChanged(zoomedWeights, matches, values.children)) this.drawFunctions();
    this.table?.markChosen();
    if (this.changes.neighbours.hasChanged(zoomedWeights, chosenFrame)) this.drawNeighbours();
  }
}
