// What the plots of the graph and jitter pages share: they stay visible above their tables, their range is in
// the URL, and their times are those that the text views print.
import { button, element } from "./elements.js";
import { clampRange, formatSeconds, viewportKeys } from "./time_axis.js";

/** @import { TimeRange, Viewport } from "./time_axis.js" */

/**
 * Writes a timestamp in seconds. Like the text views, it truncates and does not round. A JavaScript number
 * cannot hold every timestamp in nanoseconds, so the data's times count from a whole second, the epoch.
 * @param {number} epoch in seconds
 * @param {number} nanoseconds since the epoch
 * @param {number} resolution a power of ten or a multiple of one, in nanoseconds
 */
export function formatTimestamp(epoch, nanoseconds, resolution) {
  const unit = 10 ** Math.floor(Math.log10(resolution));
  const fraction = Math.floor((nanoseconds % 1e9) / unit) * unit;
  return `${epoch + Math.floor(nanoseconds / 1e9)}${formatSeconds(fraction, resolution).slice(1)}`;
}

/**
 * A viewport whose range is the value `range` of the URL.
 * @param {{values: {range: string}, change: (changes: {range: string}, gesture?: string) => void}} state
 * @param {TimeRange} whole
 * @param {{shortest: number, left?: number}} options as in Viewport
 * @returns {Viewport}
 */
export function viewportInUrl(state, whole, options) {
  return {
    ...options,
    whole: () => whole,
    shown() {
      const [from, to] = state.values.range.split(",").map(Number);
      return Number.isFinite(from + to) ? clampRange({ from, to }, whole, options.shortest) : whole;
    },
    show: (range) => state.change({ range: rangeInUrl(range) }, "moving"),
  };
}

/** @param {TimeRange} range */
export function rangeInUrl({ from, to }) {
  return `${Math.round(from)},${Math.round(to)}`;
}

/** @param {Viewport} viewport */
export function zoomButtons(viewport) {
  const keys = viewportKeys(viewport);
  return [
    button("Zoom in", keys["+"], { title: "+, or Ctrl and the wheel" }),
    button("Zoom out", keys["-"], { title: "-, or Ctrl and the wheel" }),
    button("Show all", keys[0], { id: "whole", title: "0" }),
  ];
}

/**
 * A section that stays at the top of the window, so that what a table row leads to is never out of sight.
 * @param {Node[]} children
 */
export function pinnedSection(...children) {
  const section = element("section", { class: "pinned" }, ...children);
  // What gets the focus below it must not be scrolled under it.
  new ResizeObserver(() =>
    document.body.style.setProperty("--pinned-height", `${section.offsetHeight}px`),
  ).observe(section);
  return section;
}
