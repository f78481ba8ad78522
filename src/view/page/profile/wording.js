// The words and numbers in which the page describes frames, amounts and boxes.
import { abbreviate, LETTERS_IN_ROW } from "../shared/abbreviation.js";
import { formatCount, formatCountOf, formatDuration, formatPercent } from "../shared/format.js";
import { formatRelativeChange, relativeChange } from "./model/comparison.js";
import { COMMAND, INLINED } from "./model/data.js";
import { AFTER, BEFORE, NO_FRAME, WEIGHT, WHILE_BLOCKED, WHILE_RUNNABLE } from "./model/stack_tree.js";

/** @import { Box } from "./model/boxes.js" */
/** @import { Comparison } from "./model/comparison.js" */
/** @import { ProfileData } from "./model/data.js" */
/** @import { ProfileView } from "./model/view.js" */

/** @typedef {[string, string][]} Facts labels and their values, as a tooltip lists them */

/**
 * @param {ProfileData} data
 * @param {number} frame
 */
export function frameName(data, frame) {
  return shortFrameName(data, frame, Infinity);
}

/**
 * The name, abbreviated if it has more than `letters`.
 * @param {ProfileData} data
 * @param {number} frame
 * @param {number} [letters]
 */
export function shortFrameName(data, frame, letters = LETTERS_IN_ROW) {
  if (frame === NO_FRAME) return "all";
  const mark = data.flags[frame] & INLINED ? " (inlined)" : "";
  return abbreviate(data.names[frame], letters - mark.length) + mark;
}

/**
 * @param {ProfileData} data
 * @param {number} frame
 * @returns {Facts}
 */
export function frameFacts({ files, flags, frame_lines }, frame) {
  return [
    ["Kind", flags[frame] & COMMAND ? "the name of a process or thread" : ""],
    ["File", files[frame] ?? ""],
    ["Hottest line", frame_lines?.[frame] ?? ""],
  ];
}

/**
 * A weight as a bare count, or as a time.
 * @param {ProfileView} view
 * @param {number} weight
 */
export function formatAmount({ data, event }, weight) {
  return data.events[event]?.measure === "ns" ? formatDuration(weight) : formatCount(weight);
}

/**
 * Such as "1,200 samples" or "1.20 s".
 * @param {ProfileView} view
 * @param {number} weight
 */
export function describeAmount({ data, event }, weight) {
  const measure = data.events[event]?.measure;
  if (measure === "ns") return formatDuration(weight);
  return formatCountOf(weight, measure === "events" ? "event" : "sample");
}

/**
 * Such as "12.0 ms → 20.0 ms".
 * @param {Comparison} comparison
 * @param {number[]} costs
 */
export function describeCosts(comparison, costs) {
  return [BEFORE, AFTER]
    .map((side) => comparison.formatCost(costs[side]) + comparison.event.unit)
    .join(" → ");
}

/**
 * @param {ProfileView} view
 * @param {Comparison} comparison
 * @param {Box} box
 */
function describeChange(view, comparison, { frame, sums }) {
  const change = comparison.formatChange(sums);
  const amount = comparison.isShare
    ? `${change} points`
    : `${change}${comparison.event.unit} (${formatRelativeChange(relativeChange(sums))})`;
  return `${amount}: ${comparison.judgeBox(frame, sums, view.isInverted)}`;
}

/**
 * In wall time, how much of a box's time was not spent running. Otherwise "".
 * @param {Box} box
 */
function describeStates({ sums }) {
  if (!sums[WHILE_RUNNABLE] && !sums[WHILE_BLOCKED]) return "";
  const runnable = formatPercent(sums[WHILE_RUNNABLE], sums[WEIGHT]);
  return `${runnable} runnable, ${formatPercent(sums[WHILE_BLOCKED], sums[WEIGHT])} blocked`;
}

/**
 * @param {ProfileView} view
 * @param {Box} box
 * @returns {Facts}
 */
export function boxFacts(view, box) {
  const { comparison, zoomed } = view;
  if (comparison)
    return [
      ["Total", describeCosts(comparison, box.sums)],
      ["Change", describeChange(view, comparison, box)],
      ["Self", describeCosts(comparison, box.self)],
      ...frameFacts(view.data, box.frame),
    ];
  /** @param {number} weight */
  const share = (weight) =>
    `${formatPercent(weight, view.weights.sums[WEIGHT])} (${describeAmount(view, weight)})`;
  const isInZoom = zoomed.parent && box.depth > zoomed.depth;
  return [
    ["Total", share(box.sums[WEIGHT])],
    ["Self", share(box.self[WEIGHT])],
    ["Of the zoom", isInZoom ? formatPercent(box.sums[WEIGHT], zoomed.sums[WEIGHT]) : ""],
    ["States", describeStates(box)],
    ...frameFacts(view.data, box.frame),
  ];
}

/**
 * The same in one line.
 * @param {ProfileView} view
 * @param {Box} box
 */
export function summariseBox(view, box) {
  const { data, comparison } = view;
  const name = frameName(data, box.frame) + (data.files[box.frame] ? ` in ${data.files[box.frame]}` : "");
  if (comparison)
    return `${describeCosts(comparison, box.sums)}, ${describeChange(view, comparison, box)}  ${name}`;
  const amount = [formatAmount(view, box.sums[WEIGHT]), describeStates(box)].filter(Boolean).join(": ");
  return `${formatPercent(box.sums[WEIGHT], view.weights.sums[WEIGHT])} (${amount})  ${name}`;
}
