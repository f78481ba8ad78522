// A scrolling plot of boxes in rows, which the flame graph and the flame chart share. Only the visible rows
// are drawn. A box with room for a name is an element, and the many narrower ones are painted on a canvas.
import { prepareCanvas, themeColour } from "../shared/canvas.js";
import { element, runKeyAction } from "../shared/elements.js";
import { hideTooltip, hideTooltipOnLeaving, showTooltip } from "../shared/tooltip.js";
import { HUES } from "./colours.js";
import { findFold, MOST_FOLDED_ROWS } from "./model/rows.js";
import { frameName, shortFrameName } from "./wording.js";

/** @import { Colour } from "./colours.js" */
/** @import { Fold, Span } from "./model/rows.js" */
/** @import { ProfileView } from "./model/view.js" */
/** @import { Facts } from "./wording.js" */

/**
 * @template Item
 * @typedef {object} PlotSource
 * @property {(width: number, mostRows: number) => Span<Item>[][]} layOut
 * @property {() => boolean} canFold
 * @property {() => number} zoomedRow the rows above it are drawn faintly
 * @property {(span: Span<Item>) => Colour} colourOf
 * @property {(span: Span<Item>) => Facts} factsOf
 * @property {(span: Span<Item>) => string} summaryOf
 * @property {(span: Span<Item>) => void} zoomTo
 * @property {Record<string, () => void>} [keys] further actions of keys
 */

/** As in profile.css. */
export const ROW_HEIGHT = 18;
const NARROWEST_NAMED_BOX = 32;
/** The advance of a 12 px monospace font, and a little for the padding. */
const LETTER_WIDTH = 7.4;
/** This many rows are laid out below the visible ones, so that there is something to scroll to. */
const ROWS_AHEAD = 16;

/** @template Item */
export class BoxPlot {
  /**
   * @param {ProfileView} view
   * @param {string} id
   * @param {string} label
   * @param {PlotSource<Item>} source
   */
  constructor(view, id, label, source) {
    this.view = view;
    this.source = source;
    /** @type {Span<Item>[][]} */
    this.rows = [];
    /** The limit with which the rows were laid out. */
    this.mostRows = 0;
    /** @type {Fold | null} */
    this.fold = null;
    /** The point that the arrow keys move. */
    this.cursor = { row: 0, x: 0 };
    /** How far it was scrolled when it was last painted. */
    this.paintedTop = 0;
    this.canvas = element("canvas");
    this.boxes = element("div");
    this.content = element("div", { class: "plot-content" }, this.canvas, this.boxes);
    this.scroller = element("div", { id, class: "flame", tabindex: "0", "aria-label": label }, this.content);
    this.status = element("div", { id: `${id}-status`, class: "status", "aria-live": "polite" });
    this.element = element("div", {}, this.status, this.scroller);
    this.listen();
  }

  listen() {
    this.scroller.onscroll = () => {
      if (this.scroller.scrollTop === this.paintedTop) return;
      if (this.rows.length >= this.mostRows && this.rowsNeeded() > this.mostRows) this.layOut();
      this.paint();
    };
    this.content.addEventListener("pointermove", (event) => {
      const span = event.buttons ? undefined : this.spanAt(this.pointOf(event));
      if (span) this.describe(span, event);
      else hideTooltip();
    });
    hideTooltipOnLeaving(this.scroller);
    this.scroller.onkeydown = (event) =>
      runKeyAction(event, {
        ...this.source.keys,
        ArrowUp: () => this.moveVertically(-1),
        ArrowDown: () => this.moveVertically(1),
        ArrowLeft: () => this.moveSideways(-1),
        ArrowRight: () => this.moveSideways(1),
        Enter: () => this.activate(this.cursor),
      });
  }

  /**
   * The line of the plot in which a row is drawn.
   * @param {number} row
   */
  lineOf(row) {
    const { fold } = this;
    return !fold || row < fold.first ? row : Math.max(row - (fold.end - fold.first) + 1, fold.first);
  }

  /**
   * The first row that is drawn in a line.
   * @param {number} line
   */
  rowOf(line) {
    const { fold } = this;
    return !fold || line <= fold.first ? line : line + (fold.end - fold.first) - 1;
  }

  /** @param {MouseEvent} event */
  pointOf({ clientX, clientY }) {
    const { left, top } = this.content.getBoundingClientRect();
    return { row: this.rowOf(Math.floor((clientY - top) / ROW_HEIGHT)), x: clientX - left };
  }

  /** @param {{row: number, x: number}} point */
  spanAt({ row, x }) {
    if (row === this.fold?.first) return undefined;
    return this.rows[row]?.findLast(({ left, width }) => left <= x && x < left + Math.max(width, 1));
  }

  /**
   * Does what a click at this point does.
   * @param {{row: number, x: number}} point
   */
  activate(point) {
    const span = this.spanAt(point);
    hideTooltip();
    if (span) this.source.zoomTo(span);
    else if (point.row === this.fold?.first) this.view.state.change({ unfolded: "1" });
  }

  /**
   * @param {Span<Item>} span
   * @param {{clientX: number, clientY: number}} point for the tooltip
   */
  describe(span, point) {
    this.status.textContent = this.source.summaryOf(span);
    showTooltip(point, frameName(this.view.data, span.frame), this.source.factsOf(span));
  }

