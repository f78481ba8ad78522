// What the page shows. It follows from the data and from the values in the URL alone, and each part of it is
// computed again only when something that it depends on has changed.
import { memoised } from "../../shared/memo.js";
import { matchNames } from "../../shared/search.js";
import { UrlState } from "../../shared/url_state.js";
import { CalleeBoxes, CallerBoxes, pathTo } from "./boxes.js";
import { Comparison } from "./comparison.js";
import { COMMAND } from "./data.js";
import { FrameKeys } from "./frame_keys.js";
import { rangeFromText, rangeToText, weighSelection } from "./selection.js";
import { NO_FRAME } from "./stack_tree.js";
import { applyTransform, DROPPED, isTransformKind } from "./transforms.js";

/** @import { TimeRange } from "../../shared/time_axis.js" */
/** @import { Box } from "./boxes.js" */
/** @import { ProfileData } from "./data.js" */
/** @import { Weights } from "./stack_tree.js" */
/** @import { Transform, Transformed } from "./transforms.js" */

/** The values in the URL. Lists are separated by commas, frames are their keys, and a flag is "1". */
const VIEW_DEFAULTS = {
  tab: "",
  /** The index of the event. */
  event: "",
  /** As for --tid. */
  threads: "",
  /** As for --time. */
  time: "",
  /** What a track of the timeline stands for. */
  tracks: "",
  /** Each is KIND:FRAME. */
  transforms: "",
  inverted: "",
  unfolded: "",
  /** The frames from the root to the box that fills the width. */
  zoom: "",
  search: "",
  function: "",
  /** In a comparison, the table's costs include the callees. */
  children: "",
};

/**
 * @param {ProfileData} data
 * @param {number} event
 * @param {string} list of tids; all threads are chosen if none of them is known
 */
function threadsOf(data, event, list) {
  const tids = new Set(list ? list.split(",").map(Number) : []);
  const isAny = data.threads.some(({ tid }) => tids.has(tid));
  return data.threads.map((thread) => thread.event === event && (!isAny || tids.has(thread.tid)));
}

/**
 * @param {FrameKeys} keys
 * @param {string} list
 * @returns {Transform[]}
 */
function transformsOf(keys, list) {
  return list.split(",").flatMap((item) => {
    const [kind, key] = item.split(":");
    const frame = keys.frameOf(key);
    return isTransformKind(kind) && frame !== NO_FRAME ? [{ kind, frame }] : [];
  });
}

/**
 * @param {ProfileData} data
 * @param {Transform[]} transforms
 */
function transformTree(data, transforms) {
  /** @type {Transformed} */
  const untouched = { tree: data.tree, moved: null };
  return transforms.reduce((earlier, transform) => applyTransform(data, earlier, transform), untouched);
}

/**
 * @param {Weights} selection
 * @param {Transformed} transformed
 */
function transformWeights(selection, { tree, moved }) {
  if (!moved) return selection;
  return selection.derive((from, to) => {
    for (let node = 0; node < from.length; node++)
      if (from[node] && moved[node] !== DROPPED) to[moved[node]] += from[node];
  }, tree);
}

/**
 * Follows a path as far as it exists among the chosen samples.
 * @param {CalleeBoxes | CallerBoxes} boxes
 * @param {FrameKeys} keys
 * @param {string} path
 */
function boxAtPath(boxes, keys, path) {
  let box = boxes.root;
  for (const frame of path ? path.split(",").map((key) => keys.frameOf(key)) : []) {
    const child = boxes.childrenOf(box).find((each) => each.frame === frame);
    if (!child) break;
    box = child;
  }
  return box;
}

/**
 * @param {ProfileData} data
 * @param {string} text
 */
function matchFunctions(data, text) {
  return matchNames(text, data.names).map((isMatch, frame) => isMatch && !(data.flags[frame] & COMMAND));
}

export class ProfileView {
  /**
   * @param {ProfileData} data
   * @param {() => void} onChange
   */
  constructor(data, onChange) {
    this.data = data;
    this.keys = new FrameKeys(data);
    this.state = new UrlState(VIEW_DEFAULTS, onChange);
    const usedEvents = data.threads.flatMap(({ event }, i) => (data.threadWeights[i] ? [event] : []));
    /** The indexes of the events that have samples. */
    this.events = [...new Set(usedEvents)].sort((a, b) => a - b);
    this.steps = {
      threadsOf: memoised(threadsOf),
      rangeFromText: memoised(rangeFromText),
      weighSelection: memoised(weighSelection),
      transformsOf: memoised(transformsOf),
      transformTree: memoised(transformTree),
      transformWeights: memoised(transformWeights),
      boxAtPath: memoised(boxAtPath),
      matchFunctions: memoised(matchFunctions),
      makeBoxes: memoised((/** @type {Weights} */ weights, /** @type {boolean} */ isInverted) =>
        isInverted ? new CallerBoxes(weights, data.names) : new CalleeBoxes(weights, data.names),
      ),
      weighZoom: memoised((/** @type {CalleeBoxes | CallerBoxes} */ boxes, /** @type {Box} */ box) =>
        box.parent ? boxes.weightsInside(box) : boxes.weights,
      ),
      compare: memoised((/** @type {Weights} */ whole) =>
        data.comparison ? new Comparison(data, data.comparison, this.event, whole) : null,
      ),
    };
  }

