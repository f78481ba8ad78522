// The tab "Flame graph".
import { ChangeDetector } from "../shared/memo.js";
import { BoxPlot } from "./box_plot.js";
import { boxColour } from "./colours.js";
import { layOutBoxes } from "./model/rows.js";
import { boxFacts, summariseBox } from "./wording.js";

/** @import { Box } from "./model/boxes.js" */
/** @import { ProfileView } from "./model/view.js" */
/** @import { Panel } from "./panels.js" */

/**
 * @param {ProfileView} view
 * @returns {Panel}
 */
export function makeFlameGraph(view) {
  /** @type {BoxPlot<Box>} */
  const plot = new BoxPlot(view, "flame", "Flame graph: the arrows move, Enter zooms, and Escape zooms out", {
    layOut: (width, mostRows) => layOutBoxes(view.boxes, view.zoomed, width, mostRows),
    canFold: () => !view.isInverted,
    zoomedRow: () => view.zoomed.depth,
    colourOf: ({ item }) => boxColour(view, item),
    factsOf: ({ item }) => boxFacts(view, item),
    summaryOf: ({ item }) => summariseBox(view, item),
    zoomTo: ({ item }) => view.zoomTo(item),
  });
  plot.content.onclick = (event) => plot.activate(plot.pointOf(event));
  const [layout, zoom] = [new ChangeDetector(), new ChangeDetector()];
  return {
    id: "",
    title: "Flame graph",
    element: plot.element,
    update() {
      if (layout.hasChanged(view.zoomed, view.values.unfolded, innerWidth, innerHeight)) plot.layOut();
      if (zoom.hasChanged(view.zoomed)) {
        plot.showZoomedRow();
        plot.status.textContent = summariseBox(view, view.zoomed);
      }
      plot.paint();
    },
  };
}
