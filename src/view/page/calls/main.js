// The page of `graph report --html`: a timeline of calls and interrupts, and their tables.
// view/calls/call_page.c writes its data.
import { onRedrawNeeded } from "../shared/canvas.js";
import { button, element, runKeyAction } from "../shared/elements.js";
import { formatCountOf, formatDuration } from "../shared/format.js";
import { pinnedSection, rangeInUrl, viewportInUrl, zoomButtons } from "../shared/pinned_plot.js";
import { matchNames, searchBox } from "../shared/search.js";
import { startPage } from "../shared/start.js";
import { describedTable } from "../shared/table.js";
import { listenForPanAndZoom } from "../shared/time_axis.js";
import { hideTooltip, hideTooltipOnLeaving, showTooltip } from "../shared/tooltip.js";
import { UrlState } from "../shared/url_state.js";
import { KIND_HUES, Timeline } from "./timeline.js";
import { KINDS, Trace, neighbouringSpan, nestedSpan } from "./trace.js";

/** @import { Span } from "./trace.js" */

/** The share of its width that is left free on each side of a call that fills the timeline. */
const ZOOM_MARGIN = 0.05;
const HINT =
  "Click a call to zoom to it, or a table row for its slowest call. Drag to move. In the timeline, the " +
  "arrows walk the calls, Enter zooms to one, + and - zoom, and n and p go to the next and previous match.";

/** @param {any} data */
function describeTotals(data) {
  const { hardirq, softirq, nmi } = data.interrupts;
  const counts = [
    formatCountOf(data.calls, "call"),
    formatCountOf(hardirq, "hard interrupt"),
    formatCountOf(softirq, "softirq"),
    formatCountOf(nmi, "NMI"),
  ];
  const layout = data.has_durations
    ? "The trace has no timestamps, so each task's calls are drawn end to end."
    : "The trace has no times, so a call's width shows only how many calls it contains.";
  return `${counts.join(", ")}. ${data.has_timestamps ? "" : layout}`;
}

class CallsPage {
  /** @param {any} data */
  constructor(data) {
    this.data = data;
    this.trace = new Trace(data);
    this.state = new UrlState({ range: "", task: "", search: "", call: "" }, () => this.render());
    this.viewport = viewportInUrl(this.state, this.trace.whole, { shortest: 10 });
    this.timeline = new Timeline(this.trace);
    /** @type {boolean[]} by name */
    this.matches = [];
    /** @type {string | null} the search for which `matches` and the tables were made */
    this.searched = null;
    this.status = element("div", { id: "status", class: "status", "aria-live": "polite" });
    this.range = element("span", { id: "range", class: "faint" });
    this.matched = element("span", { id: "matched" });
    this.tables = element("div", { class: "below-pinned" });
    this.search = searchBox("Search functions and interrupts", (search) =>
      this.state.change({ search }, "typing"),
    );
    this.taskChoice = element(
      "select",
      { id: "task", "aria-label": "Task" },
      element("option", { value: "" }, "All tasks"),
    );
    for (const { thread, title } of this.trace.tracks)
      this.taskChoice.append(element("option", { value: String(thread) }, title));
    this.listen();
  }

  /** @returns {Span | undefined} */
  get chosen() {
    return this.trace.spans[parseInt(this.state.values.call)];
  }

  /** The tasks that the timeline shows. */
  get tracks() {
    const only = this.trace.tracks.find((track) => String(track.thread) === this.state.values.task);
    return only ? [only] : this.trace.tracks;
  }

  listen() {
    const { canvas } = this.timeline;
    this.taskChoice.onchange = () => this.state.change({ task: this.taskChoice.value, call: "" });
    this.search.addEventListener("keydown", (event) =>
      runKeyAction(event, { Enter: () => this.goToMatch(event.shiftKey ? -1 : 1) }),
    );
    canvas.onkeydown = (event) => this.press(event);
    canvas.onpointermove = (event) => {
      const span = event.buttons ? undefined : this.timeline.spanAt(event);
      if (!span) return hideTooltip();
      const { took, task, start } = this.trace.factsOf(span);
      showTooltip(event, this.trace.titleOf(span), Object.entries({ Time: took, Task: task, Start: start }));
    };
    hideTooltipOnLeaving(canvas);
    listenForPanAndZoom(canvas, this.viewport, (event) => this.zoomTo(this.timeline.spanAt(event)));
    onRedrawNeeded(() => this.render());
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { chosen } = this;
    const { from } = this.viewport.shown();
    const isFirstInSight = (/** @type {Span} */ span) => span.start + span.width > from;
    runKeyAction(event, {
      n: () => this.goToMatch(1),
      p: () => this.goToMatch(-1),
      Escape: () => this.state.change({ range: "", call: "" }),
      ArrowDown: () =>
        this.walkTo(
          chosen
            ? nestedSpan(chosen, 1)
            : this.tracks.map((track) => track.rows[0].find(isFirstInSight)).find(Boolean),
        ),
      // Without a chosen call, the left and right arrows pan.
      ...(chosen && {
        ArrowUp: () => this.walkTo(nestedSpan(chosen, -1)),
        ArrowLeft: () => this.walkTo(neighbouringSpan(chosen, -1)),
        ArrowRight: () => this.walkTo(neighbouringSpan(chosen, 1)),
        Enter: () => this.zoomTo(chosen),
      }),
    });
  }

