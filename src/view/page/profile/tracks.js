// Groups the threads into the timeline's tracks, and divides each track's weight into columns.
import { formatCountOf } from "../shared/format.js";
import { BLOCKED, KERNEL, RUNNABLE, UNSEEN } from "./model/data.js";

/** @import { Viewport } from "../shared/time_axis.js" */
/** @import { ProfileData, ProfileThread } from "./model/data.js" */
/** @import { ProfileView } from "./model/view.js" */

/**
 * @typedef {object} Track
 * @property {string} label
 * @property {number[]} threads indexes into the data's threads
 * @property {number} weight
 */

/** What a stack's innermost frame says of its thread, from the bottom of a column to its top. */
export const STATES = /** @type {const} */ (["running", "kernel", "runnable", "blocked", "unseen"]);

/** Zooming stops at this many samples or slices. */
const FEWEST_IN_RANGE = 4;
/** Without a choice, the tracks are of the finest kind of which there are at most this many. */
const MOST_DEFAULT_TRACKS = 32;

/** @param {ProfileThread} thread */
export function threadLabel({ name, tid }) {
  return tid > 0 ? `${name} ${tid}` : name;
}

/** @param {ProfileThread} thread */
function lastName({ name }) {
  return name.split(" → ").at(-1) ?? name;
}

/**
 * @typedef {object} TrackKind
 * @property {(thread: ProfileThread) => unknown} keyOf the threads of a track have the same key
 * @property {(threads: ProfileThread[]) => string} labelOf
 */

/** @type {Record<string, TrackKind>} */
export const TRACK_KINDS = {
  thread: { keyOf: (thread) => thread, labelOf: ([thread]) => threadLabel(thread) },
  process: {
    keyOf: ({ pid }) => pid,
    labelOf(threads) {
      const main = threads.find(({ pid, tid }) => pid === tid) ?? threads[0];
      return threadLabel({ ...main, tid: main.pid });
    },
  },
  name: {
    keyOf: lastName,
    labelOf: (threads) => `${lastName(threads[0])}, ${formatCountOf(threads.length, "thread")}`,
  },
};

/**
 * @param {ProfileData} data
 * @param {number} event
 * @param {string} kind one of TRACK_KINDS
 * @returns {Track[]} the busiest first
 */
export function tracksOfKind(data, event, kind) {
  const { keyOf, labelOf } = TRACK_KINDS[kind];
  /** @type {Map<unknown, number[]>} */
  const groups = new Map();
  data.threads.forEach((thread, i) => {
    if (thread.event !== event) return;
    if (!groups.has(keyOf(thread))) groups.set(keyOf(thread), []);
    groups.get(keyOf(thread))?.push(i);
  });
  const tracks = [...groups.values()].map((threads) => ({
    label: labelOf(threads.map((thread) => data.threads[thread])),
    threads,
    weight: threads.reduce((sum, thread) => sum + data.threadWeights[thread], 0),
  }));
  return tracks.sort((a, b) => b.weight - a.weight);
}

/**
 * @param {ProfileData} data
 * @param {number} event
 * @param {string} wanted a kind, or any other text for the default
 */
export function chooseTracks(data, event, wanted) {
  if (Object.hasOwn(TRACK_KINDS, wanted)) return { kind: wanted, tracks: tracksOfKind(data, event, wanted) };
  const choices = Object.keys(TRACK_KINDS).map((kind) => ({ kind, tracks: tracksOfKind(data, event, kind) }));
  const few = choices.find(
    ({ tracks }, i) => tracks.length <= MOST_DEFAULT_TRACKS && (!i || tracks.length > 1),
  );
  return few ?? choices[0];
}

/**
 * The shortest time that the timeline can tell apart.
 * @param {ProfileView} view
 */
export function timeResolution({ data, event }) {
  return Math.max(data.slice_ns, data.events[event].interval_ns);
}

/**
 * Lets the keys and the pointer zoom and pan the chosen range.
 * @param {ProfileView} view
 * @returns {Viewport}
 */
export function timelineViewport(view) {
  const whole = { from: 0, to: view.data.duration };
  return {
    whole: () => whole,
    shown: () => view.range ?? whole,
    show: (range) => view.chooseRange(range, "panning"),
    shortest: Math.min(FEWEST_IN_RANGE * timeResolution(view), whole.to),
  };
}

/**
 * For each node, the state of the stacks that end in it, as its index in STATES plus one.
 * @param {ProfileData} data
 * @param {number} event
 */
export function statesOfNodes({ flags, tree, events }, event) {
  const states = flags.map((each) => {
    if (each & UNSEEN) return STATES.indexOf("unseen");
    if (each & (RUNNABLE | BLOCKED)) return STATES.indexOf(each & BLOCKED ? "blocked" : "runnable");
    return STATES.indexOf(each & KERNEL && !events[event].is_wall ? "kernel" : "running");
  });
  const ofNodes = new Uint8Array(tree.size);
  for (let node = 1; node < tree.size; node++) ofNodes[node] = states[tree.frames[node]] + 1;
  return ofNodes;
}

/**
 * Adds up the weights by track, layer and column. A sample that lies across two columns is divided between
 * them, since otherwise a steady thread would be drawn with stripes.
 * @param {ProfileView} view
 * @param {Track[]} tracks the first has all threads, and no thread is in two of the others
 * @param {{ofNodes: Uint8Array, count: number}} layers for each node, its layer from 1, or 0 to leave it out
 * @param {number} columns each at least as long as the time resolution
 * @returns {Float64Array[][]}
 */
export function sumColumns(view, tracks, layers, columns) {
  const { buckets, threads, duration, slice_ns } = view.data;
  // The threads that have no track of their own are added up in the first, and the other tracks join them.
  const trackOf = new Int32Array(threads.length).fill(-1);
  tracks.forEach((track, i) => track.threads.forEach((thread) => (trackOf[thread] = i)));
  const stride = columns + 1;
  const sums = new Float64Array(tracks.length * layers.count * stride);
  const [perSlice, length] = [slice_ns, timeResolution(view)].map((time) => (time / duration) * columns);
  for (let i = 0; i < buckets.count; i++) {
    const layer = layers.ofNodes[buckets.nodes[i]] - 1;
    if (layer < 0) continue;
    const track = trackOf[buckets.threads[i]];
    if (track < 0) continue;
    const start = buckets.slices[i] * perSlice;
    const column = Math.floor(start);
    const at = (track * layers.count + layer) * stride + column;
    const inFirst = buckets.weights[i] * Math.min((column + 1 - start) / length, 1);
    sums[at] += inFirst;
    sums[at + 1] += buckets.weights[i] - inFirst;
  }
  const trackSize = layers.count * stride;
  for (let at = trackSize; at < sums.length; at++) sums[at % trackSize] += sums[at];
  return tracks.map((_, track) =>
    Array.from({ length: layers.count }, (_, layer) =>
      sums.subarray(track * trackSize + layer * stride).subarray(0, columns),
    ),
  );
}
