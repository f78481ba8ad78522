// The page of `jitter --html`: a plot of the gaps over time, and tables of their causes and lengths.
import { onRedrawNeeded } from "../shared/canvas.js";
import { button, element, runKeyAction } from "../shared/elements.js";
import { formatCount } from "../shared/format.js";
import { pinnedSection, viewportInUrl, zoomButtons } from "../shared/pinned_plot.js";
import { startPage } from "../shared/start.js";
import { listenForPanAndZoom } from "../shared/time_axis.js";
import { hideTooltip, hideTooltipOnLeaving, showTooltip } from "../shared/tooltip.js";
import { UrlState } from "../shared/url_state.js";
import { OTHER_MARK, causeKey, causeLabel, chooseMarks, describeParts, mergeCauses } from "./causes.js";
import { GapPlot, PLOT } from "./plot.js";
import { JitterRun } from "./run.js";
import { describeLoss, jitterSections } from "./tables.js";

/** @import { Cause, Mark } from "./causes.js" */
/** @import { Gap, JitterData } from "./run.js" */

/** The share of the run's length that is left free on each side, so that no dot lies on the edge. */
const RUN_MARGIN = 0.01;
/** @type {Mark} */
const WINDOW_MARK = { colour: "#2f81f7", shape: "square" };
const PLOT_HINT = "Click one, or step by length with \u2191 and \u2193. Drag to move; + and - zoom.";

/** @param {Mark} mark */
function markSwatch({ colour, shape }) {
  return element("span", { class: `mark ${shape}`, style: `background: ${colour}` });
}

class JitterPage {
  /** @param {JitterData} data */
  constructor(data) {
    this.data = data;
    this.run = new JitterRun(data);
    this.marks = chooseMarks(data.points.length ? mergeCauses(data.run.cpus) : []);
    /** The key of each cause, which is needed for each dot. */
    this.keys = new Map(data.causes.map((cause) => [cause, causeKey(cause)]));
    this.state = new UrlState({ range: "", cpu: "", cause: "", gap: "" }, () => this.render());
    const margin = Math.ceil(Math.max((data.to - data.from) * RUN_MARGIN, 1000));
    const whole = { from: Math.max(data.from - margin, 0), to: data.to + margin };
    this.viewport = viewportInUrl(this.state, whole, { shortest: 1000, left: PLOT.left });
    this.plot = new GapPlot(this.run);
    this.totals = element("p", { id: "totals" });
    this.status = element("div", { id: "gap", class: "status", "aria-live": "polite" });
    this.sections = element("div", { class: "below-pinned jitter-tables" });
    /** @type {string | null} the choice of CPU for which the sections were made */
    this.cpuOfSections = null;
    this.cpuChoice = element(
      "select",
      { id: "cpu", "aria-label": "CPU" },
      element("option", { value: "" }, "All CPUs"),
      ...data.run.cpus.map(({ cpu }) => element("option", { value: String(cpu) }, `CPU ${cpu}`)),
    );
    this.legend = [...this.marks.marked].map(([key, { cause, mark }]) => {
      const label = causeLabel(cause) + (cause.evidence === "counted" ? " (counted)" : "");
      const made = button(label, () => this.toggleCause(cause), { value: key });
      made.title = "Draw only the gaps with this cause";
      made.prepend(markSwatch(mark));
      return made;
    });
    this.listen();
  }

  /** @returns {Gap | undefined} */
  get chosen() {
    return this.run.gaps[parseInt(this.state.values.gap)];
  }

  listen() {
    const { canvas } = this.plot;
    this.cpuChoice.onchange = () => this.state.change({ cpu: this.cpuChoice.value, gap: "" });
    canvas.onkeydown = (event) =>
      runKeyAction(event, {
        ArrowDown: () => this.stepByLength(1),
        ArrowUp: () => this.stepByLength(-1),
        Escape: () => this.state.change({ range: "", cause: "", gap: "" }),
      });
    canvas.onpointermove = (event) => {
      const gap = event.buttons ? undefined : this.plot.gapAt(event);
      if (!gap) return hideTooltip();
      const facts = { Causes: describeParts(gap.parts), Hit: this.run.describeVictim(gap) };
      showTooltip(event, this.run.headlineOf(gap), Object.entries(facts));
    };
    hideTooltipOnLeaving(canvas);
    listenForPanAndZoom(canvas, this.viewport, (event) => this.chooseGap(this.plot.gapAt(event)));
    onRedrawNeeded(() => this.render());
  }