  get values() {
    return this.state.values;
  }

  get event() {
    return this.events.find((event) => String(event) === this.values.event) ?? this.events[0] ?? 0;
  }

  /** For each of the data's threads, whether it is chosen. */
  get threads() {
    return this.steps.threadsOf(this.data, this.event, this.values.threads);
  }

  get hasAllThreads() {
    const { threads, event } = this;
    return this.data.threads.every((thread, i) => threads[i] || thread.event !== event);
  }

  /** The chosen range since the start of the timeline, or null for all of it. */
  get range() {
    return this.steps.rangeFromText(this.data, this.values.time);
  }

  get transforms() {
    return this.steps.transformsOf(this.keys, this.values.transforms);
  }

  get transformed() {
    return this.steps.transformTree(this.data, this.transforms);
  }

  /** The weights of the chosen threads and range, before the transforms. */
  get selection() {
    return this.steps.weighSelection(this.data, this.event, this.threads, this.range);
  }

  /** The same after the transforms. */
  get weights() {
    return this.steps.transformWeights(this.selection, this.transformed);
  }

  get isInverted() {
    return this.values.inverted !== "";
  }

  /** @returns {CalleeBoxes | CallerBoxes} */
  get boxes() {
    return this.steps.makeBoxes(this.weights, this.isInverted);
  }

  /** @returns {Box} */
  get zoomed() {
    return this.steps.boxAtPath(this.boxes, this.keys, this.values.zoom);
  }

  /**
   * The weights of the stacks that pass through the zoomed box.
   * @returns {Weights}
   */
  get zoomedWeights() {
    return this.steps.weighZoom(this.boxes, this.zoomed);
  }

  /** @returns {Comparison | null} */
  get comparison() {
    return this.steps.compare(this.selection);
  }

  get searchText() {
    return this.values.search.trim();
  }

  /** For each frame, whether the search finds it. */
  get matches() {
    return this.steps.matchFunctions(this.data, this.searchText);
  }

  get chosenFrame() {
    return this.functionOf(this.keys.frameOf(this.values.function));
  }

  get isNarrowed() {
    return Boolean(!this.hasAllThreads || this.range || this.transforms.length || this.zoomed.parent);
  }

  /** @param {number} frame which may be a command's */
  functionOf(frame) {
    return this.data.flags[frame] & COMMAND ? NO_FRAME : frame;
  }

  /** @param {number} frame */
  chooseFrame(frame) {
    this.state.change({ function: this.keys.keyOf(this.functionOf(frame)) }, "choosing");
  }

  /** @param {Box} box */
  zoomTo(box) {
    const zoom = pathTo(box).map(({ frame }) => this.keys.keyOf(frame));
    this.state.change({ zoom: zoom.join(","), function: this.keys.keyOf(this.functionOf(box.frame)) });
  }

  /**
   * @param {TimeRange} range
   * @param {string} [gesture]
   */
  chooseRange(range, gesture) {
    this.state.change({ time: rangeToText(this.data, range) }, gesture);
  }

  /**
   * @param {number[]} tids
   * @param {TimeRange} [range] on the recording's clock
   */
  showThreads(tids, range) {
    const start = Number(this.data.start_ns);
    const time = range ? rangeToText(this.data, { from: range.from - start, to: range.to - start }) : "";
    this.state.change({ tab: "", threads: tids.join(","), time, zoom: "" });
  }

  /**
   * The paths of the boxes change with the transforms, so the zoom ends.
   * @param {Transform[]} transforms
   */
  setTransforms(transforms) {
    const items = transforms.map(({ kind, frame }) => `${kind}:${this.keys.keyOf(frame)}`);
    this.state.change({ transforms: [...new Set(items)].join(","), zoom: "" });
  }

  /** Shows all of the event again. */
  reset() {
    const { tab, event, tracks } = this.values;
    this.state.change({ ...VIEW_DEFAULTS, tab, event, tracks });
  }
}
