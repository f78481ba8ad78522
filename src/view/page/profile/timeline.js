// The timeline: an axis, and a track for each thread or process. It chooses the threads and the range of
// time.
import { isDarkTheme, prepareCanvas, themeColour } from "../shared/canvas.js";
import { button, element, moveFocusWithArrows, runKeyAction } from "../shared/elements.js";
import { formatCount, formatPercent } from "../shared/format.js";
import { ChangeDetector, memoised } from "../shared/memo.js";
import { AXIS_HEIGHT, CLICK_PIXELS, paintTimeAxis, viewportKeys } from "../shared/time_axis.js";
import { NO_FRAME } from "./model/stack_tree.js";
import {
  chooseTracks,
  STATES,
  statesOfNodes,
  sumColumns,
  timelineViewport,
  timeResolution,
  TRACK_KINDS,
} from "./tracks.js";

/** @import { TimeRange } from "../shared/time_axis.js" */
/** @import { ProfileView } from "./model/view.js" */
/** @import { Track } from "./tracks.js" */

const TRACK_HEIGHT = 19;
/** Of the strip along the foot of a track that marks a function. */
const MARK_HEIGHT = 5;
const MARKS_DELAY_MS = 150;
const NARROWEST_COLUMN = 2;
/** One sample must be visible, however busy other tracks are. */
const LOWEST_COLUMN = 2;
/** As a quantile. Estimated waits make a few columns much heavier than their time. */
const USUAL_COLUMN = 0.75;
/** "Show more" multiplies this. */
const FIRST_TRACKS = 16;

/**
 * The left edge and the width of a column, in whole pixels.
 * @param {CanvasRenderingContext2D} context
 * @param {number} column
 * @param {number} columns
 */
function columnEdges(context, column, columns) {
  const step = context.canvas.width / devicePixelRatio / columns;
  const left = Math.round(column * step);
  return [left, Math.round((column + 1) * step) - left];
}

/**
 * Paints the columns of each state on top of each other.
 * @param {HTMLCanvasElement} canvas
 * @param {Float64Array[]} layers
 * @param {Float64Array} weights of the columns
 * @param {number} fullWeight a column with at least this weight is as high as the track
 */
function paintStateColumns(canvas, layers, weights, fullWeight) {
  const context = prepareCanvas(canvas, TRACK_HEIGHT);
  const below = new Float64Array(weights.length);
  layers.forEach((layer, i) => {
    context.fillStyle = themeColour(`state-${STATES[i]}`);
    layer.forEach((weight, column) => {
      if (!weight) return;
      const whole = Math.max(TRACK_HEIGHT * Math.min(weights[column] / fullWeight, 1), LOWEST_COLUMN);
      const height = (whole * weight) / weights[column];
      const [left, width] = columnEdges(context, column, layer.length);
      context.fillRect(left, TRACK_HEIGHT - (below[column] += height), width, height);
    });
  });
}

/**
 * The weight that fills each track. Those below the first have one scale, so that they can be compared. In
 * wall time, every living thread has the same weight, so each track is filled by its own usual column.
 * @param {Float64Array[]} tracks the weights of each one's columns
 * @param {boolean} isWall
 */
function fullWeightsOf(tracks, isWall) {
  if (isWall) {
    const sorted = tracks.map((weights) => weights.filter(Boolean).sort());
    return sorted.map((weights) => weights[Math.floor(weights.length * USUAL_COLUMN)]);
  }
  const [first, ...others] = tracks.map((weights) => Math.max(...weights));
  const common = Math.max(...others);
  return [first, ...others.map(() => common)];
}

/**
 * Paints a strip that is the stronger, the more of a column's weight is marked.
 * @param {HTMLCanvasElement} canvas
 * @param {Float64Array} marked
 * @param {Float64Array} all
 */
function paintMarkStrip(canvas, marked, all) {
  const context = prepareCanvas(canvas, MARK_HEIGHT);
  context.fillStyle = themeColour("state-marked");
  marked.forEach((weight, column) => {
    if (!weight) return;
    const [left, width] = columnEdges(context, column, marked.length);
    context.globalAlpha = 0.2 + (0.8 * weight) / all[column];
    context.fillRect(left, 0, width, MARK_HEIGHT);
  });
}

/** @param {string} name one of the style sheet's states */
function makeSwatch(name) {
  return element("span", { class: "swatch", style: `--swatch:var(--state-${name})` }, name);
}

/** @param {Float64Array[]} layers */
function addLayers(layers) {
  return layers[0].map((_, column) => layers.reduce((sum, layer) => sum + layer[column], 0));
}