  /** @param {Cause} cause */
  toggleCause(cause) {
    const key = causeKey(cause);
    this.state.change({ cause: key === this.state.values.cause ? "" : key, gap: "" });
  }

  /**
   * If the range or the chosen cause hides the gap, they are reset.
   * @param {Gap | undefined} gap
   */
  chooseGap(gap) {
    const isHidden = gap && !this.plot.dots.some((dot) => dot.gap === gap);
    this.state.change({ gap: String(gap?.index ?? ""), ...(isHidden && { range: "", cause: "" }) });
  }

  /** @param {-1 | 1} step 1 for the next shorter gap among those that are drawn */
  stepByLength(step) {
    const gaps = this.plot.dots.map((dot) => dot.gap).sort((a, b) => b.ns - a.ns);
    const place = this.chosen ? gaps.indexOf(this.chosen) : -1;
    const next = gaps[place < 0 ? 0 : place + step];
    if (next) this.state.change({ gap: String(next.index) }, "stepping");
  }

  /**
   * A dot has the mark of its gap's largest cause.
   * @param {Gap} gap
   */
  markOf(gap) {
    if (gap.window) return WINDOW_MARK;
    return this.marks.marked.get(this.keys.get(gap.parts[0]?.cause) ?? "")?.mark ?? OTHER_MARK;
  }

  /** @param {string} onlyCause its key, or "" */
  describeDots(onlyCause) {
    const cause = this.data.causes.find((each) => causeKey(each) === onlyCause);
    return (
      `Gaps drawn: ${formatCount(this.plot.dots.length)}` +
      (cause ? `, those with ${causeLabel(cause)}` : "") +
      (this.data.thinned ? " (of gaps that overlap, only the longest)" : "") +
      `. ${PLOT_HINT}`
    );
  }

  render() {
    const { run, chosen } = this;
    const { cause, cpu } = this.state.values;
    const only = this.data.run.cpus.find((each) => String(each.cpu) === cpu);
    const cpus = only ? [only] : this.data.run.cpus;
    this.cpuChoice.value = only ? cpu : "";
    for (const each of this.legend) each.setAttribute("aria-pressed", String(each.value === cause));
    if (cpu !== this.cpuOfSections) {
      this.cpuOfSections = cpu;
      this.totals.textContent = describeLoss(run, cpus);
      this.sections.replaceChildren(
        ...jitterSections(run, cpus, {
          chooseGap: (gap) => this.chooseGap(gap),
          chooseCause: (each) => this.toggleCause(each),
        }),
      );
    }
    if (!run.gaps.length) return;
    const isDrawn = (/** @type {Gap} */ gap) =>
      (!only || gap.cpu === only.cpu) &&
      (!cause || gap.parts.some((part) => this.keys.get(part.cause) === cause));
    this.plot.paint(run.gaps.filter(isDrawn), this.viewport.shown(), (gap) => this.markOf(gap), chosen);
    this.status.textContent = chosen ? run.describe(chosen) : this.describeDots(cause);
    this.status.classList.toggle("faint", !chosen);
  }

  plotWithControls() {
    const note = (/** @type {Mark} */ mark, /** @type {string} */ text) =>
      element("span", {}, markSwatch(mark), text);
    const legend = element("div", { class: "controls below-pinned", id: "legend" }, ...this.legend);
    if (this.marks.hasOthers) legend.append(note(OTHER_MARK, "other causes"));
    if (this.run.gaps.some((gap) => gap.window))
      legend.append(note(WINDOW_MARK, "the longest gap of each window, drawn at the window's end"));
    const controls = element("div", { class: "controls" }, ...zoomButtons(this.viewport), this.cpuChoice);
    return [pinnedSection(controls, this.plot.canvas, this.status), legend];
  }

  /** @param {HTMLElement} root */
  mount(root) {
    const { source, threshold_ns: threshold } = this.data.run;
    root.append(this.totals);
    if (!threshold && source !== "threads" && source !== "timerlat")
      root.append(
        element("p", { id: "threshold", class: "faint" }, "The input does not state its threshold."),
      );
    if (this.run.gaps.length) root.append(...this.plotWithControls());
    else if (this.data.run.cpus.length > 1) root.append(this.cpuChoice);
    root.append(this.sections);
    this.render();
  }
}

startPage((data, root) => new JitterPage(data).mount(root));
