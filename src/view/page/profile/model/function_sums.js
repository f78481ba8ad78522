// Adds up the weights by function: for the table, for the callers and callees, and for a search.
import {
  BLOCKED,
  CANCELLATION_HELPER,
  COMMAND,
  CUT,
  INLINED,
  KERNEL,
  RUNNABLE,
  UNNAMED,
  WAIT_WRAPPER,
} from "./data.js";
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
  let informative = 0;
  for (let node = parents[leaf]; node && !(flags[frames[node]] & (COMMAND | CUT)); node = parents[node]) {
    if (!(flags[frames[node]] & WAIT_WRAPPER)) return node;
    if (!inUserSpace && !(flags[frames[node]] & KERNEL)) inUserSpace = node;
    if (!informative && !(flags[frames[node]] & (KERNEL | UNNAMED | CANCELLATION_HELPER))) informative = node;
  }
  return informative || inUserSpace || leaf;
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

/** Adds up the totals of nodes by frame. A stack counts once for a frame, however often it recurses. */
class OutermostSums {
  /**
   * @param {ProfileData} data
   * @param {Weights} weights
   */
  constructor({ names }, { tree, totals }) {
    this.ends = tree.ends;
    this.totals = totals;
    /** @type {FrameSums} */
    this.sums = totals.map(() => new Float64Array(names.length));
    this.countedUpTo = new Int32Array(names.length);
  }

  /**
   * @param {number} node which comes after those that were added before
   * @param {number} frame for which it counts
   */
  add(node, frame) {
    if (node < this.countedUpTo[frame]) return;
    this.countedUpTo[frame] = this.ends[node];
    for (let channel = 0; channel < this.sums.length; channel++)
      this.sums[channel][frame] += this.totals[channel][node];
  }
}

/**
 * @param {ProfileData} data
 * @param {Weights} weights
 * @returns {{self: FrameSums, total: FrameSums}}
 */
export function sumFunctions(data, weights) {
  const { tree } = weights;
  const { size, frames, ends } = tree;
  const [own, present] = [weights.self[WEIGHT], weights.totals[WEIGHT]];
  const self = weights.self.map(() => new Float64Array(data.names.length));
  const total = new OutermostSums(data, weights);
  for (let node = 1; node < size; node = present[node] ? node + 1 : ends[node]) {
    total.add(node, frames[node]);
    if (!own[node]) continue;
    const owner = frames[ownerOf(data.flags, tree, node)];
    for (let channel = 0; channel < self.length; channel++)
      self[channel][owner] += weights.self[channel][node];
  }
  return { self, total: total.sums };
}

/**
 * For each caller and each callee of a function, the weight of the stacks that contain that call.
 * @param {ProfileData} data
 * @param {Weights} weights
 * @param {number} frame
 */
export function sumNeighbours(data, weights, frame) {
  const { size, frames, parents, ends } = weights.tree;
  const present = weights.totals[WEIGHT];
  const [callers, callees] = [new OutermostSums(data, weights), new OutermostSums(data, weights)];
  for (let node = 1; node < size; node = present[node] ? node + 1 : ends[node]) {
    const caller = frames[parents[node]];
    if (frames[node] === frame && caller !== NO_FRAME) callers.add(node, caller);
    if (caller === frame) callees.add(node, frames[node]);
  }
  return { callers: callers.sums, callees: callees.sums };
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
  const frames = [];
  for (let frame = 0; frame < data.names.length; frame++)
    if (sums[WEIGHT][frame] && !(data.flags[frame] & COMMAND)) frames.push(frame);
  return frames;
}