export class Timeline {
  /** @param {ProfileView} view */
  constructor(view) {
    this.view = view;
    this.mostTracks = FIRST_TRACKS;
    /**
     * @type {(Track & {button: HTMLButtonElement, states: HTMLCanvasElement, marks: HTMLCanvasElement})[]}
     */
    this.shown = [];
    /**
     * For each shown track, the weight of each column.
     * @type {Float64Array[]}
     */
    this.columnWeights = [];
    this.marksTimer = 0;
    this.chooseTracks = memoised(chooseTracks);
    this.statesOfNodes = memoised(statesOfNodes);
    this.changes = { list: new ChangeDetector(), states: new ChangeDetector(), marks: new ChangeDetector() };

    const kinds = Object.keys(TRACK_KINDS).map((kind) => new Option(`By ${kind}`, kind));
    this.kind = element("select", { id: "tracks", "aria-label": "What a track stands for" }, ...kinds);
    this.kind.onchange = () => view.state.change({ tracks: this.kind.value });
    this.axis = element("canvas", {
      id: "axis",
      tabindex: "0",
      role: "img",
      "aria-label": "Range of time: up narrows it, down widens it, left and right move it, and 0 resets it",
    });
    this.list = element("div");
    this.shades = [element("div", { class: "shade" }), element("div", { class: "shade" })];
    const content = element(
      "div",
      { class: "tracks" },
      element("div", { class: "track axis" }, this.kind, this.axis),
    );
    content.append(this.list, element("div", { class: "shades" }, ...this.shades));
    this.markLegend = makeSwatch("marked");
    this.legend = element("span", { id: "legend", class: "faint" });
    this.element = element("div", { id: "timeline" }, content);
    content.onpointerdown = (event) => this.dragRange(event, content);
    const keys = viewportKeys(timelineViewport(view));
    this.axis.onkeydown = (event) =>
      runKeyAction(event, {
        ...keys,
        ArrowUp: keys.w,
        ArrowDown: keys.s,
        ArrowLeft: keys.a,
        ArrowRight: keys.d,
      });
    moveFocusWithArrows(this.list, "button");
  }

  /**
   * A drag chooses a range. A click outside the chosen range ends it.
   * @param {PointerEvent} down
   * @param {HTMLElement} area
   */
  dragRange(down, area) {
    if (down.button !== 0 || !(down.target instanceof HTMLCanvasElement)) return;
    const { view } = this;
    const { left, width } = this.axis.getBoundingClientRect();
    /** @param {PointerEvent} event */
    const timeAt = ({ clientX }) => Math.min(Math.max((clientX - left) / width, 0), 1) * view.data.duration;
    /** @param {PointerEvent} event */
    const rangeTo = (event) => ({
      from: Math.min(timeAt(down), timeAt(event)),
      to: Math.max(timeAt(down), timeAt(event)),
    });
    area.setPointerCapture(down.pointerId);
    area.onpointermove = (event) => this.shade(rangeTo(event));
    area.onpointerup = (event) => {
      const isInside = view.range && timeAt(event) >= view.range.from && timeAt(event) < view.range.to;
      if (Math.abs(event.clientX - down.clientX) >= CLICK_PIXELS) view.chooseRange(rangeTo(event));
      else if (!isInside) view.state.change({ time: "" });
    };
    area.onlostpointercapture = () => {
      area.onpointermove = area.onpointerup = null;
      this.shade(view.range);
    };
  }

  /** @param {TimeRange | null} range which stays clear */
  shade(range) {
    const { duration } = this.view.data;
    this.shades.forEach((shade) => (shade.hidden = !range));
    this.shades[0].style.width = `${(100 * (range?.from ?? 0)) / duration}%`;
    this.shades[1].style.width = `${100 - (100 * (range?.to ?? duration)) / duration}%`;
  }

  /**
   * @param {Track} track
   * @param {boolean} toggles whether it joins or leaves the chosen threads, instead of replacing them
   */
  chooseTrack(track, toggles) {
    const { data, threads, hasAllThreads, state } = this.view;
    const chosen = new Set(toggles && !hasAllThreads ? [...threads.keys()].filter((i) => threads[i]) : []);
    const wasChosen = track.threads.every((thread) => chosen.has(thread));
    for (const thread of track.threads) chosen[wasChosen ? "delete" : "add"](thread);
    const tids =
      chosen.size === this.shown[0].threads.length ? [] : [...chosen].map((i) => data.threads[i].tid);
    state.change({ threads: tids.join(",") });
  }

