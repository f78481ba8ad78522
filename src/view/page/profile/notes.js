// The page's fixed texts: the totals and the method of a comparison, and the list of keys.
import { element } from "../shared/elements.js";

/** @import { PackedComparison } from "./model/comparison.js" */
/** @import { ProfileView } from "./model/view.js" */

const KEY_HELP = [
  ["1, 2, 3 …", "Open a tab"],
  ["/", "Search, for text or a regular expression"],
  ["Arrows", "Move in a graph, tree, table or list of tracks. On the time axis, move and resize the range"],
  ["Enter", "Zoom to a box, or choose a row or a track. Shift and Enter adds a track"],
  ["Escape", "Zoom out"],
  ["*", "Expand all of the call tree below the current row"],
  ["w, s, a, d, 0", "In the flame chart: zoom in, zoom out, pan left, pan right, show all"],
  ["i, u", "Invert. Unfold the rows that nearly all stacks share"],
  ["f, m, d, r, C", "Focus on the chosen function, merge it, drop it, collapse its recursion or its library"],
  ["Back", "Undo a step. The URL holds the whole view"],
];

export function makeKeyHelp() {
  const lines = KEY_HELP.flatMap(([keys, help]) => [element("dt", {}, keys), element("dd", {}, help)]);
  return element("details", { id: "keys" }, element("summary", {}, "Keys"), element("dl", {}, ...lines));
}

/**
 * @param {ProfileView} view
 * @param {PackedComparison} comparison
 */
export function makeComparisonNotes(view, comparison) {
  const totals = element("pre", { id: "totals" });
  const colours =
    "A box is as wide as its mean cost on the two sides. Red grew, blue shrank, and grey is noise.";
  const method = element("details", {}, element("summary", {}, colours), comparison.method);
  return {
    element: element("div", { class: "comparison-notes" }, totals, method),
    update() {
      const lines = comparison.events.filter(
        (_, event) => event === view.event || !view.events.includes(event),
      );
      totals.textContent = lines.flatMap((event) => event.totals.trimEnd() || []).join("\n");
    },
  };
}
