// A scatter plot of gaps by time and length.
import { prepareCanvas, themeColour } from "../shared/canvas.js";
import { element } from "../shared/elements.js";
import { formatDuration } from "../shared/format.js";
import { formatTimestamp } from "../shared/pinned_plot.js";
import { AXIS_HEIGHT, paintTimeAxis } from "../shared/time_axis.js";

/** @import { TimeRange } from "../shared/time_axis.js" */
/** @import { Mark } from "./causes.js" */
/** @import { Gap, JitterRun } from "./run.js" */

/** In pixels. The plot takes at most its share of the window, and leaves the rest to the tables. */
export const PLOT = { left: 64, top: AXIS_HEIGHT + 8, bottom: 10, height: 340, shareOfWindow: 0.36 };
/** How far from a dot the pointer may be, which is also the radius of the ring around the chosen one. */
const DOT_REACH = 8;
/** With more dots than this, they are drawn smaller. */
const MANY_DOTS = 5000;

export class GapPlot {
  /** @param {JitterRun} run */
  constructor(run) {
    this.run = run;
    const threshold = run.data.run.threshold_ns;
    const shortest = run.gaps.reduce((least, gap) => Math.min(least, gap.ns), threshold || Infinity);
    const longest = run.gaps.reduce((most, gap) => Math.max(most, gap.ns), 1);
    /** The powers of ten at the bottom and the top. */
    this.decades = [Math.floor(Math.log10(shortest || 1)), Math.floor(Math.log10(longest)) + 1];
    this.height = PLOT.height;
    /** @type {{gap: Gap, x: number, y: number}[]} the dots that are drawn */
    this.dots = [];
    this.canvas = element("canvas", {
      id: "gaps",
      tabindex: "0",
      role: "application",
      "aria-label": "Gaps over time",
    });
  }

  /** @param {number} length */
  yOf(length) {
    const share = (Math.log10(length || 1) - this.decades[0]) / (this.decades[1] - this.decades[0]);
    return PLOT.top + (1 - share) * (this.height - PLOT.top - PLOT.bottom);
  }

  /**
   * @param {{offsetX: number, offsetY: number}} point
   * @returns {Gap | undefined}
   */
  gapAt({ offsetX, offsetY }) {
    let [nearest, reach] = [-1, DOT_REACH];
    this.dots.forEach(({ x, y }, i) => {
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < reach) [nearest, reach] = [i, distance];
    });
    return this.dots[nearest]?.gap;
  }

  /**
   * @param {Gap[]} gaps
   * @param {TimeRange} range
   * @param {(gap: Gap) => Mark} markOf
   * @param {Gap | undefined} chosen
   */
  paint(gaps, range, markOf, chosen) {
    this.height = Math.min(PLOT.height, Math.round(innerHeight * PLOT.shareOfWindow));
    const context = prepareCanvas(this.canvas, this.height);
    const scale = (this.canvas.clientWidth - PLOT.left) / (range.to - range.from);
    this.paintAxes(context, range);
    this.dots = gaps
      .filter((gap) => gap.time >= range.from && gap.time <= range.to)
      .map((gap) => ({ gap, x: PLOT.left + (gap.time - range.from) * scale, y: this.yOf(gap.ns) }));
    const usualRadius = this.dots.length > MANY_DOTS ? 1.25 : 2.5;
    for (const { gap, x, y } of this.dots)
      paintMark(context, markOf(gap), x, y, gap.isWorst ? 2.5 : usualRadius);
    const ringed = this.dots.find((dot) => dot.gap === chosen);
    if (!ringed) return;
    context.strokeStyle = themeColour("ink");
    context.lineWidth = 2;
    context.beginPath();
    context.arc(ringed.x, ringed.y, DOT_REACH, 0, 2 * Math.PI);
    context.stroke();
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {TimeRange} range
   */
  paintAxes(context, range) {
    const { epoch_seconds: epoch, run } = this.run.data;
    const right = this.canvas.clientWidth;
    paintTimeAxis(context, range, {
      left: PLOT.left,
      format: (time, step) => formatTimestamp(epoch, time, step),
    });
    context.textAlign = "right";
    for (let decade = this.decades[0]; decade <= this.decades[1]; decade++) {
      context.fillStyle = themeColour("line");
      context.fillRect(PLOT.left, this.yOf(10 ** decade), right, 1);
      context.fillStyle = themeColour("faint");
      context.fillText(formatDuration(10 ** decade), PLOT.left - 6, this.yOf(10 ** decade) + 4);
    }
    if (!run.threshold_ns) return;
    const y = this.yOf(run.threshold_ns);
    for (let x = PLOT.left; x < right; x += 8) context.fillRect(x, y, 4, 1);
    context.fillText("threshold", right - 6, y + 10);
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Mark} mark
 * @param {number} x
 * @param {number} y
 * @param {number} radius
 */
function paintMark(context, { colour, shape }, x, y, radius) {
  context.fillStyle = colour;
  if (shape === "square") return context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
  // This makes a triangle look as large as a square.
  const reach = radius * 1.4;
  context.beginPath();
  context.moveTo(x, y - reach);
  context.lineTo(x + reach, y + reach);
  context.lineTo(x - reach, y + reach);
  context.fill();
}
