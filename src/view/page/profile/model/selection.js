// Weighs the stacks of the chosen threads and range of time, and reads and writes such a range.
import { BLOCKED, RUNNABLE } from "./data.js";
import { BEFORE, WEIGHT, Weights, WHILE_BLOCKED, WHILE_RUNNABLE } from "./stack_tree.js";

/** @import { TimeRange } from "../../shared/time_axis.js" */
/** @import { ProfileData } from "./data.js" */

const NANOSECOND_DIGITS = 9;

/**
 * The index of the first of some ascending values that is at least `wanted`.
 * @param {ArrayLike<number>} values
 * @param {number} wanted
 */
export function firstAtLeast(values, wanted) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (values[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * @param {ProfileData} data
 * @param {number} event
 * @param {boolean[]} isChosen for each thread
 * @param {TimeRange | null} range since the start of the first slice
 */
export function weighSelection(data, event, isChosen, range) {
  const { tree, flags, buckets } = data;
  const costPerWeight = data.comparison?.events[event].cost_per_weight;
  const isWall = data.events[event]?.is_wall;
  const self = Array.from({ length: costPerWeight || isWall ? 3 : 1 }, () => new Float64Array(tree.size));
  const first = range ? firstAtLeast(buckets.slices, range.from / data.slice_ns) : 0;
  const end = range ? firstAtLeast(buckets.slices, range.to / data.slice_ns) : buckets.count;
  for (let i = first; i < end; i++) {
    const thread = buckets.threads[i];
    if (!isChosen[thread]) continue;
    const node = buckets.nodes[i];
    const weight = buckets.weights[i];
    if (costPerWeight) {
      const { side } = data.threads[thread];
      self[BEFORE + side][node] += weight * costPerWeight[side];
      self[WEIGHT][node] += (weight * costPerWeight[side]) / 2;
      continue;
    }
    self[WEIGHT][node] += weight;
    if (isWall && flags[tree.frames[node]] & RUNNABLE) self[WHILE_RUNNABLE][node] += weight;
    if (isWall && flags[tree.frames[node]] & BLOCKED) self[WHILE_BLOCKED][node] += weight;
  }
  return new Weights(tree, self);
}

/**
 * Rounds a range to whole slices inside the recording. A range that only moves keeps its length.
 * @param {ProfileData} data
 * @param {TimeRange} range
 * @returns {TimeRange | null} null if that is everything, or nothing
 */
function snapRange({ slice_ns, duration }, range) {
  const start = Math.round(range.from / slice_ns) * slice_ns;
  const length = Math.max(Math.round((range.to - range.from) / slice_ns), 1) * slice_ns;
  const [from, to] = [Math.max(start, 0), Math.min(start + length, duration)];
  return from < to && to - from < duration ? { from, to } : null;
}

/**
 * Writes a range as the value of --time that selects the same samples, or as "" if it is everything. The
 * range of --time includes its stop.
 * @param {ProfileData} data
 * @param {TimeRange} range
 */
export function rangeToText(data, range) {
  const snapped = snapRange(data, range);
  if (!snapped) return "";
  const start = BigInt(data.start_ns);
  return [start + BigInt(snapped.from), start + BigInt(snapped.to) - 1n]
    .map((time) => String(time).padStart(NANOSECOND_DIGITS + 1, "0"))
    .map((digits) => `${digits.slice(0, -NANOSECOND_DIGITS)}.${digits.slice(-NANOSECOND_DIGITS)}`)
    .join(",");
}

/**
 * Reads START,STOP in seconds, of which either may be missing.
 * @param {ProfileData} data
 * @param {string} text
 */
export function rangeFromText(data, text) {
  const parts = /^\s*(?:--time[ =]*)?(\d+(?:\.\d*)?)?\s*,\s*(\d+(?:\.\d*)?)?\s*$/.exec(text);
  if (!parts || !data.duration) return null;
  /** @param {string} seconds */
  const sinceStart = (seconds) => {
    const [whole, fraction = ""] = seconds.split(".");
    const digits = whole + fraction.padEnd(NANOSECOND_DIGITS, "0").slice(0, NANOSECOND_DIGITS);
    return Number(BigInt(digits) - BigInt(data.start_ns));
  };
  const from = parts[1] ? sinceStart(parts[1]) : 0;
  const to = parts[2] ? sinceStart(parts[2]) + 1 : data.duration;
  return from < to ? snapRange(data, { from, to }) : null;
}
