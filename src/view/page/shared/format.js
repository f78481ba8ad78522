// Formats numbers as the text views do.

/**
 * As toFixed, except that an exact tie goes to the even digit, as it does in printf.
 * @param {number} number
 * @param {number} places
 */
export function formatFixed(number, places) {
  const isTie = Math.abs(number * 2 ** (places + 1)) % 2 === 1;
  return (isTie ? (2 * Math.round((number * 10 ** places) / 2)) / 10 ** places : number).toFixed(places);
}

/** @param {number} count */
export function formatCount(count) {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * Such as "1 call" or "1,200 calls".
 * @param {number} count
 * @param {string} noun in the singular
 */
export function formatCountOf(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatPercent(part, whole) {
  return `${formatFixed(whole ? (100 * part) / whole : 0, 2)}%`;
}

/** @param {number} nanoseconds */
export function formatDuration(nanoseconds) {
  const units = ["ns", "µs", "ms", "s"];
  let value = nanoseconds;
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= 1000;
  // Three significant digits, as in the text views.
  let places = value >= 9.995 ? 1 : 2;
  if (unit === 0 || value >= 99.95) places = 0;
  return `${formatFixed(value, places)} ${units[unit]}`;
}
