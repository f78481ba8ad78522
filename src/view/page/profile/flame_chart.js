// The tab "Flame chart": one thread's stacks in time order. It shows the chosen range, and zooming or panning
// it chooses another.
import { element } from "../shared/elements.js";
import { formatDuration } from "../shared/format.js";
import { ChangeDetector, memoised } from "../shared/memo.js";
import { prepareCanvas } from "../shared/canvas.js";
import {
  AXIS_HEIGHT,
  formatSeconds,
  listenForPanAndZoom,
  paintTimeAxis,
  viewportKeys,
} from "../shared/time_axis.js";
import { BoxPlot } from "./box_plot.js";
import { boxColour } from "./colours.js";
import { layOutStretches, stretchesOfThread } from "./model/stretches.js";
import { threadLabel, timelineViewport } from "./tracks.js";
import { frameFacts, frameName } from "./wording.js";

/** @import { Call } from "./model/stretches.js" */
/** @import { ProfileView } from "./model/view.js" */
/** @import { Panel } from "./panels.js" */

/**
 * @param {ProfileView} view
 * @param {boolean[]} isChosen
 */
function busiestThread({ data }, isChosen) {
  const chosen = [...data.threads.keys()].filter((thread) => isChosen[thread]);
  return chosen.sort((a, b) => data.threadWeights[b] - data.threadWeights[a]).at(0);
}

/**
 * @param {ProfileView} view
 * @param {number} thread
 * @param {boolean} isInOrder
 */
function describeChart({ data, threads }, thread, isInOrder) {
  let text = `Thread ${threadLabel(data.threads[thread])}.`;
  if (threads.filter(Boolean).length > 1) text += " Choose a track to see another.";
  if (!isInOrder) text += ` The order within each ${formatDuration(data.slice_ns)} is not known.`;
  return text;
}

/**
 * @param {ProfileView} view
 * @returns {Panel | null}
 */
export function makeFlameChart(view) {
  const { data } = view;
  if (!data.duration) return null;
  const viewport = timelineViewport(view);
  const [threadOf, stretchesOf] = [memoised(busiestThread), memoised(stretchesOfThread)];
  const note = element("div", { id: "chart-note", class: "faint" });
  const axis = element("canvas", { class: "chart-axis" });
  /** @param {Call} call */
  const times = ({ from, to }) =>
    `${formatSeconds(from, data.slice_ns)} s to ${formatSeconds(to, data.slice_ns)} s`;
  /** @type {BoxPlot<Call>} */
  const plot = new BoxPlot(view, "chart", "Flame chart: the arrows move, Enter zooms, and A and D pan", {
    layOut(width, mostRows) {
      const thread = threadOf(view, view.threads);
      if (thread === undefined) return [];
      const stretches = stretchesOf(data, thread);
      note.textContent = describeChart(view, thread, stretches.isInOrder);
      return layOutStretches(stretches, view.transformed, viewport.shown(), { width, mostRows });
    },
    canFold: () => true,
    zoomedRow: () => 0,
    colourOf: ({ frame, item }) => boxColour(view, { frame, sums: item.sums }),
    factsOf: ({ frame, item }) => [
      ["In sight", `about ${formatDuration(item.to - item.from)}, from ${times(item)}`],
      ["Sampled", item.gaps >= 1 ? `about ${formatDuration(item.to - item.from - item.gaps)} of that` : ""],
      ...frameFacts(data, frame),
    ],
    summaryOf: ({ frame, item }) =>
      `About ${formatDuration(item.to - item.from)}, from ${times(item)}  ${frameName(data, frame)}`,
    zoomTo({ item }) {
      view.chooseRange(item);
      plot.cursor.x = plot.content.clientWidth / 2;
    },
    keys: viewportKeys(viewport),
  });
  listenForPanAndZoom(plot.content, viewport, (event) => plot.activate(plot.pointOf(event)));
  plot.scroller.before(axis);
  plot.status.textContent = "Click a call to zoom to it, or use W and S, or Ctrl and the wheel. Drag to pan.";
  const layout = new ChangeDetector();
  return {
    id: "chart",
    title: "Flame chart",
    element: element("div", {}, note, plot.element),
    update() {
      const { threads, range, transformed, values } = view;
      if (layout.hasChanged(threads, range, transformed, values.unfolded, innerWidth, innerHeight))
        plot.layOut();
      paintTimeAxis(prepareCanvas(axis, AXIS_HEIGHT), viewport.shown(), { width: plot.content.clientWidth });
      plot.paint();
    },
  };
}
