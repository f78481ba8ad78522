// Draws the tasks' calls over time, and finds the call at a point.
import { prepareCanvas, themeColour } from "../shared/canvas.js";
import { element } from "../shared/elements.js";
import { formatTimestamp } from "../shared/pinned_plot.js";
import { AXIS_HEIGHT, paintTimeAxis } from "../shared/time_axis.js";
import { firstEndingAfter } from "./trace.js";

/** @import { TimeRange } from "../shared/time_axis.js" */
/** @import { Span, Trace, Track } from "./trace.js" */

/**
 * @typedef {object} TimelineView
 * @property {TimeRange} range
 * @property {Track[]} tracks
 * @property {boolean[]} matches by name
 * @property {Span | undefined} chosen
 */

/** By the index into KINDS. */
export const KIND_HUES = [205, 40, 5, 270];
const MATCH_HUE = 130;
const ROW_HEIGHT = 16;
/** Above a task's calls lie its title and a strip that shows only its interrupts. */
const HEADING_ROWS = 2;
/** The timeline leaves the rest of the window to the tables. */
const SHARE_OF_WINDOW = 0.42;
/** The average advance of the canvas's font, and the fewest letters that are worth drawing. */
const [LETTER_WIDTH, FEWEST_LETTERS] = [6.5, 3];

/**
 * All tasks together can be higher than a canvas may be. So the canvas is only as high as the visible part,
 * and sticks to the top of an element that scrolls.
 */
