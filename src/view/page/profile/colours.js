// The colours of the boxes. The style sheet gives their lightness, which depends on the theme.
import { relativeChange } from "./model/comparison.js";
import { COMMAND, ESTIMATE, INLINED, KERNEL, UNNAMED } from "./model/data.js";
import { NO_FRAME, WEIGHT, WHILE_BLOCKED, WHILE_RUNNABLE } from "./model/stack_tree.js";

/** @import { Box } from "./model/boxes.js" */
/** @import { ProfileView } from "./model/view.js" */

/** @typedef {[hue: number, saturation: number]} Colour */

/** Each is the first of a band of hues, within which a hash of the name tells neighbours apart. */
export const HUES = {
  running: 12,
  kernel: 185,
  runnable: 110,
  blocked: 200,
  grew: 0,
  shrank: 215,
  match: 300,
};
const SATURATIONS = { usual: 78, inlined: 42, estimate: 35, unnamed: 8 };

/** @param {string} name */
function nameHash(name) {
  let hash = 0;
  for (let i = 0; i < Math.min(name.length, 40); i++) hash = (hash * 31 + name.charCodeAt(i)) % 997;
  return hash;
}

/**
 * @param {ProfileView} view
 * @param {number} frame
 * @param {"running" | "runnable" | "blocked"} state in which most of the box's time was spent
 * @returns {Colour}
 */
function frameColour({ data, event }, frame, state) {
  if (frame === NO_FRAME || data.flags[frame] & COMMAND) return [HUES.running, SATURATIONS.unnamed];
  const flags = data.flags[frame];
  const hash = nameHash(data.names[frame]);
  if (state !== "running")
    return [HUES[state] + (hash % 25), flags & ESTIMATE ? SATURATIONS.estimate : SATURATIONS.usual];
  const hue = (flags & KERNEL && !data.events[event].is_wall ? HUES.kernel : HUES.running) + (hash % 38);
  if (flags & UNNAMED) return [hue, SATURATIONS.unnamed];
  return [hue, flags & INLINED ? SATURATIONS.inlined : SATURATIONS.usual];
}

/**
 * In a comparison, only a change beyond the noise has a colour. It is strongest for code that is new or gone.
 * @param {ProfileView} view
 * @param {Pick<Box, "frame" | "sums">} box
 * @returns {Colour}
 */
export function boxColour(view, { frame, sums }) {
  const verdict = view.comparison?.judgeBox(frame, sums, view.isInverted);
  if (verdict === "~ noise") return [0, 0];
  if (verdict) return [HUES[verdict], 40 + 60 * Math.min(Math.abs(relativeChange(sums)), 1)];
  const [runnable, blocked] = [sums[WHILE_RUNNABLE] ?? 0, sums[WHILE_BLOCKED] ?? 0];
  if (Math.max(runnable, blocked) <= sums[WEIGHT] - runnable - blocked)
    return frameColour(view, frame, "running");
  return frameColour(view, frame, blocked >= runnable ? "blocked" : "runnable");
}
