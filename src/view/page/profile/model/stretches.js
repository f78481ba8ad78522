// Puts one thread's stacks in time order, and merges neighbouring ones into the calls of a flame chart.
import { BLOCKED, RUNNABLE, UNSEEN } from "./data.js";
import { firstAtLeast } from "./selection.js";
import { WEIGHT, WHILE_BLOCKED, WHILE_RUNNABLE } from "./stack_tree.js";
import { DROPPED } from "./transforms.js";

/** @import { TimeRange } from "../../shared/time_axis.js" */
/** @import { ProfileData } from "./data.js" */
/** @import { Span } from "./rows.js" */
/** @import { StackTree } from "./stack_tree.js" */
/** @import { Transformed } from "./transforms.js" */

/**
 * The times during which each stack is drawn. They do not overlap, and are in order. `flags` is by frame.
 * @typedef {{nodes: number[], starts: number[], ends: number[], flags: Int32Array}} Stretches
 */

/**
 * A run of samples that have the same frames down to `node`. `sums` has its time in the channels of wall
 * time, and `gaps` is the time in it that has no samples.
 * @typedef {TimeRange & {node: number, sums: number[], gaps: number}} Call
 */

/**
 * The delay after a wake-up is spread over the wait before it. Below this share of a slice it is not drawn.
 */
const SHORTEST_DELAY = 0.1;
/** A sample reaches to the next one, unless that comes later than this many times the usual interval. */
const LATE_SAMPLE = 1.5;
/** The samples within this many pixels are drawn as one. */
const COLUMN_PIXELS = 2;
/**
 * A call goes on across a gap of up to this many pixels if both sides are in it. Otherwise a thread that is
 * preempted often has no box that is wide enough for a name.
 */
const BRIDGED_PIXELS = 12;

/**
 * A thread's buckets, by slice. Unseen time is left out, because nothing says when it was used.
 * @param {ProfileData} data
 * @param {number} thread
 */
function slicesOfThread({ buckets, tree, flags, slice_ns }, thread) {
  /** @type {{start: number, weight: number, first: number, end: number}[]} */
  const slices = [];
  const indexes = [];
  for (let i = 0; i < buckets.count; i++) {
    if (buckets.threads[i] !== thread || !buckets.weights[i]) continue;
    const leaf = flags[tree.frames[buckets.nodes[i]]];
    if (leaf & UNSEEN || (leaf & RUNNABLE && buckets.weights[i] < slice_ns * SHORTEST_DELAY)) continue;
    const start = buckets.slices[i] * slice_ns;
    if (slices.at(-1)?.start !== start) slices.push({ start, weight: 0, first: indexes.length, end: 0 });
    slices[slices.length - 1].weight += buckets.weights[i];
    slices[slices.length - 1].end = indexes.push(i);
  }
  return { slices, indexes };
}

/**
 * The stacks of one slice share its time in proportion to their weights. Their order in it is not known.
 * @param {ProfileData} data
 * @param {number} thread
 * @returns {Stretches & {isInOrder: boolean}}
 */
export function stretchesOfThread(data, thread) {
  const { measure, is_clock, interval_ns } = data.events[data.threads[thread].event];
  const { slices, indexes } = slicesOfThread(data, thread);
  const gaps = Float64Array.from(slices, ({ start }, i) => (slices[i + 1]?.start ?? Infinity) - start);
  // Where the weights are not times, a sample is taken to last as long as it usually takes until the next.
  const medianGap = gaps.toSorted()[(gaps.length - 2) >> 1] ?? data.slice_ns;
  const timePerWeight = measure === "ns" ? 1 : Number(is_clock) * interval_ns;
  /** @type {Stretches} */
  const stretches = { nodes: [], starts: [], ends: [], flags: data.flags };
  slices.forEach(({ start, weight, first, end }, i) => {
    const usual = weight * timePerWeight || medianGap;
    const length = gaps[i] <= usual * LATE_SAMPLE ? gaps[i] : usual;
    for (let at = first, time = start; at < end; at++) {
      stretches.nodes.push(data.buckets.nodes[indexes[at]]);
      stretches.starts.push(time);
      stretches.ends.push((time += (length * data.buckets.weights[indexes[at]]) / weight));
    }
  });
  return { ...stretches, isInOrder: indexes.length === slices.length };
}

