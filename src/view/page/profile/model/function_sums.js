// Adds up the weights by function: for the table, for the callers and callees, and for a search.
import { BLOCKED, COMMAND, CUT, INLINED, KERNEL, RUNNABLE, WAIT_WRAPPER } from "./data.js";
import { NO_FRAME, WEIGHT } from "./stack_tree.js";

/** @import { ProfileData } from "./data.js" */
/** @import { StackTree, Weights } from "./stack_tree.js" */

/** @typedef {Float64Array[]} FrameSums for each channel, the weight of each frame */

/**
 * Finds the function that asked for a wait, as analysis/waits/wait_site.c does. The page must do that itself,
 * because transforms change the stacks.
 * @param {Int32Array} flags
 * @param {StackTree} tree
 * @param {number} leaf a node whose frame marks a state
 */
function waitSite(flags, { frames, parents }, leaf) {
  let inUserSpace = 0;
  for (let node = parents[leaf]; node && !(flags[frames[node]] & (COMMAND | CUT)); node = parents[node]) {
    if (!(flags[frames[node]] & WAIT_WRAPPER)) return node;
    if (!inUserSpace && !(flags[frames[node]] & KERNEL)) inUserSpace = node;
  }
  return inUserSpace || leaf;
}

/**
 * As in the text report, the samples of inlined code belong to the function that it was inlined into, and a
 * wait belongs to its wait site.
 * @param {Int32Array} flags
 * @param {StackTree} tree
 * @param {number} leaf
 */
function ownerOf(flags, tree, leaf) {
  const { frames, parents } = tree;
  let owner = flags[frames[leaf]] & (RUNNABLE | BLOCKED) ? waitSite(flags, tree, leaf) : leaf;
  while (flags[frames[owner]] & INLINED && parents[owner] && !(flags[frames[parents[owner]]] & COMMAND))
    owner = parents[owner];
  return owner;
}

/**
 * Adds up the totals of the nodes by a frame that is chosen for each. A stack counts once for a frame,
 * however often it recurses.
 * @param {ProfileData} data
 * @param {Weights} weights
 * @param {Int32Array} keys for each node, the frame that it counts for, or NO_FRAME
 * @returns {FrameSums}
 */
function sumOutermost(data, { tree, totals }, keys) {
  const { size, ends } = tree;
  const present = totals[WEIGHT];
  return totals.map((channel) => {
    const sums = new Float64Array(data.names.length);
    const countedUpTo = new Int32Array(data.names.length);
    for (let node = 1; node < size; node = present[node] ? node + 1 : ends[node]) {
      const key = keys[node];
      if (key === NO_FRAME || node < countedUpTo[key]) continue;
      countedUpTo[key] = ends[node];
      sums[key] += channel[node];
    }
    return sums;
  });
}

/**
 * @param {ProfileData} data
 * @param {Weights} weights
 * @returns {{self: FrameSums, total: FrameSums}}
 */
export function sumFunctions(data, weights) {
  const { tree } = weights;
  const self = weights.self.map((channel) => {
    const sums = new Float64Array(data.names.length);
    for (let node = 1; node < tree.size; node++)
      if (channel[node]) sums[tree.frames[ownerOf(data.flags, tree, node)]] += channel[node];
    return sums;
  });
  return { self, total: sumOutermost(data, weights, tree.frames) };
}

/**
 * For each caller and each callee of a function, the weight of the stacks that contain that call.
 * @param {ProfileData} data
 * @param {Weights} weights
 * @param {number} frame
 */
export function sumNeighbours(data, weights, frame) {
  const { size, frames, parents, ends } = weights.tree;
  const callers = new Int32Array(size).fill(NO_FRAME);
  const callees = new Int32Array(size).fill(NO_FRAME);
  for (let node = frames.indexOf(frame); node > 0; node = frames.indexOf(frame, node + 1)) {
    callers[node] = frames[parents[node]];
    for (let child = node + 1; child < ends[node]; child = ends[child]) callees[child] = frames[child];
  }
  return { callers: sumOutermost(data, weights, callers), callees: sumOutermost(data, weights, callees) };
}

/**
 * The weight of the stacks that contain a matching frame, for each channel.
 * @param {Weights} weights
 * @param {boolean[]} matches for each frame
 */
export function sumMatches({ tree, totals }, matches) {
  const { size, frames, ends } = tree;
  return totals.map((channel) => {
    let sum = 0;
    for (let node = 1; node < size;) {
      const isMatch = matches[frames[node]];
      if (isMatch) sum += channel[node];
      node = isMatch || !channel[node] ? ends[node] : node + 1;
    }
    return sum;
  });
}

/**
 * The functions that have any weight. Commands are not functions.
 * @param {ProfileData} data
 * @param {FrameSums} sums
 */
export function functionsIn(data, sums) {
  return [...data.names.keys()].filter((frame) => sums[WEIGHT][frame] && !(data.flags[frame] & COMMAND));
}
