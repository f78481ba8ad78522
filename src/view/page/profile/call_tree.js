// The tab "Call tree": the boxes of the flame graph as rows that expand. Only the visible rows are elements.
import { element, runKeyAction } from "../shared/elements.js";
import { formatCount, formatPercent } from "../shared/format.js";
import { ChangeDetector } from "../shared/memo.js";
import { hideTooltipOnLeaving, showTooltip } from "../shared/tooltip.js";
import { findFold, layOutBoxes, MOST_FOLDED_ROWS } from "./model/rows.js";
import { AFTER, BEFORE, NO_FRAME, WEIGHT } from "./model/stack_tree.js";
import { boxFacts, formatAmount, shortFrameName } from "./wording.js";

/** @import { Box } from "./model/boxes.js" */
/** @import { ProfileView } from "./model/view.js" */
/** @import { Panel } from "./panels.js" */

/** As in profile.css. */
const TREE_ROW_HEIGHT = 20;
const INDENT_PIXELS = 12;
/** The tree opens with its heaviest boxes expanded, until about this many rows follow the shared ones. */
const OPENING_ROWS = 22;
/** The key * expands the boxes that have at least this share of the current one. */
const EXPANDED_SHARE = 0.001;
/**
 * The boxes below this share of the zoom are gathered in one row, so that they do not push large ones out of
 * sight.
 */
const SMALL_SHARE = 0.01;

/**
 * A row that stands for some children of a box.
 * @param {Box[]} children
 * @returns {Box}
 */
function gatherBoxes(children) {
  const sums = children[0].sums.map((_, channel) =>
    children.reduce((sum, box) => sum + box.sums[channel], 0),
  );
  return { ...children[0], frame: NO_FRAME, sums, self: sums.map(() => 0), children };
}

/** @param {Box} box */
function isGathered(box) {
  return box.frame === NO_FRAME && box.parent !== null;
}

/**
 * The titles and the cells of the columns of figures.
 * @param {ProfileView} view
 * @returns {[string, (box: Box) => string][]}
 */
function treeColumns(view) {
  const { comparison } = view;
  if (comparison) {
    const { unit } = comparison.event;
    return [
      [`Before${unit}`, ({ sums }) => comparison.formatCost(sums[BEFORE])],
      [`After${unit}`, ({ sums }) => comparison.formatCost(sums[AFTER])],
      [`Change${unit}`, ({ sums }) => comparison.formatChange(sums)],
      ["Verdict", ({ frame, sums }) => comparison.judgeBox(frame, sums, view.isInverted)],
    ];
  }
  const whole = view.zoomed.sums[WEIGHT];
  const amount = view.data.events[view.event]?.function_columns.find(({ key }) => key === "amount");
  return [
    ["Total", ({ sums }) => formatPercent(sums[WEIGHT], whole)],
    [amount?.title ?? "", ({ sums }) => formatAmount(view, sums[WEIGHT])],
    ["Self", ({ self }) => (self[WEIGHT] ? formatPercent(self[WEIGHT], whole) : "")],
  ];
}

/** @implements {Panel} */
export class CallTree {
  id = "tree";
  title = "Call tree";

  /** @param {ProfileView} view */
  constructor(view) {
    this.view = view;
    /** @type {Set<Box>} */
    this.expanded = new Set();
    /** @type {Box[]} */
    this.rows = [];
    /** Each row's level of indentation. */
    this.levels = [0];
    /**
     * For a box, the row that stands for its small children.
     * @type {Map<Box, Box>}
     */
    this.gathered = new Map();
    this.current = 0;
    this.root = new ChangeDetector();
    this.heading = element("div", { class: "tree-row tree-heading" });
    this.content = element("div", { class: "plot-content" });
    const label = "Call tree: the arrows move and expand, * expands all below, and Enter zooms";
    this.scroller = element(
      "div",
      { id: "tree", role: "tree", tabindex: "0", "aria-label": label },
      this.content,
    );
    this.element = element("div", {}, this.heading, this.scroller);
    this.listen();
  }

