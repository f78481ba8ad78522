// The page of `jitter --html`: a plot of the gaps over time, and tables of their causes and lengths.
// view/jitter/jitter_page.c writes its data.
import { onRedrawNeeded, prepareCanvas, themeColour } from "./shared/canvas.js";
import { element } from "./shared/elements.js";
import { formatCount, formatCountOf, formatDuration, formatPercent } from "./shared/format.js";
import { startPage } from "./shared/start.js";
import { describedTable } from "./shared/table.js";

/** @import { Column } from "./shared/table.js" */

/** @typedef {{kind: string, evidence: string, name: string}} Cause */
/** @typedef {Cause & {ns: number, gaps: number, max_ns: number}} CauseTotal */
/** @typedef {{from_ns: number, to_ns: number, gaps: number}} Bin */
/**
 * @typedef {object} Gap
 * @property {number} ns
 * @property {number} cpu
 * @property {(Cause & {ns: number})[]} causes
 * @property {number} [tid] only in a run of the user's threads, as is `stack`
 * @property {string[]} [stack] outermost first
 */
/**
 * @typedef {object} Cpu
 * @property {number} cpu
 * @property {boolean} measured
 * @property {number} gaps
 * @property {string} unit what `gaps` counts
 * @property {number} gap_ns
 * @property {number} watched_ns
 * @property {CauseTotal[]} causes
 * @property {Bin[]} histogram
 * @property {Gap[]} worst
 * @property {string[]} advice
 */
/**
 * @typedef {object} JitterData
 * @property {{cpus: Cpu[], threads?: {tid: number, name: string | null}[]}} run
 * @property {Cause[]} causes
 * @property {Column[]} cause_columns
 * @property {Column[]} gap_columns
 * @property {Column[]} thread_columns
 * @property {[number, number, ...string[]][]} frames each frame's number, caller and names, innermost first
 * @property {number} span the length of the run, in nanoseconds
 * @property {number[][]} points for each gap: its start, length, CPU, tid and innermost frame, then each
 *   part's cause and length
 * @property {boolean} thinned whether gaps that would be drawn on top of each other were left out
 */

const CAUSE_COLOURS = [
  "#2f81f7",
  "#e8710a",
  "#1fa463",
  "#d1388c",
  "#9a6be0",
  "#c49a00",
  "#12a4b4",
  "#e5484d",
];
const OTHER_COLOUR = "#8b949e";
const PLOT = { height: 340, left: 64, right: 12, top: 10, bottom: 22 };
/** The index of the first part in a point. */
const FIRST_PART = 5;

/** @param {Cause} cause */
function causeKey(cause) {
  return `${cause.kind} ${cause.evidence} ${cause.name}`;
}

/** @param {(Cause & {ns: number})[]} parts */
function describeParts(parts) {
  return parts.map((part) => `${part.name} (${formatDuration(part.ns)})`).join(" + ");
}

/**
 * Names the thread that had a gap, and the stack that the gap hit.
 * @param {JitterData} data
 * @param {number} tid
 * @param {string[]} stack innermost first
 */
function describeVictim(data, tid, stack) {
  const name = data.run.threads?.find((thread) => thread.tid === tid)?.name ?? "thread";
  return `${name} (${tid})` + (stack.length ? ` in ${stack.join(" \u2190 ")}` : "");
}

/**
 * Sums the causes over these CPUs, and sorts them by time lost.
 * @param {Cpu[]} cpus
 */
function mergeCauses(cpus) {
  /** @type {Map<string, CauseTotal>} */
  const merged = new Map();
  for (const cause of cpus.flatMap((cpu) => cpu.causes)) {
    const sum = merged.get(causeKey(cause)) ?? { ...cause, ns: 0, gaps: 0 };
    merged.set(causeKey(cause), {
      ...sum,
      ns: sum.ns + cause.ns,
      gaps: sum.gaps + cause.gaps,
      max_ns: Math.max(sum.max_ns, cause.max_ns),
    });
  }
  return [...merged.values()].sort((a, b) => b.ns - a.ns);
}

