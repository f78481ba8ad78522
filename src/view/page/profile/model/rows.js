// Lays out boxes in rows, and finds the rows at the top that nearly all stacks share.
import { pathTo } from "./boxes.js";
import { COMMAND, MANAGED } from "./data.js";
import { WEIGHT } from "./stack_tree.js";

/** @import { Box, CalleeBoxes, CallerBoxes } from "./boxes.js" */
/** @import { ProfileData } from "./data.js" */

/**
 * A box's place in its row, in pixels.
 * @template Item
 * @typedef {{left: number, width: number, frame: number, item: Item}} Span
 */

/** @typedef {{first: number, end: number}} Fold the rows from `first` and before `end` are drawn as one */

const NARROWEST_BOX = 1;

// These values were chosen by judgement. They fold the start-up code of CPython, node and the JVM, and
// nothing in a program whose main function divides its time.
export const MOST_FOLDED_ROWS = 64;
const FEWEST_FOLDED_ROWS = 4;
/** A frame is large if it has this share of the width. */
const LARGE_SHARE = 0.15;
/** In a shared row, the large frames have this share. */
const SHARED_SHARE = 0.85;
/** This many rows stay visible above the first one that is not shared. */
const CONTEXT_ROWS = 2;

/**
 * The zoomed box and its callers fill the width. Each row is ordered from left to right. Where several
 * boxes share a pixel, one of them stands for all, without its children. A blank would look like self time.
 * @param {CalleeBoxes | CallerBoxes} boxes
 * @param {Box} zoomed
 * @param {number} width
 * @param {number} mostRows
 * @returns {Span<Box>[][]}
 */
export function layOutBoxes(boxes, zoomed, width, mostRows) {
  const rows = [boxes.root, ...pathTo(zoomed)].map((item) => [{ left: 0, width, frame: item.frame, item }]);
  const scale = width / zoomed.sums[WEIGHT];
  while (rows.length < mostRows) {
    const row = [];
    for (const parent of rows[rows.length - 1]) {
      if (parent.item.sums[WEIGHT] * scale < NARROWEST_BOX) continue;
      let [left, gathered] = [parent.left, 0];
      for (const item of boxes.childrenOf(parent.item)) {
        gathered += item.sums[WEIGHT] * scale;
        if (gathered < NARROWEST_BOX) continue;
        row.push({ left, width: gathered, frame: item.frame, item });
        left += gathered;
        gathered = 0;
      }
    }
    if (!row.length) break;
    rows.push(row);
  }
  return rows;
}

/**
 * The frames of a row whose spans together are at least this wide, with their widths.
 * @param {Span<unknown>[]} row
 * @param {number} narrowest
 */
function widthsOfFrames(row, narrowest) {
  /** @type {Map<number, number>} */
  const widths = new Map();
  for (const { frame, width } of row) widths.set(frame, (widths.get(frame) ?? 0) + width);
  return [...widths].filter(([, width]) => width >= narrowest);
}

/** @param {[frame: number, width: number][]} frames */
function combinedWidth(frames) {
  return frames.reduce((sum, [, width]) => sum + width, 0);
}

/**
 * Finds the rows through which nearly all stacks pass without branching. The outermost function's row is
 * never among them, because stacks such as unseen time end there. They stop at the code of a language
 * runtime, which is the user's own. They also stop at `main` if it is in only one of several branches, since
 * the folded line names the widest branch alone.
 * @param {ProfileData} data
 * @param {Span<unknown>[][]} rows
 * @param {number} [zoomedRow] a row that must stay visible
 * @returns {Fold | null}
 */
export function findFold({ flags, names }, rows, zoomedRow = 0) {
  const first = rows[1]?.some(({ frame }) => flags[frame] & COMMAND) ? 3 : 2;
  if (rows.length <= first) return null;
  const whole = combinedWidth(widthsOfFrames(rows[first], 0));
  const largeIn = (/** @type {number} */ row) => widthsOfFrames(rows[row], whole * LARGE_SHARE);
  const branches = Math.max(largeIn(1).length, largeIn(first - 1).length);
  let end = first;
  for (; end < Math.min(rows.length - 1, MOST_FOLDED_ROWS); end++) {
    const large = largeIn(end);
    if (large.length > branches || combinedWidth(large) < whole * SHARED_SHARE) break;
    if (large.some(([frame]) => flags[frame] & MANAGED)) break;
    if (large.length > 1 && large.some(([frame]) => names[frame] === "main")) break;
  }
  end = (zoomedRow >= first ? Math.min(end, zoomedRow) : end) - CONTEXT_ROWS;
  return end - first >= FEWEST_FOLDED_ROWS ? { first, end } : null;
}