  listen() {
    const { scroller, content } = this;
    const page = () => Math.floor(scroller.clientHeight / TREE_ROW_HEIGHT);
    /** @param {MouseEvent} event */
    const indexAt = ({ clientY }) =>
      Math.floor((clientY - content.getBoundingClientRect().top) / TREE_ROW_HEIGHT);
    scroller.onscroll = () => this.paint();
    scroller.onkeydown = (event) =>
      runKeyAction(event, {
        ArrowUp: () => this.moveTo(this.current - 1),
        ArrowDown: () => this.moveTo(this.current + 1),
        PageUp: () => this.moveTo(this.current - page()),
        PageDown: () => this.moveTo(this.current + page()),
        Home: () => this.moveTo(0),
        End: () => this.moveTo(this.rows.length),
        ArrowLeft: () => this.collapseOrLeave(),
        ArrowRight: () => this.expandOrEnter(),
        "*": () => this.expandBelow(),
        Enter: () => this.zoomOrToggle(),
      });
    content.onclick = (event) => {
      const isOnArrow = event.target instanceof Element && event.target.matches(".twisty");
      this.moveTo(indexAt(event));
      // The rows are made anew after each click, so the browser would not report a double click on one.
      if (isOnArrow || event.detail === 2) this.toggle();
    };
    content.onpointermove = (event) => {
      const box = this.rows[indexAt(event)];
      if (box) showTooltip(event, this.nameOf(box, Infinity), boxFacts(this.view, box));
    };
    hideTooltipOnLeaving(scroller);
  }

  /**
   * The rows that a box expands to.
   * @param {Box} box
   */
  childrenOf(box) {
    const { boxes, zoomed } = this.view;
    const children = boxes.childrenOf(box);
    const least = zoomed.sums[WEIGHT] * SMALL_SHARE;
    const firstSmall = children.findIndex(({ sums }) => sums[WEIGHT] < least);
    if (box === zoomed || firstSmall <= 0 || firstSmall === children.length - 1) return children;
    const gathered = this.gathered.get(box) ?? gatherBoxes(children.slice(firstSmall));
    this.gathered.set(box, gathered);
    return [...children.slice(0, firstSmall), gathered];
  }

  /**
   * @param {Box} box
   * @param {number} [letters] as for shortFrameName
   */
  nameOf(box, letters) {
    if (!isGathered(box)) return shortFrameName(this.view.data, box.frame, letters);
    return `${formatCount(this.childrenOf(box).length)} more, each below ${100 * SMALL_SHARE}%`;
  }

  zoomOrToggle() {
    const box = this.rows[this.current];
    if (isGathered(box)) this.toggle();
    else this.view.zoomTo(box);
  }

  /** @param {number} index */
  moveTo(index) {
    const { scroller } = this;
    this.current = Math.max(Math.min(index, this.rows.length - 1), 0);
    const top = this.current * TREE_ROW_HEIGHT;
    scroller.scrollTop = Math.max(
      Math.min(scroller.scrollTop, top),
      top + TREE_ROW_HEIGHT - scroller.clientHeight,
    );
    this.view.chooseFrame(this.rows[this.current].frame);
    this.paint();
  }

  toggle() {
    const box = this.rows[this.current];
    if (!this.expanded.delete(box)) this.expanded.add(box);
    this.listRows();
    this.paint();
  }

  collapseOrLeave() {
    const box = this.rows[this.current];
    if (this.expanded.has(box) && this.childrenOf(box).length) this.toggle();
    else this.moveTo(this.levels.lastIndexOf(this.levels[this.current] - 1, this.current));
  }

  expandOrEnter() {
    const box = this.rows[this.current];
    if (!this.childrenOf(box).length) return;
    if (this.expanded.has(box)) this.moveTo(this.current + 1);
    else this.toggle();
  }

