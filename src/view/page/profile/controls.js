// The controls above the graph, and the lines that say what the page now shows.
import { button, element, listenForShortcuts } from "../shared/elements.js";
import { formatDuration, formatPercent } from "../shared/format.js";
import { ChangeDetector, memoised } from "../shared/memo.js";
import { searchBox } from "../shared/search.js";
import { sumMatches } from "./model/function_sums.js";
import { rangeFromText, rangeToText } from "./model/selection.js";
import { WEIGHT } from "./model/stack_tree.js";
import { tracksOfKind } from "./tracks.js";
import { describeAmount, describeCosts } from "./wording.js";

/** @import { ProfileView } from "./model/view.js" */

/** The value of the thread list's entry that stands for any other choice than one thread or all. */
const SEVERAL_THREADS = "several";

/** @param {ProfileView} view */
function describeTotal(view) {
  const { data, comparison, weights, range, event } = view;
  if (comparison) return describeCosts(comparison, weights.sums);
  const all = data.threadWeights.reduce(
    (sum, weight, i) => sum + (data.threads[i].event === event ? weight : 0),
    0,
  );
  let text = describeAmount(view, weights.sums[WEIGHT]);
  if (range) text += ` in ${formatDuration(range.to - range.from)}`;
  const additions = [
    data.events[event].counts_missed_samples && "those that a late timer missed",
    data.health.unseen.length && "unseen time",
  ].filter(Boolean);
  if (additions.length) text += `, with ${additions.join(" and ")}`;
  return weights.sums[WEIGHT] < all ? `${text} (${formatPercent(weights.sums[WEIGHT], all)} of all)` : text;
}

export class Controls {
  /** @param {ProfileView} view */
  constructor(view) {
    const { data, state } = view;
    this.view = view;
    this.sumMatches = memoised(sumMatches);
    this.listedEvent = new ChangeDetector();
    const events = view.events.map((event) => new Option(data.events[event].name, String(event)));
    this.event = element("select", { id: "event", "aria-label": "Event" }, ...events);
    this.event.onchange = () => state.change({ event: this.event.value });
    this.thread = element("select", { id: "thread", "aria-label": "Thread" });
    this.thread.onchange = () => state.change({ threads: this.thread.value });
    this.thread.hidden = Boolean(data.comparison) || !data.threads.some(({ tid }) => tid > 0);
    const invert = () => state.change({ inverted: view.isInverted ? "" : "1", zoom: "" });
    this.invert = button("Invert", invert, { id: "invert", title: "Begin with the innermost frames (i)" });
    const unfold = () => state.change({ unfolded: view.values.unfolded ? "" : "1" });
    this.unfold = button("Unfold", unfold, {
      id: "unfold",
      title: "Show the rows that all stacks share (u)",
    });
    this.search = searchBox("Search functions", (search) => state.change({ search }, "typing"));
    this.matched = element("span", { id: "matched" });
    this.total = element("span", { id: "total" });
    const reset = button("Reset", () => view.reset(), { id: "reset" });
    const parts = [
      this.event,
      this.thread,
      this.invert,
      this.unfold,
      reset,
      this.search,
      this.matched,
      this.total,
    ];
    this.element = element("div", { class: "controls" }, ...parts);

    this.time = element("input", { id: "time", spellcheck: "false", placeholder: "Drag in the timeline" });
    this.time.onchange = () => {
      const range = rangeFromText(data, this.time.value);
      state.change({ time: range ? rangeToText(data, range) : "" });
      this.time.value = view.values.time;
    };
    this.time.onfocus = () => this.time.select();
    /** The chosen range as an option of the command line. It goes below the timeline. */
    this.timeOption = element("label", { class: "time-option" }, "--time ", this.time);
    listenForShortcuts({ i: invert, u: unfold, Escape: () => state.change({ zoom: "" }) });
  }

  listThreads() {
    const { data, event } = this.view;
    const several = new Option("Several threads", SEVERAL_THREADS);
    several.hidden = true;
    this.thread.replaceChildren(new Option("All threads", ""), several);
    for (const { label, threads } of tracksOfKind(data, event, "thread"))
      this.thread.append(new Option(label, String(data.threads[threads[0]].tid)));
  }

  describeMatches() {
    const { searchText, zoomedWeights, zoomed, matches, comparison } = this.view;
    if (!searchText) return "";
    const sums = this.sumMatches(zoomedWeights, matches);
    const amount = comparison
      ? describeCosts(comparison, sums)
      : formatPercent(sums[WEIGHT], zoomedWeights.sums[WEIGHT]);
    return zoomed.parent ? `${amount} of the zoom match` : `${amount} match`;
  }

  update() {
    const { view } = this;
    const { values } = view;
    this.event.value = String(view.event);
    if (!this.thread.hidden && this.listedEvent.hasChanged(view.event)) this.listThreads();
    this.thread.value = view.hasAllThreads ? "" : values.threads;
    if (this.thread.selectedIndex < 0) this.thread.value = SEVERAL_THREADS;
    this.invert.setAttribute("aria-pressed", String(view.isInverted));
    this.unfold.setAttribute("aria-pressed", String(values.unfolded !== ""));
    if (this.search.value !== values.search) this.search.value = values.search;
    this.time.value = view.range ? rangeToText(view.data, view.range) : "";
    this.total.textContent = describeTotal(view);
    this.matched.textContent = this.describeMatches();
  }
}