  /**
   * Chooses a span, and pans only if it is out of sight.
   * @param {Span | undefined} span
   */
  walkTo(span) {
    if (!span) return;
    const { from, to } = this.viewport.shown();
    const shift = span.start < to && span.start + span.width > from ? 0 : span.start - (from + to) / 2;
    const range = rangeInUrl({ from: from + shift, to: to + shift });
    this.state.change({ call: String(span.index), range }, "walking");
  }

  /**
   * Chooses a span, and fills the timeline with it. One without a duration is shown inside its caller.
   * @param {Span | undefined} span
   */
  zoomTo(span) {
    if (!span) return;
    const { start, width } = span.width > 1 ? span : (nestedSpan(span, -1) ?? span);
    const margin = width * ZOOM_MARGIN;
    hideTooltip();
    this.state.change({
      call: String(span.index),
      task: this.tracks.includes(span.track) ? this.state.values.task : String(span.track.thread),
      range: rangeInUrl({ from: start - margin, to: start + width + margin }),
    });
    this.timeline.scrollToChosen();
  }

  /** @param {-1 | 1} step */
  goToMatch(step) {
    const tracks = new Set(this.tracks);
    const found = this.trace.spans.filter((span) => this.matches[span.name] && tracks.has(span.track));
    if (step < 0) found.reverse();
    const { chosen } = this;
    this.zoomTo(found.find((span) => chosen && (span.index - chosen.index) * step > 0) ?? found[0]);
  }

  /** Makes the tables, of the rows that match the search. */
  applySearch() {
    const { data, trace } = this;
    const search = (this.searched = this.state.values.search);
    const isSearching = search.trim() !== "";
    this.matches = matchNames(search, trace.names);
    const names = new Set(trace.names.filter((name, i) => !isSearching || this.matches[i]));
    /** @type {any[][]} */
    const [sources, functions] = [data.sources, data.functions].map((rows) =>
      rows.filter((/** @type {any} */ row) => names.has(row.name)),
    );
    const calls = functions.reduce((sum, row) => sum + row.calls, 0);
    const interrupts = sources.reduce((sum, row) => sum + row.count, 0);
    this.matched.textContent = isSearching
      ? `Matches: ${formatCountOf(calls, "call")}, ${formatCountOf(interrupts, "interrupt")}`
      : "";
    const onChoose = (/** @type {any} */ row) => this.zoomTo(trace.slowestOf(row));
    const parts = [
      { id: "interrupts", title: "Interrupts", columns: data.interrupt_columns, rows: sources, limit: 6 },
      { id: "functions", title: "Functions", columns: data.function_columns, rows: functions, limit: 30 },
    ];
    this.tables.replaceChildren(
      ...parts
        .filter(({ rows }) => rows.length)
        .map(({ id, title, columns, rows, limit }) => {
          const sortKey = id === "functions" ? "total_ns" : "net_ns";
          const table = describedTable(columns, rows, { sortKey, limit, onChoose });
          return element("section", { id }, element("h2", {}, title), table);
        }),
    );
  }

  render() {
    const { chosen, tracks, trace } = this;
    const range = this.viewport.shown();
    if (this.state.values.search !== this.searched) this.applySearch();
    this.search.value = this.state.values.search;
    this.taskChoice.value = tracks === trace.tracks ? "" : this.state.values.task;
    this.status.textContent = chosen ? trace.describe(chosen) : HINT;
    this.status.classList.toggle("faint", !chosen);
    this.range.textContent = trace.isToScale ? `${formatDuration(range.to - range.from)} shown` : "";
    this.timeline.show({ range, tracks, matches: this.matches, chosen });
  }

  /** @param {HTMLElement} root */
  mount(root) {
    const legend = KINDS.map((kind, i) =>
      element("span", { class: "kind", style: `--hue: ${KIND_HUES[i]}` }, kind),
    );
    const next = button("Next", () => this.goToMatch(1), { title: "The next match (Enter, or n)" });
    root.append(
      element(
        "div",
        { class: "controls" },
        element("span", { id: "totals" }, describeTotals(this.data)),
        ...legend,
      ),
      pinnedSection(
        element(
          "div",
          { class: "controls" },
          ...zoomButtons(this.viewport),
          this.taskChoice,
          this.search,
          next,
          this.matched,
          this.range,
        ),
        this.timeline.element,
        this.status,
      ),
      this.tables,
    );
    this.render();
  }
}

/**
 * @param {any} data
 * @param {HTMLElement} root
 */
function drawCalls(data, root) {
  if (data.filters) root.append(element("div", { id: "filters" }, `Filtered by ${data.filters}`));
  const whyEmpty = data.has_calls ? "No call passes the filters." : "The trace has no calls.";
  if (data.spans.length) new CallsPage(data).mount(root);
  else root.append(element("p", { id: "totals" }, whyEmpty));
}

startPage(drawCalls);