export class Timeline {
  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    /** @type {TimelineView} */
    this.view = { range: trace.whole, tracks: [], matches: [], chosen: undefined };
    /** @type {Map<Track, number>} the top of each track that is shown */
    this.tops = new Map();
    this.axisHeight = trace.isToScale ? AXIS_HEIGHT : 0;
    this.canvas = element("canvas", {
      id: "calls",
      tabindex: "0",
      role: "application",
      "aria-label": "Calls over time",
    });
    this.content = element("div", {}, this.canvas);
    this.element = element("div", { class: "call-timeline", tabindex: "-1" }, this.content);
    this.element.onscroll = () => this.paint();
  }

  /** @param {TimelineView} view */
  show(view) {
    const isNewChoice = view.chosen !== this.view.chosen || view.tracks.length !== this.tops.size;
    this.view = view;
    this.tops.clear();
    let bottom = this.axisHeight;
    for (const track of view.tracks) {
      this.tops.set(track, bottom);
      bottom += (HEADING_ROWS + track.rows.length + 0.5) * ROW_HEIGHT;
    }
    this.content.style.height = `${bottom}px`;
    this.element.style.maxHeight = `${Math.round(innerHeight * SHARE_OF_WINDOW)}px`;
    if (isNewChoice) this.scrollToChosen();
    this.paint();
  }

  /** If the chosen span's row is out of sight, this brings it near the top, which leaves room for callees. */
  scrollToChosen() {
    if (!this.view.chosen || !this.tops.has(this.view.chosen.track)) return;
    const { top } = this.boxOf(this.view.chosen);
    const height = this.element.clientHeight;
    if (top < this.axisHeight || top + ROW_HEIGHT > height) this.element.scrollTop += top - height / 3;
  }

  /**
   * @param {Track} track
   * @param {number} row
   */
  topOf(track, row) {
    return (this.tops.get(track) ?? NaN) + (HEADING_ROWS + row) * ROW_HEIGHT - this.element.scrollTop;
  }

  /**
   * The part of a span that lies within the canvas's width. `right` is below `left` if there is none.
   * @param {Span} span
   * @param {number} [width] the canvas's
   */
  edgesOf(span, width = this.canvas.clientWidth) {
    const { from, to } = this.view.range;
    const scale = width / (to - from);
    return {
      left: Math.max((span.start - from) * scale, 0),
      right: Math.min((span.start + span.width - from) * scale, width),
    };
  }

  /** @param {Span} span */
  boxOf(span) {
    return { ...this.edgesOf(span), top: this.topOf(span.track, span.row) };
  }

  /**
   * @param {{offsetX: number, offsetY: number}} point
   * @returns {Span | undefined}
   */
  spanAt({ offsetX, offsetY }) {
    const { from, to } = this.view.range;
    const pixel = (to - from) / this.canvas.clientWidth;
    const time = from + offsetX * pixel;
    const track = this.view.tracks.findLast((each) => this.topOf(each, -HEADING_ROWS) <= offsetY);
    if (!track || offsetY < this.axisHeight) return undefined;
    const depth = Math.floor((offsetY - this.topOf(track, 0)) / ROW_HEIGHT);
    const isNear = (/** @type {Span | undefined} */ span) =>
      span && span.start <= time + pixel && span.start + span.width >= time - pixel;
    if (depth === -1) return track.interrupts.findLast(isNear);
    const row = track.rows[depth] ?? [];
    const next = firstEndingAfter(row, time);
    return [row[next], row[next - 1]].find(isNear);
  }

  paint() {
    const height = this.element.clientHeight;
    const context = prepareCanvas(this.canvas, height);
    for (const track of this.view.tracks)
      if (this.topOf(track, -HEADING_ROWS) < height && this.topOf(track, track.rows.length) > 0)
        this.paintTrack(context, track, height);
    this.paintChosen(context);
    context.clearRect(0, 0, this.canvas.clientWidth, this.axisHeight);
    if (this.axisHeight)
      paintTimeAxis(context, this.view.range, {
        format: (time, step) => formatTimestamp(this.trace.epoch, time, step),
      });
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Track} track
   * @param {number} height the canvas's
   */
  paintTrack(context, track, height) {
    const width = this.canvas.clientWidth;
    const top = this.topOf(track, -HEADING_ROWS);
    context.fillStyle = themeColour("line");
    context.fillRect(0, top, width, 1);
    context.fillStyle = themeColour("ink");
    context.fillText(track.title, 4, top + 13);
    for (const span of track.interrupts) {
      const { left, right } = this.edgesOf(span, width);
      context.fillStyle = this.colourOf(span, "");
      if (right >= left) context.fillRect(left, top + ROW_HEIGHT + 4, Math.max(right - left, 2), 8);
    }
    track.rows.forEach((row, depth) => {
      const y = this.topOf(track, depth);
      if (y > -ROW_HEIGHT && y < height) this.paintRow(context, row, y);
    });
  }

  /**
   * Interrupts and matches are bright in both themes. A call without a duration is nearly grey.
   * @param {Span} span
   * @param {string} lightness that of the theme's frames
   */
  colourOf(span, lightness) {
    if (this.view.matches[span.name]) return `hsl(${MATCH_HUE} 70% 55%)`;
    if (span.kind) return `hsl(${KIND_HUES[span.kind]} 85% 62%)`;
    return `hsl(${KIND_HUES[span.context]} ${span.isMeasured ? 65 : 15}% ${lightness})`;
  }

  /**
   * Of the calls that fall into one pixel, only the first is drawn, and any interrupt or match.
   * @param {CanvasRenderingContext2D} context
   * @param {Span[]} row
   * @param {number} y
   */
  paintRow(context, row, y) {
    const [lightness, ink] = [themeColour("frame-light"), themeColour("frame-ink")];
    const { range, matches } = this.view;
    const canvasWidth = this.canvas.clientWidth;
    let [paintedUpTo, brightUpTo] = [-1, -1];
    for (let i = firstEndingAfter(row, range.from); i < row.length && row[i].start < range.to; i++) {
      const span = row[i];
      const isBright = span.kind > 0 || matches[span.name];
      const edges = this.edgesOf(span, canvasWidth);
      if (edges.right < (isBright ? brightUpTo : paintedUpTo)) continue;
      const left = Math.max(edges.left, isBright ? 0 : brightUpTo);
      const width = Math.max(edges.right - left - (edges.right - left > 3 ? 1 : 0), 1);
      paintedUpTo = left + width;
      if (isBright) brightUpTo = paintedUpTo;
      context.fillStyle = this.colourOf(span, lightness);
      context.fillRect(left, y, width, ROW_HEIGHT - 1);
      const letters = Math.floor((width - 6) / LETTER_WIDTH);
      if (letters < FEWEST_LETTERS) continue;
      const title = this.trace.titleOf(span);
      const label = title.length > letters ? `${title.slice(0, letters - 1)}\u2026` : title;
      context.fillStyle = isBright ? "#000" : ink;
      context.fillText(label, left + 3, y + 11, width - 6);
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  paintChosen(context) {
    if (!this.view.chosen) return;
    const { left, right, top } = this.boxOf(this.view.chosen);
    context.strokeStyle = themeColour("ink");
    context.lineWidth = 2;
    if (right >= left) context.strokeRect(left - 1, top - 1, Math.max(right - left, 2) + 1, ROW_HEIGHT + 1);
  }
}