  /** @param {Track[]} tracks */
  listTracks(tracks) {
    const all = {
      label: "All threads",
      threads: tracks.flatMap(({ threads }) => threads),
      weight: tracks.reduce((sum, { weight }) => sum + weight, 0),
    };
    this.shown = (tracks.length > 1 ? [all, ...tracks.slice(0, this.mostTracks)] : tracks).map((track, i) => {
      const made = element(
        "button",
        { title: `${track.label}. Ctrl or Shift adds it to the chosen threads.`, tabindex: i ? "-1" : "0" },
        element("span", { class: "name" }, track.label),
        element("span", { class: "faint" }, formatPercent(track.weight, all.weight)),
      );
      made.onclick = (event) => this.chooseTrack(track, event.ctrlKey || event.metaKey || event.shiftKey);
      return {
        ...track,
        button: made,
        states: element("canvas"),
        marks: element("canvas", { class: "marks" }),
      };
    });
    const rows = this.shown.map((each) =>
      element("div", { class: "track" }, each.button, each.states, each.marks),
    );
    const showMore = () => {
      const next = this.shown.length;
      this.mostTracks *= 4;
      this.update();
      this.shown[next].button.focus();
    };
    if (tracks.length > this.mostTracks) {
      const label = `Show more (${formatCount(tracks.length - this.mostTracks)} left)`;
      rows.push(element("div", { class: "track" }, button(label, showMore, { tabindex: "-1" })));
    }
    this.list.replaceChildren(...rows);
  }

  /** @param {number} columns */
  paintStates(columns) {
    const { view } = this;
    const layers = { ofNodes: this.statesOfNodes(view.data, view.event), count: STATES.length };
    const sums = sumColumns(view, this.shown, layers, columns);
    // The tracks below the first have one scale, so that they can be compared.
    this.columnWeights = sums.map(addLayers);
    const fullWeights = fullWeightsOf(this.columnWeights, view.data.events[view.event].is_wall);
    this.shown.forEach(({ states }, i) =>
      paintStateColumns(states, sums[i], this.columnWeights[i], fullWeights[i]),
    );
    const present = STATES.filter((_, layer) => sums[0][layer].some(Boolean));
    this.legend.replaceChildren(this.markLegend, ...present.map(makeSwatch));
    paintTimeAxis(prepareCanvas(this.axis, AXIS_HEIGHT), { from: 0, to: view.data.duration });
  }

  /**
   * Marks when the stacks contained what is searched for, or else the chosen function.
   * @param {number} columns
   */
  paintMarks(columns) {
    const { data, matches, searchText, chosenFrame } = this.view;
    const hasMarks = searchText !== "" || chosenFrame !== NO_FRAME;
    for (const { marks } of this.shown) marks.hidden = !hasMarks;
    if (!hasMarks) return;
    const ofNodes = data.tree.below(searchText ? matches : matches.with(chosenFrame, true));
    const sums = sumColumns(this.view, this.shown, { ofNodes, count: 1 }, columns);
    this.shown.forEach(({ marks }, i) => paintMarkStrip(marks, sums[i][0], this.columnWeights[i]));
  }

  update() {
    const { view, changes } = this;
    const { kind, tracks } = this.chooseTracks(view.data, view.event, view.values.tracks);
    this.kind.value = kind;
    if (changes.list.hasChanged(tracks, this.mostTracks)) this.listTracks(tracks);
    const most = Math.min(
      this.axis.clientWidth / NARROWEST_COLUMN,
      view.data.duration / timeResolution(view),
    );
    const columns = Math.max(Math.floor(most), 1);
    const looks = [this.shown, innerWidth, isDarkTheme()];
    if (changes.states.hasChanged(...looks)) this.paintStates(columns);
    if (changes.marks.hasChanged(...looks, view.searchText || view.chosenFrame)) {
      // The marks take a pass over all the samples, for which the graph should not wait.
      clearTimeout(this.marksTimer);
      this.marksTimer = setTimeout(() => this.paintMarks(columns), MARKS_DELAY_MS);
    }
    const { threads, hasAllThreads } = view;
    this.shown.forEach((track, i) => {
      const isChosen = hasAllThreads ? i === 0 : track.threads.every((thread) => threads[thread]);
      track.button.setAttribute("aria-pressed", String(isChosen));
    });
    this.shade(view.range);
    this.markLegend.hidden = !view.searchText && view.chosenFrame === NO_FRAME;
    this.markLegend.textContent = view.searchText ? "matches" : "chosen function";
  }
}