  /**
   * Moves to the caller, or to the widest callee. It passes over the fold.
   * @param {number} step
   */
  moveVertically(step) {
    const from = this.spanAt(this.cursor) ?? { left: 0, width: Infinity };
    let row = this.cursor.row + step;
    while (this.fold && row >= this.fold.first && row < this.fold.end) row += step;
    const overlap = (/** @type {Span<Item>} */ span) =>
      Math.min(span.left + span.width, from.left + from.width) - Math.max(span.left, from.left);
    const [best] = (this.rows[row] ?? []).toSorted((a, b) => Math.round(overlap(b) - overlap(a)));
    if (best && overlap(best) > 0.5) this.moveTo(row, best);
  }

  /** @param {number} step */
  moveSideways(step) {
    const row = this.rows[this.cursor.row] ?? [];
    const next = row[row.indexOf(/** @type {Span<Item>} */ (this.spanAt(this.cursor))) + step];
    if (next) this.moveTo(this.cursor.row, next);
  }

  /**
   * @param {number} row
   * @param {Span<Item>} span
   */
  moveTo(row, span) {
    const { scroller } = this;
    const top = this.lineOf(row) * ROW_HEIGHT;
    this.cursor = { row, x: span.left + span.width / 2 };
    scroller.scrollTop = Math.max(
      Math.min(scroller.scrollTop, top),
      top + ROW_HEIGHT - scroller.clientHeight,
    );
    this.view.chooseFrame(span.frame);
    this.paint();
    const corner = this.content.getBoundingClientRect();
    this.describe(span, { clientX: corner.left + span.left, clientY: corner.top + top + ROW_HEIGHT / 2 });
  }

  rowsNeeded() {
    const lines = Math.ceil((this.scroller.scrollTop + innerHeight) / ROW_HEIGHT);
    return this.source.zoomedRow() + lines + (this.source.canFold() ? MOST_FOLDED_ROWS : 0);
  }

  layOut() {
    const { view, source } = this;
    this.mostRows = this.rowsNeeded() + ROWS_AHEAD;
    this.rows = source.layOut(this.content.clientWidth, this.mostRows);
    const folds = source.canFold() && !view.values.unfolded;
    this.fold = folds ? findFold(view.data, this.rows, source.zoomedRow()) : null;
    this.content.style.height = `${this.lineOf(this.rows.length) * ROW_HEIGHT}px`;
  }

  /** Puts the cursor on the zoomed row, and scrolls so that its callees are visible. */
  showZoomedRow() {
    const { scroller } = this;
    this.cursor = { row: this.source.zoomedRow(), x: 0 };
    const top = this.lineOf(this.cursor.row) * ROW_HEIGHT;
    const offset = top - scroller.scrollTop;
    if (offset < 0 || offset > scroller.clientHeight / 2) scroller.scrollTop = top - 3 * ROW_HEIGHT;
  }

  /** @param {Fold} fold */
  makeFoldBox({ first, end }) {
    const { data, matches } = this.view;
    const widest = this.rows
      .slice(first, end)
      .map((row) => row.reduce((a, b) => (b.width > a.width ? b : a)));
    const names = widest.map(({ frame }) => shortFrameName(data, frame));
    const text = `▸ ${end - first} rows that nearly all stacks share: ${names.join(" › ")}`;
    const box = element("div", { class: "frame fold", title: "Click to unfold" }, text);
    const hasMatch = this.rows.slice(first, end).some((row) => row.some(({ frame }) => matches[frame]));
    box.classList.toggle("match", hasMatch);
    box.style.top = `${first * ROW_HEIGHT}px`;
    return box;
  }

  paint() {
    const { scrollTop, clientHeight } = this.scroller;
    const { data, matches, chosenFrame } = this.view;
    const context = prepareCanvas(this.canvas, clientHeight);
    const lightness = themeColour("frame-light");
    const [current, zoomedRow] = [this.spanAt(this.cursor), this.source.zoomedRow()];
    const boxes = this.fold ? [this.makeFoldBox(this.fold)] : [];
    this.paintedTop = scrollTop;
    this.canvas.style.top = `${scrollTop}px`;
    for (
      let line = Math.floor(scrollTop / ROW_HEIGHT);
      line * ROW_HEIGHT < scrollTop + clientHeight;
      line++
    ) {
      const row = this.rowOf(line);
      for (const span of row === this.fold?.first ? [] : (this.rows[row] ?? [])) {
        const { left, width, frame } = span;
        const [hue, saturation] = matches[frame] ? [HUES.match, 80] : this.source.colourOf(span);
        const isNamed = width >= NARROWEST_NAMED_BOX;
        if (!isNamed && span !== current) {
          context.fillStyle = `hsl(${hue} ${saturation}% ${lightness})`;
          context.fillRect(
            left,
            line * ROW_HEIGHT - scrollTop,
            width - Math.min(width / 4, 1),
            ROW_HEIGHT - 1,
          );
          continue;
        }
        const name = isNamed ? shortFrameName(data, frame, width / LETTER_WIDTH) : "";
        const box = element("div", { class: "frame" }, name);
        box.style.cssText =
          `top:${line * ROW_HEIGHT}px;left:${left}px;width:${Math.max(width - 1, 3)}px;` +
          `--hue:${hue};--saturation:${saturation}%`;
        if (matches[frame]) box.classList.add("match");
        if (row < zoomedRow) box.classList.add("above");
        if (span === current) box.classList.add("current");
        if (row && frame === chosenFrame) box.classList.add("chosen");
        boxes.push(box);
      }
    }
    this.boxes.replaceChildren(...boxes);
  }
}
