// The page of `flame` and `diff`. model/view.js computes what to show from the URL, and each part of the page
// draws its share of that after every change.
import { onRedrawNeeded } from "../shared/canvas.js";
import { element } from "../shared/elements.js";
import { startPage } from "../shared/start.js";
import { hideTooltip } from "../shared/tooltip.js";
import { CallTree } from "./call_tree.js";
import { Controls } from "./controls.js";
import { makeFlameChart } from "./flame_chart.js";
import { makeFlameGraph } from "./flame_graph.js";
import { FunctionTables } from "./function_tables.js";
import { unpackProfile } from "./model/data.js";
import { ProfileView } from "./model/view.js";
import { makeComparisonNotes, makeKeyHelp } from "./notes.js";
import { EXTRA_PANELS } from "./panels.js";
import { Tabs } from "./tabs.js";
import { Timeline } from "./timeline.js";
import { TransformBar } from "./transform_bar.js";

/** @import { PackedProfile } from "./model/data.js" */

/**
 * @param {PackedProfile} packed
 * @param {HTMLElement} root
 */
function draw(packed, root) {
  const data = unpackProfile(packed);
  /** @type {{update: () => void}[]} */
  const parts = [];
  const update = () => {
    hideTooltip();
    for (const part of parts) part.update();
  };
  const view = new ProfileView(data, update);
  if (!view.events.length) return root.append(element("p", { id: "total" }, "There are no samples."));

  if (data.comparison) {
    const notes = makeComparisonNotes(view, data.comparison);
    root.append(notes.element);
    parts.push(notes);
  }
  const controls = new Controls(view);
  const transforms = new TransformBar(view);
  const narrowing = element("div", { class: "narrowing" }, transforms.inForce);
  root.append(controls.element);
  if (data.duration) {
    const timeline = new Timeline(view);
    root.append(timeline.element);
    narrowing.prepend(controls.timeOption);
    narrowing.append(timeline.legend);
    parts.push(timeline);
  }
  const panels = [makeFlameGraph(view), new CallTree(view), makeFlameChart(view)];
  panels.push(...EXTRA_PANELS.map((make) => make(view)));
  const tabs = new Tabs(
    view,
    panels.filter((panel) => panel !== null),
  );
  const tables = new FunctionTables(view);
  const tabRow = element("div", { class: "tab-row" }, tabs.list, transforms.actions);
  root.append(narrowing, tabRow, tabs.panel, tables.element, makeKeyHelp());
  parts.push(controls, transforms, tables, tabs);
  onRedrawNeeded(update);
  update();
}

startPage(draw);
