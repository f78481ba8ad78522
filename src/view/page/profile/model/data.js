// Unpacks the data that view/export/export_html.c and its neighbours html_*.c write.
import { StackTree } from "./stack_tree.js";

/** @import { Column } from "../../shared/table.js" */
/** @import { PackedComparison } from "./comparison.js" */

/**
 * @typedef {object} ProfileEvent
 * @property {string} name
 * @property {"samples" | "events" | "ns"} measure what the event's weights count
 * @property {boolean} counts_missed_samples a sample of a timer that fired late counts as several
 * @property {boolean} is_wall if so, a stack whose thread is not running ends in a frame that marks its state
 * @property {boolean} is_clock if so, each sample stands for `interval_ns` of time
 * @property {number} interval_ns the usual time between the samples of a busy thread; 0 if it is not known
 * @property {Column[]} function_columns
 * @property {Column[]} neighbour_columns those of the tables of callers and callees
 */

/**
 * One thread's part in one event. In a comparison it is one side's part instead, and has only `event` and
 * `side`, which is 0 for the earlier side.
 * @typedef {{event: number, pid: number, tid: number, name: string, side: number}} ProfileThread
 */

/**
 * @typedef {object} PackedProfile
 * @property {ProfileEvent[]} events
 * @property {ProfileThread[]} threads
 * @property {{unseen: object[]}} health
 * @property {string[]} names the name of each frame
 * @property {string[]} commands the names of further frames, which stand for commands and not for functions
 * @property {string[]} files
 * @property {string} details two packed numbers for each of `names`: its file and its flags
 * @property {number} node_count which includes the root
 * @property {string} nodes see unpackTree
 * @property {number} bucket_count
 * @property {string} buckets see unpackBuckets
 * @property {string} start_ns when the first slice begins, on the recording's clock
 * @property {number} slice_ns 0 if the input has no times
 * @property {PackedComparison} [comparison]
 * @property {Record<string, string>} [frame_lines] the hottest source line of the hottest frames
 */

/** @typedef {ReturnType<typeof unpackProfile>} ProfileData */

// The flags of a frame. export_html.c has the same values.
export const INLINED = 1 << 0;
export const KERNEL = 1 << 1;
export const UNNAMED = 1 << 2;
export const RUNNABLE = 1 << 3;
export const BLOCKED = 1 << 4;
export const ESTIMATE = 1 << 5;
export const WAIT_WRAPPER = 1 << 6;
export const UNSEEN = 1 << 7;
export const CUT = 1 << 8;
export const MANAGED = 1 << 9;
export const CANCELLATION_HELPER = 1 << 10;
// These are given here.
export const COMMAND = 1 << 11;
export const LIBRARY = 1 << 12;

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const DIGIT_VALUES = Int8Array.from({ length: 128 }, (_, code) => DIGITS.indexOf(String.fromCharCode(code)));

/** Reads the numbers that view/page/packed.h wrote. */
class PackedReader {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
    this.at = 0;
  }

  next() {
    let digit = DIGIT_VALUES[this.text.charCodeAt(this.at++)];
    let number = digit & 31;
    for (let scale = 32; digit & 32; scale *= 32) {
      digit = DIGIT_VALUES[this.text.charCodeAt(this.at++)];
      number += (digit & 31) * scale;
    }
    return number;
  }
}

/**
 * The frames are the functions, then the commands, and then one for each file, into which it can be
 * collapsed.
 * @param {PackedProfile} packed
 */
function unpackFrames(packed) {
  const reader = new PackedReader(packed.details);
  const names = [...packed.names, ...packed.commands, ...packed.files];
  const firstLibrary = names.length - packed.files.length;
  const flags = new Int32Array(names.length).fill(COMMAND, packed.names.length);
  /** For each frame, the frame of its file, or -1. */
  const libraries = new Int32Array(names.length).fill(-1);
  // A file has those of these flags that all its functions have.
  flags.fill(LIBRARY | KERNEL | WAIT_WRAPPER | MANAGED, firstLibrary);
  packed.names.forEach((_, frame) => {
    const library = firstLibrary + reader.next();
    flags[frame] = reader.next();
    flags[library] &= LIBRARY | flags[frame];
    libraries[frame] = library;
  });
  const files = names.map((name, frame) => (frame >= firstLibrary ? name : (names[libraries[frame]] ?? "")));
  return { names, flags, libraries, files };
}

/**
 * The nodes after the root come in depth-first order. Each begins with a number whose lowest bit is set if
 * its parent is not the previous node; then the number of levels up from that to the parent follows. The
 * other bits count from 1 among the callees that the parent's frame has had so far. If they are 0, the frame
 * itself follows, and is a new callee unless the parent is the root or just below it.
 * @param {PackedProfile} packed
 */
function unpackTree(packed) {
  const reader = new PackedReader(packed.nodes);
  const parents = new Int32Array(packed.node_count);
  const frames = new Int32Array(packed.node_count);
  const functionCount = packed.names.length;
  /** @type {number[][]} */
  const callees = packed.names.map(() => []);
  /** A command is listed once for each of its nodes, and the last one stands for them all. */
  const commandFrames = new Map(packed.commands.map((name, i) => [name, functionCount + i]));
  for (let node = 1; node < parents.length; node++) {
    const code = reader.next();
    let parent = node - 1;
    for (let levels = code & 1 && reader.next(); levels > 0; levels--) parent = parents[parent];
    const frame = code > 1 ? callees[frames[parent]][(code >>> 1) - 1] : reader.next();
    if (code <= 1 && parents[parent]) callees[frames[parent]].push(frame);
    parents[node] = parent;
    frames[node] =
      frame < functionCount ? frame : (commandFrames.get(packed.commands[frame - functionCount]) ?? frame);
  }
  return new StackTree(parents, frames);
}

/**
 * The weights by node, thread and time slice, in time order. Each bucket begins with a number that has two
 * flags in its lowest bits. With BEGINS_GROUP, the rest is the node, and the thread and the number of slices
 * since the previous bucket follow. Otherwise the rest is added to the previous node. With HAS_WEIGHT, the
 * weight follows, and otherwise it is the previous one.
 * @param {PackedProfile} packed
 */
function unpackBuckets(packed) {
  const [HAS_WEIGHT, BEGINS_GROUP] = [1, 2];
  const count = packed.bucket_count;
  const reader = new PackedReader(packed.buckets);
  const [nodes, threads] = [new Int32Array(count), new Int32Array(count)];
  const [slices, weights] = [new Float64Array(count), new Float64Array(count)];
  const threadWeights = new Float64Array(packed.threads.length);
  for (let i = 0, node = 0, thread = 0, slice = 0, weight = 0; i < count; i++) {
    const code = reader.next();
    if (code & BEGINS_GROUP) {
      node = 0;
      thread = reader.next();
      slice += reader.next();
    }
    if (code & HAS_WEIGHT) weight = reader.next();
    nodes[i] = node += code >>> 2;
    threads[i] = thread;
    slices[i] = slice;
    threadWeights[thread] += weights[i] = weight;
  }
  return { buckets: { count, nodes, threads, slices, weights }, threadWeights };
}

/** @param {PackedProfile} packed */
export function unpackProfile(packed) {
  const { buckets, threadWeights } = unpackBuckets(packed);
  const lastSlice = buckets.slices.at(-1) ?? 0;
  return {
    ...packed,
    ...unpackFrames(packed),
    tree: unpackTree(packed),
    buckets,
    threadWeights,
    /** The time that the slices cover; 0 if there is no timeline. */
    duration: lastSlice ? (lastSlice + 1) * packed.slice_ns : 0,
  };
}