  expandBelow() {
    const top = this.rows[this.current];
    for (let box, pending = [top]; (box = pending.pop());) {
      this.expanded.add(box);
      pending.push(
        ...this.childrenOf(box).filter(({ sums }) => sums[WEIGHT] >= top.sums[WEIGHT] * EXPANDED_SHARE),
      );
    }
    this.listRows();
    this.paint();
  }

  listRows() {
    this.rows = [];
    this.levels = [];
    for (let row, pending = [{ box: this.view.zoomed, level: 0 }]; (row = pending.pop());) {
      this.rows.push(row.box);
      this.levels.push(row.level);
      if (!this.expanded.has(row.box)) continue;
      for (const box of this.childrenOf(row.box).toReversed()) pending.push({ box, level: row.level + 1 });
    }
    this.content.style.height = `${this.rows.length * TREE_ROW_HEIGHT}px`;
  }

  /** Expands the heaviest boxes, and scrolls past the rows that the flame graph would fold. */
  open() {
    const { data, boxes, zoomed, isInverted } = this.view;
    const fold = isInverted
      ? null
      : findFold(data, layOutBoxes(boxes, zoomed, innerWidth, MOST_FOLDED_ROWS + 1));
    const shared = Math.max((fold?.end ?? 0) - zoomed.depth, 0);
    this.expanded = new Set();
    this.gathered = new Map();
    const candidates = [zoomed];
    for (let box, rows = 0; rows < OPENING_ROWS && (box = candidates.pop());) {
      const children = this.childrenOf(box);
      this.expanded.add(box);
      if (box.depth - zoomed.depth >= shared) rows += children.length;
      if (!isInverted)
        candidates.push(...children.slice(0, OPENING_ROWS).filter((each) => !isGathered(each)));
      candidates.sort((a, b) => a.sums[WEIGHT] - b.sums[WEIGHT]);
    }
    this.listRows();
    this.current = Math.max(this.levels.indexOf(shared), 0);
    this.scroller.scrollTop = this.current * TREE_ROW_HEIGHT;
  }

  paint() {
    const { data, matches } = this.view;
    const first = Math.floor(this.scroller.scrollTop / TREE_ROW_HEIGHT);
    const inSight = this.rows.slice(
      first,
      first + Math.ceil(this.scroller.clientHeight / TREE_ROW_HEIGHT) + 1,
    );
    // The indentation counts from the shallowest visible row, which keeps the names of a deep tree on screen.
    const shallowest = Math.min(...this.levels.slice(first, first + inSight.length));
    const columns = treeColumns(this.view);
    const figure = (/** @type {string} */ text) => element("span", { class: "figure" }, text);
    this.heading.replaceChildren(
      ...columns.map(([title]) => figure(title)),
      element("span", { class: "name" }, "Symbol"),
    );
    const rows = inSight.map((box, i) => {
      const hasChildren = this.childrenOf(box).length > 0;
      const twisty = element("span", { class: "twisty" });
      twisty.style.marginLeft = `min(${(this.levels[first + i] - shallowest) * INDENT_PIXELS}px, 35vw)`;
      const row = element(
        "div",
        {
          id: `tree-row-${first + i}`,
          class: "tree-row",
          role: "treeitem",
          "aria-level": String(this.levels[first + i] + 1),
        },
        ...columns.map(([, cellOf]) => figure(cellOf(box))),
        twisty,
        element("span", { class: matches[box.frame] ? "name match" : "name" }, this.nameOf(box)),
        element("span", { class: "file faint" }, data.files[box.frame] ?? ""),
      );
      if (hasChildren) row.setAttribute("aria-expanded", String(this.expanded.has(box)));
      row.setAttribute("aria-selected", String(first + i === this.current));
      row.style.top = `${(first + i) * TREE_ROW_HEIGHT}px`;
      return row;
    });
    this.content.replaceChildren(...rows);
    this.scroller.setAttribute("aria-activedescendant", `tree-row-${this.current}`);
  }

  update() {
    if (this.root.hasChanged(this.view.zoomed)) this.open();
    this.paint();
  }
}