/** A scatter plot of the gaps by time and length. Each dot has the colour of the gap's largest cause. */
class GapPlot {
  /**
   * @param {JitterData} data
   * @param {(cause: Cause) => string} colourOf
   */
  constructor(data, colourOf) {
    this.data = data;
    this.colours = data.causes.map(colourOf);
    this.points = data.points;
    this.frames = new Map(data.frames.map(([number, caller, ...names]) => [number, { caller, names }]));
    this.range = [0, data.span || 1];
    this.decades = [
      Math.floor(Math.log10(data.points.reduce((least, point) => Math.min(least, point[1] || 1), 1e9))),
      Math.floor(Math.log10(data.points.reduce((most, point) => Math.max(most, point[1]), 1))) + 1,
    ];
    this.status = element("div", { class: "status faint", id: "gap", role: "status" });
    this.canvas = element("canvas", { id: "gaps", tabindex: "0", "aria-label": "Gaps over time" });
    let pressed = 0;
    this.canvas.onpointerdown = (event) => {
      pressed = event.offsetX;
    };
    this.canvas.onpointerup = (event) =>
      Math.abs(event.offsetX - pressed) > 4 && this.zoom(this.timeAt(pressed), this.timeAt(event.offsetX));
    this.canvas.onpointermove = (event) => this.describeNearest(event.offsetX, event.offsetY);
    this.canvas.onkeydown = (event) => this.press(event);
    onRedrawNeeded(() => this.paint());
  }

  get width() {
    return this.canvas.clientWidth - PLOT.left - PLOT.right;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.range[0] + ((x - PLOT.left) / this.width) * (this.range[1] - this.range[0]);
  }

  /** @param {number} length */
  yOf(length) {
    const share = (Math.log10(length || 1) - this.decades[0]) / (this.decades[1] - this.decades[0]);
    return PLOT.top + (1 - share) * (PLOT.height - PLOT.top - PLOT.bottom);
  }

  /** Returns the points in the visible time range, each with its position on the canvas. */
  placed() {
    const [from, to] = this.range;
    const scale = this.width / (to - from);
    return this.points
      .filter((point) => point[0] >= from && point[0] <= to)
      .map((point) => ({ point, x: PLOT.left + (point[0] - from) * scale, y: this.yOf(point[1]) }));
  }