/** Collects the calls, from left to right. */
class CallRows {
  /**
   * @param {StackTree} tree
   * @param {number} mostRows
   */
  constructor(tree, mostRows) {
    this.tree = tree;
    this.mostRows = mostRows;
    /** @type {Call[][]} */
    this.rows = [];
    /**
     * The calls that the next stack may continue, outermost first.
     * @type {Call[]}
     */
    this.open = [];
  }

  /**
   * Ends the calls that do not contain both nodes, and so all between them.
   * @param {number} lowest
   * @param {number} highest
   */
  keepCallersOf(lowest, highest) {
    for (let call; (call = this.open.at(-1)); this.open.pop())
      if (call.node <= lowest && highest < this.tree.ends[call.node]) break;
  }

  /**
   * @param {number} leaf which the open calls contain
   * @param {TimeRange & {gaps: number}} time
   * @param {number} flags of the leaf's frame
   */
  addStack(leaf, { from, to, gaps }, flags) {
    const { open, rows } = this;
    const path = [];
    for (let node = leaf; node !== open.at(-1)?.node; node = this.tree.parents[node]) {
      path.push(node);
      if (!node) break;
    }
    while (path.length && open.length < this.mostRows) {
      const call = { node: path.pop() ?? 0, from, to, sums: [0, 0, 0], gaps: 0 };
      (rows[open.length] ??= []).push(call);
      open.push(call);
    }
    for (const call of open) {
      call.gaps += Math.max(from - call.to, 0) + gaps;
      call.to = to;
      call.sums[WEIGHT] += to - from;
      if (flags & (RUNNABLE | BLOCKED))
        call.sums[flags & BLOCKED ? WHILE_BLOCKED : WHILE_RUNNABLE] += to - from;
    }
  }
}

/**
 * Where several stacks fall into one column, the longest is drawn. Only the calls that they all share go on
 * into the neighbouring columns, so a call is never drawn across samples that were not in it.
 * @param {Stretches} stretches
 * @param {Transformed} transformed
 * @param {TimeRange} range
 * @param {{width: number, mostRows: number}} room
 * @returns {Span<Call>[][]}
 */
export function layOutStretches({ nodes, starts, ends, flags }, { tree, moved }, range, { width, mostRows }) {
  const scale = width / (range.to - range.from);
  const calls = new CallRows(tree, mostRows);
  let previousEnd = -Infinity;
  for (let i = firstAtLeast(ends, range.from + 1); starts[i] < range.to;) {
    const first = i;
    let [lowest, highest, longest, length] = [Infinity, DROPPED, DROPPED, 0];
    let gaps = 0;
    do {
      if (i > first) gaps += starts[i] - ends[i - 1];
      const node = moved ? moved[nodes[i]] : nodes[i];
      lowest = Math.min(lowest, node);
      highest = Math.max(highest, node);
      if (ends[i] - starts[i] > length) [longest, length] = [node, ends[i] - starts[i]];
    } while ((ends[++i] - starts[first]) * scale <= COLUMN_PIXELS);
    calls.keepCallersOf((starts[first] - previousEnd) * scale > BRIDGED_PIXELS ? DROPPED : lowest, highest);
    if (longest !== DROPPED)
      calls.addStack(longest, { from: starts[first], to: ends[i - 1], gaps }, flags[tree.frames[longest]]);
    calls.keepCallersOf(lowest, highest);
    previousEnd = ends[i - 1];
  }
  return calls.rows.map((row) =>
    row.map((item) => {
      const left = Math.max((item.from - range.from) * scale, 0);
      const right = Math.min((item.to - range.from) * scale, width);
      return { left, width: Math.max(right - left, 1), frame: tree.frames[item.node], item };
    }),
  );
}
