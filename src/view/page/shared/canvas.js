// Sizes canvases, and gives them the colours of the style sheet.

/**
 * Clears a canvas and sizes it for the screen's pixels. Draw in CSS pixels, up to canvas.clientWidth.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
export function prepareCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  return context;
}

/** @param {string} name one of the style sheet's variables, such as "ink" */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

const darkTheme = matchMedia("(prefers-color-scheme: dark)");

export function isDarkTheme() {
  return darkTheme.matches;
}

/** @param {() => void} redraw called when the window's size or theme changes */
export function onRedrawNeeded(redraw) {
  addEventListener("resize", redraw);
  darkTheme.addEventListener("change", redraw);
}