  /**
   * @param {number} one
   * @param {number} other
   */
  zoom(one, other) {
    const from = Math.max(Math.min(one, other), 0);
    this.range = [from, Math.max(Math.min(Math.max(one, other), this.data.span), from + 1000)];
    this.paint();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const [from, to] = this.range;
    const quarter = (to - from) / 4;
    /** @type {Record<string, number[] | undefined>} */
    const moves = {
      "+": [1, -1],
      "-": [-2, 2],
      ArrowLeft: [-1, -1],
      ArrowRight: [1, 1],
      Escape: [-Infinity, Infinity],
    };
    const move = moves[event.key];
    if (!move) return;
    event.preventDefault();
    this.zoom(from + move[0] * quarter, to + move[1] * quarter);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  describeNearest(x, y) {
    const distance = (/** @type {{x: number, y: number}} */ place) => Math.hypot(place.x - x, place.y - y);
    const [nearest] = (this.shown ?? [])
      .filter((place) => distance(place) < 8)
      .sort((a, b) => distance(a) - distance(b));
    if (!nearest) return;
    const [start, length, cpu, tid, innermost, ...parts] = nearest.point;
    const causes = parts.flatMap((cause, i) =>
      i % 2 ? [] : [{ ...this.data.causes[cause], ns: parts[i + 1] }],
    );
    const seconds = (start / 1e9).toFixed(6);
    const stack = [];
    for (let frame = this.frames.get(innermost); frame; frame = this.frames.get(frame.caller))
      stack.push(...frame.names);
    const victim = this.data.run.threads ? `. It hit ${describeVictim(this.data, tid, stack)}` : "";
    this.status.textContent =
      `${formatDuration(length)} on CPU ${cpu} ` + `at ${seconds} s: ${describeParts(causes)}${victim}`;
  }

  /** @param {CanvasRenderingContext2D} context */
  paintAxes(context) {
    context.textAlign = "right";
    for (let decade = this.decades[0]; decade <= this.decades[1]; decade++) {
      context.fillStyle = themeColour("line");
      context.fillRect(PLOT.left, this.yOf(10 ** decade), this.width, 1);
      context.fillStyle = themeColour("faint");
      context.fillText(formatDuration(10 ** decade), PLOT.left - 6, this.yOf(10 ** decade) + 4);
    }
    const digits = Math.min(Math.max(11 - Math.floor(Math.log10(this.range[1] - this.range[0])), 0), 9);
    for (let step = 0; step <= 4; step++) {
      const x = PLOT.left + (this.width * step) / 4;
      context.textAlign = /** @type {const} */ (["left", "center", "center", "center", "right"])[step];
      context.fillText(`${(this.timeAt(x) / 1e9).toFixed(digits)} s`, x, PLOT.height - 6);
    }
  }

  paint() {
    const context = prepareCanvas(this.canvas, PLOT.height);
    this.paintAxes(context);
    this.shown = this.placed();
    const size = this.shown.length > 5000 ? 2 : 4;
    for (const { point, x, y } of this.shown) {
      context.fillStyle = this.colours[point[FIRST_PART]];
      context.fillRect(x - size / 2, y - size / 2, size, size);
    }
    const thinning = this.data.thinned ? " (overlapping gaps are drawn once)" : "";
    this.status.textContent =
      `Gaps drawn: ${formatCount(this.shown.length)}${thinning}. ` +
      "Point at one to see its causes. Drag, or press + - \u2190 \u2192, to zoom; Escape shows all.";
  }
}

/**
 * @param {string} colour
 * @param {string} width
 */
function swatch(colour, width) {
  return element("span", { style: `display:inline-block;height:10px;width:${width};background:${colour}` });
}

/** @param {Cpu[]} cpus */
function histogramTable(cpus) {
  /** @type {Map<number, Bin>} */
  const bins = new Map();
  for (const bin of cpus.flatMap((cpu) => cpu.histogram))
    bins.set(bin.from_ns, { ...bin, gaps: bin.gaps + (bins.get(bin.from_ns)?.gaps ?? 0) });
  const most = Math.max(...[...bins.values()].map((bin) => bin.gaps));
  const rows = [...bins.values()]
    .sort((a, b) => a.from_ns - b.from_ns)
    .map((bin) =>
      element(
        "tr",
        {},
        element("td", { class: "number" }, `${formatDuration(bin.from_ns)} to ${formatDuration(bin.to_ns)}`),
        element("td", { class: "number" }, formatCount(bin.gaps)),
        element("td", {}, swatch("var(--accent)", `${(100 * Math.log1p(bin.gaps)) / Math.log1p(most)}%`)),
      ),
    );
  return element("table", { id: "histogram" }, element("tbody", {}, ...rows));
}

/**
 * The totals, tables and advice of the chosen CPUs.
 * @param {JitterData} data
 * @param {Cpu[]} cpus
 */
function jitterDetails(data, cpus) {
  const sum = (/** @type {"gaps" | "gap_ns" | "watched_ns"} */ key) =>
    cpus.reduce((total, cpu) => total + cpu[key], 0);
  const share = sum("watched_ns")
    ? ` in ${formatDuration(sum("watched_ns"))} (${formatPercent(sum("gap_ns"), sum("watched_ns"))})`
    : "";
  const lost = sum("gap_ns");
  // A cause that was only counted has no time.
  const causes = mergeCauses(cpus).map((cause) =>
    cause.ns
      ? { ...cause, percent: (100 * cause.ns) / lost }
      : { ...cause, percent: null, ns: null, max_ns: null },
  );
  const gaps = cpus
    .flatMap((cpu) => cpu.worst)
    .map((gap) => ({
      ...gap,
      description: describeParts(gap.causes),
      victim: gap.stack ? describeVictim(data, gap.tid ?? 0, [...gap.stack].reverse()) : null,
    }));
  const section = (/** @type {string} */ id, /** @type {string} */ title, /** @type {HTMLElement} */ table) =>
    element("div", { id }, element("h2", {}, title), table);
  const worst = section("worst", "Worst gaps", describedTable(data.gap_columns, gaps, { limit: 10 }));
  const lengths = section("lengths", "Lengths (log scale)", histogramTable(cpus));
  // With stacks, the worst gaps need the whole width.
  const threads =
    data.run.threads &&
    section("threads", "Threads, on all CPUs", describedTable(data.thread_columns, data.run.threads));
  const advice = [...new Set(cpus.flatMap((cpu) => cpu.advice))].map((text) => element("li", {}, text));
  const unit = cpus.find((cpu) => cpu.gaps)?.unit ?? "gap";
  const counted = formatCountOf(sum("gaps"), unit) + (unit === "window" ? " had gaps, at least" : ",");
  const totals = `${counted} ${formatDuration(lost)} lost${share}`;
  return [
    element("h2", { id: "totals" }, cpus.some((cpu) => cpu.measured) ? totals : "Nothing was measured"),
    element("div", { id: "causes" }, describedTable(data.cause_columns, causes, { limit: 12 })),
    ...(threads ? [worst] : []),
    element("div", { class: "columns" }, lengths, threads ?? worst),
    ...(advice.length ? [element("h2", {}, "Advice"), element("ul", {}, ...advice)] : []),
  ];
}

/**
 * @param {JitterData} data
 * @param {HTMLElement} root
 */
function draw(data, root) {
  const all = mergeCauses(data.run.cpus).filter((cause) => cause.ns > 0);
  // There are few colours, so they go alternately to the causes with the most time and with the most gaps.
  const byGaps = [...all].sort((a, b) => b.gaps - a.gaps);
  const ranked = [...new Set(all.flatMap((cause, i) => [cause, byGaps[i]]))].slice(
    0,
    2 * CAUSE_COLOURS.length,
  );
  const coloured = ranked.filter((cause) => cause.kind !== "unknown").map(causeKey);
  const colourOf = (/** @type {Cause} */ cause) =>
    CAUSE_COLOURS[coloured.indexOf(causeKey(cause))] ?? OTHER_COLOUR;
  const plot = new GapPlot(data, colourOf);
  const keys = data.causes.map(causeKey);
  const details = element("div");
  const choice = element(
    "select",
    { id: "cpu", "aria-label": "CPU" },
    element("option", { value: "" }, "All CPUs"),
    ...data.run.cpus.map((cpu) => element("option", { value: String(cpu.cpu) }, `CPU ${cpu.cpu}`)),
  );
  let only = "";

  function update() {
    const chosen = (/** @type {number} */ cpu) => !choice.value || Number(choice.value) === cpu;
    const hasCause = (/** @type {number[]} */ point) =>
      point.some((cause, i) => i >= FIRST_PART && (i - FIRST_PART) % 2 === 0 && keys[cause] === only);
    plot.points = data.points.filter((point) => chosen(point[2]) && (!only || hasCause(point)));
    legend.forEach((button, i) => button.setAttribute("aria-pressed", String(causeKey(ranked[i]) === only)));
    details.replaceChildren(
      ...jitterDetails(
        data,
        data.run.cpus.filter((cpu) => chosen(cpu.cpu)),
      ),
    );
    plot.paint();
  }

  const legend = ranked.map((cause) => {
    const label = cause.evidence === "counted" ? `${cause.name} (counted)` : cause.name;
    const button = element(
      "button",
      { title: "Draw only the gaps with this cause" },
      swatch(colourOf(cause), "10px"),
      ` ${label}`,
    );
    button.onclick = () => {
      only = only === causeKey(cause) ? "" : causeKey(cause);
      update();
    };
    return button;
  });
  const whole = element("button", { id: "whole" }, "Whole run");
  whole.onclick = () => plot.zoom(0, Infinity);
  choice.onchange = update;
  root.append(
    element("div", { class: "controls" }, choice, whole),
    plot.canvas,
    plot.status,
    element("div", { class: "controls", id: "legend" }, ...legend),
    details,
  );
  update();
}

startPage(draw);
