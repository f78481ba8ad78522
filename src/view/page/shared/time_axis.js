// The time axis of a canvas: its ticks and labels, and zooming and panning along it.
import { themeColour } from "./canvas.js";
import { runKeyAction } from "./elements.js";

/** @typedef {{from: number, to: number}} TimeRange in nanoseconds, without `to` itself */

export const AXIS_HEIGHT = 18;
/** Enough for a label such as "12345.678901 s". */
const PIXELS_PER_TICK = 110;
/** A pointer that moves less than this while it is pressed has clicked, and not dragged. */
export const CLICK_PIXELS = 4;

/**
 * Writes a time in seconds, as `--time` takes it.
 * @param {number} nanoseconds
 * @param {number} [resolution] the smallest difference that the digits must show, in nanoseconds
 */
export function formatSeconds(nanoseconds, resolution = 1000) {
  const places = Math.min(Math.max(9 - Math.floor(Math.log10(resolution)), 0), 9);
  return (nanoseconds / 1e9).toFixed(places);
}

/**
 * Draws ticks at round times along the top of a canvas.
 * @param {CanvasRenderingContext2D} context
 * @param {TimeRange} range
 * @param {{left?: number, width?: number, top?: number, format?: (time: number, step: number) => string}}
 *   [place] by default, the whole width
 */
export function paintTimeAxis(context, { from, to }, place = {}) {
  const { left = 0, width = context.canvas.clientWidth - left, top = 0, format = formatSeconds } = place;
  const least = Math.max(((to - from) * PIXELS_PER_TICK) / width, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
  context.fillStyle = themeColour("faint");
  for (let tick = Math.ceil(from / step); tick * step < to; tick++) {
    const x = left + ((tick * step - from) / (to - from)) * width;
    const label = `${format(tick * step, step)} s`;
    context.fillRect(Math.round(x), top, 1, AXIS_HEIGHT - 3);
    if (x + 4 + context.measureText(label).width <= left + width) context.fillText(label, x + 4, top + 12);
  }
}

/**
 * Moves a range, and if need be resizes it, so that it lies inside another.
 * @param {TimeRange} range
 * @param {TimeRange} whole
 * @param {number} [shortest]
 * @returns {TimeRange}
 */
export function clampRange({ from, to }, whole, shortest = 1) {
  const length = Math.min(Math.max(to - from, shortest), whole.to - whole.from);
  const start = Math.min(Math.max(from, whole.from), whole.to - length);
  return { from: start, to: start + length };
}

/**
 * @typedef {object} Viewport the part of the time that a canvas shows
 * @property {() => TimeRange} whole
 * @property {() => TimeRange} shown
 * @property {(range: TimeRange) => void} show gets a range inside the whole
 * @property {number} [shortest] the length at which zooming stops
 * @property {number} [left] the pixels to the left of the axis
 */

/**
 * The actions of the keys that zoom and pan: + and -, or W and S, zoom; A and D pan; 0 shows everything.
 * @param {Viewport} viewport
 */
export function viewportKeys(viewport) {
  const zoomIn = () => zoomViewport(viewport, 0.5, 0.5);
  const zoomOut = () => zoomViewport(viewport, 2, 0.5);
  return {
    "+": zoomIn,
    "=": zoomIn,
    w: zoomIn,
    "-": zoomOut,
    s: zoomOut,
    a: () => panViewport(viewport, viewport.shown(), -0.2),
    d: () => panViewport(viewport, viewport.shown(), 0.2),
    0: () => viewport.show(viewport.whole()),
  };
}

/**
 * @param {Viewport} viewport
 * @param {number} factor by which the range grows
 * @param {number} fixed the point that stays in place, as a fraction of the width
 */
function zoomViewport(viewport, factor, fixed) {
  const { from, to } = viewport.shown();
  const length = Math.max((to - from) * factor, viewport.shortest ?? 1);
  const start = from + (to - from - length) * fixed;
  viewport.show(clampRange({ from: start, to: start + length }, viewport.whole()));
}

/**
 * @param {Viewport} viewport
 * @param {TimeRange} start
 * @param {number} widths how far to move from there
 */
function panViewport(viewport, { from, to }, widths) {
  const shift = (to - from) * widths;
  viewport.show(clampRange({ from: from + shift, to: to + shift }, viewport.whole()));
}

/**
 * Lets the user drag to pan, and zoom with Ctrl and the wheel or with the keys of viewportKeys. The left and
 * right arrows pan too, unless the canvas's own `onkeydown`, set before this call, has taken them.
 * @param {HTMLElement} canvas
 * @param {Viewport} viewport
 * @param {(event: PointerEvent) => void} [onClick] called for a press that did not become a drag
 */
export function listenForPanAndZoom(canvas, viewport, onClick) {
  const left = viewport.left ?? 0;
  const keys = viewportKeys(viewport);
  /** @type {{x: number, range: TimeRange, hasMoved: boolean} | null} */
  let drag = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    drag = { x: event.clientX, range: viewport.shown(), hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!drag) return;
    drag.hasMoved ||= Math.abs(event.clientX - drag.x) >= CLICK_PIXELS;
    if (drag.hasMoved)
      panViewport(viewport, drag.range, (drag.x - event.clientX) / (canvas.clientWidth - left));
  });
  canvas.addEventListener("pointerup", (event) => {
    if (drag && !drag.hasMoved) onClick?.(event);
  });
  canvas.addEventListener("lostpointercapture", () => (drag = null));
  canvas.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const fixed =
        (event.clientX - canvas.getBoundingClientRect().left - left) / (canvas.clientWidth - left);
      zoomViewport(viewport, event.deltaY > 0 ? 1.4 : 1 / 1.4, fixed);
    },
    { passive: false },
  );
  canvas.addEventListener("keydown", (event) => {
    if (!event.defaultPrevented) runKeyAction(event, { ...keys, ArrowLeft: keys.a, ArrowRight: keys.d });
  });
}
