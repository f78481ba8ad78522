// The page of `graph report --html`: a timeline of calls and interrupts, and their tables.
// view/calls/call_page.c writes its data.
import { onRedrawNeeded, prepareCanvas, themeColour } from "./shared/canvas.js";
import { element } from "./shared/elements.js";
import { formatCountOf, formatDuration } from "./shared/format.js";
import { startPage } from "./shared/start.js";
import { describedTable } from "./shared/table.js";

/**
 * @typedef {object} Span a call or an interrupt
 * @property {number} start in nanoseconds from the start of the trace, like the other times
 * @property {number} width the part of the duration that the trace covers
 * @property {number} duration
 * @property {number} interrupts the time spent in interrupts
 * @property {number} sleep the time spent switched out
 * @property {string} name
 * @property {number} thread an index into the data's threads
 * @property {number} row the nesting depth
 * @property {number} interrupt the kind of interrupt that this is, as an index into KINDS; 0 for a call
 * @property {number} context the context that it runs in, as an index into KINDS
 * @property {boolean} measured false if the trace does not give its duration
 */
/** @typedef {{thread: number, title: string, spans: Span[], rows: number, top: number}} Track */

const KINDS = ["task", "softirq", "hardirq", "nmi"];
const KIND_HUES = [205, 40, 5, 290];
const SPAN_FIELDS = 11;
const ROW = 16;
const AXIS = 20;
const MOST_TRACKS = 8;
const MOST_ROWS = 200;

/**
 * @param {any} data
 * @returns {Track[]} the busiest first
 */
function unpackTracks(data) {
  /** @type {Track[]} */
  const tracks = data.threads.map((/** @type {any} */ { comm, tid }, /** @type {number} */ thread) => ({
    thread,
    title: `${comm ?? "unknown task"}${tid < 0 ? "" : `-${tid}`}`,
    spans: [],
    rows: 0,
    top: 0,
  }));
  for (let at = 0; at < data.spans.length; at += SPAN_FIELDS) {
    const [start, width, interrupts, sleep, name, thread, row, interrupt, context, measured, duration] =
      data.spans.slice(at, at + SPAN_FIELDS);
    if (row >= MOST_ROWS) continue;
    tracks[thread].spans.push({
      start,
      width,
      interrupts,
      sleep,
      name: data.names[name],
      thread,
      row,
      interrupt,
      context,
      measured,
      duration,
    });
    tracks[thread].rows = Math.max(tracks[thread].rows, row + 1);
  }
  return tracks.filter((track) => track.spans.length).sort((a, b) => b.spans.length - a.spans.length);
}

/** @param {Span} span */
function spanTitle(span) {
  return span.interrupt ? `${KINDS[span.interrupt]} ${span.name}` : span.name;
}

/** @param {Span} span */
function describeSpan(span) {
  if (!span.measured) return `${spanTitle(span)}: its duration is not in the trace`;
  const net = span.duration - span.interrupts;
  return (
    `${spanTitle(span)}: ${formatDuration(span.duration)}, ${formatDuration(net)} net ` +
    `(${formatDuration(span.interrupts)} in interrupts, ${formatDuration(span.sleep)} asleep)`
  );
}

class Timeline {
  /** @param {Track[]} tracks */
  constructor(tracks) {
    this.tracks = tracks;
    this.shown = tracks.slice(0, MOST_TRACKS);
    this.end = tracks.reduce(
      (end, track) => track.spans.reduce((last, span) => Math.max(last, span.start + span.width), end),
      1,
    );
    this.from = 0;
    this.width = this.end;
    this.search = "";
    this.canvas = element("canvas", {
      id: "timeline",
      tabindex: "0",
      role: "img",
      "aria-label": "Calls over time",
    });
    this.status = element("div", { id: "status", class: "status", "aria-live": "polite" });
    this.range = element("span", { id: "range", class: "faint" });
    this.listenToPointer();
    this.canvas.onkeydown = (event) => this.onKey(event);
  }

  /**
   * @param {number} from
   * @param {number} width
   */
  show(from, width) {
    this.width = Math.min(Math.max(width, 10), this.end);
    this.from = Math.min(Math.max(from, 0), this.end - this.width);
    this.paint();
  }

  /**
   * @param {number} factor
   * @param {number} [fixed] the point that stays in place, as a fraction of the width
   */
  zoom(factor, fixed = 0.5) {
    this.show(this.from + this.width * fixed * (1 - factor), this.width * factor);
  }

  /** @param {Span} span */
  focus(span) {
    this.status.textContent = describeSpan(span);
    this.show(span.start - span.width * 0.05, span.width * 1.1);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    /** @type {Record<string, () => void>} */
    const actions = {
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      Escape: () => this.show(0, this.end),
      ArrowLeft: () => this.show(this.from - this.width / 5, this.width),
      ArrowRight: () => this.show(this.from + this.width / 5, this.width),
    };
    if (!actions[event.key] || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  }

  listenToPointer() {
    const { canvas } = this;
    let dragged = 0;
    canvas.onpointerdown = () => {
      dragged = 0;
    };
    canvas.onpointermove = (event) => {
      const span = event.buttons ? undefined : this.spanAt(event);
      if (span) this.status.textContent = describeSpan(span);
      if (!event.buttons) return;
      dragged += Math.abs(event.movementX);
      this.show(this.from - (event.movementX / canvas.clientWidth) * this.width, this.width);
    };
    canvas.onclick = (event) => {
      const span = dragged < 4 && this.spanAt(event);
      if (span) this.focus(span);
    };
    canvas.addEventListener(
      "wheel",
      (event) => {
        if (!event.ctrlKey) return;
        event.preventDefault();
        this.zoom(event.deltaY > 0 ? 1.4 : 1 / 1.4, event.offsetX / canvas.clientWidth);
      },
      { passive: false },
    );
  }

  /** @param {MouseEvent} event */
  spanAt({ offsetX, offsetY }) {
    const pixel = this.width / this.canvas.clientWidth;
    const time = this.from + offsetX * pixel;
    const track = this.shown.find(({ top, rows }) => offsetY >= top && offsetY < top + (rows + 2) * ROW);
    const row = Math.floor((offsetY - (track?.top ?? 0)) / ROW) - 2;
    return track?.spans.find(
      (span) =>
        (row === -1 ? span.interrupt : span.row === row) &&
        time >= span.start - pixel &&
        time <= span.start + span.width + pixel,
    );
  }

  paint() {
    let top = AXIS;
    for (const track of this.shown) {
      track.top = top;
      top += (track.rows + 2.5) * ROW;
    }
    const context = prepareCanvas(this.canvas, top);
    this.paintAxis(context);
    for (const track of this.shown) this.paintTrack(context, track);
    this.range.textContent = `${formatDuration(this.width)} from ${formatDuration(this.from)}`;
  }

  /** @param {CanvasRenderingContext2D} context */
  paintAxis(context) {
    const ticks = Math.max(2, Math.floor(this.canvas.clientWidth / 140));
    context.fillStyle = themeColour("faint");
    for (let tick = 0; tick < ticks; tick++) {
      const x = (tick / ticks) * this.canvas.clientWidth;
      context.fillRect(x, 0, 1, AXIS - 6);
      context.fillText(`+${formatDuration((tick / ticks) * this.width)}`, x + 4, 12);
    }
  }

  /** Draws one task: its title, then a strip that shows only its interrupts, then its nested calls.
   * @param {CanvasRenderingContext2D} context
   * @param {Track} track
   */
  paintTrack(context, track) {
    const scale = this.canvas.clientWidth / this.width;
    const [light, ink] = [themeColour("frame-light"), themeColour("frame-ink")];
    const paintedUpTo = new Array(track.rows).fill(-1);
    context.fillStyle = themeColour("line");
    context.fillRect(0, track.top, this.canvas.clientWidth, 1);
    context.fillStyle = themeColour("ink");
    context.fillText(track.title, 4, track.top + 13);
    for (const span of track.spans) {
      if (span.start > this.from + this.width) break;
      const left = Math.max((span.start - this.from) * scale, 0);
      const right = Math.min((span.start + span.width - this.from) * scale, this.canvas.clientWidth);
      const matches = this.search !== "" && span.name.includes(this.search);
      if (right < 0 || (right < paintedUpTo[span.row] && !span.interrupt && !matches)) continue;
      const width = Math.max(right - left - (right - left > 3 ? 1 : 0), 1);
      const y = track.top + (span.row + 2) * ROW;
      paintedUpTo[span.row] = left + width;
      const hue = matches ? 130 : KIND_HUES[span.context];
      context.fillStyle = span.interrupt
        ? `hsl(${hue} 85% 55%)`
        : `hsl(${hue} ${span.measured || matches ? 65 : 12}% ${light})`;
      context.fillRect(left, y, width, ROW - 1);
      if (span.interrupt) context.fillRect(left, track.top + ROW + 4, Math.max(width, 2), ROW - 8);
      if (width < 28) continue;
      context.fillStyle = span.interrupt ? "#000" : ink;
      context.fillText(spanTitle(span).slice(0, (width - 6) / 6.5), left + 3, y + 12, width - 6);
    }
  }
}

/**
 * @param {Timeline} timeline
 * @param {HTMLSelectElement} choice
 */
function timelineControls(timeline, choice) {
  /** @type {[string, () => void][]} */
  const actions = [
    ["Zoom in", () => timeline.zoom(0.5)],
    ["Zoom out", () => timeline.zoom(2)],
    ["All", () => timeline.show(0, timeline.end)],
  ];
  const buttons = actions.map(([title, action]) =>
    Object.assign(element("button", {}, title), { onclick: action }),
  );
  const search = element("input", {
    type: "search",
    placeholder: "Highlight",
    "aria-label": "Highlight functions",
  });
  search.oninput = () => {
    timeline.search = search.value;
    timeline.paint();
  };
  choice.append(
    element(
      "option",
      {},
      timeline.tracks.length > MOST_TRACKS ? `The ${MOST_TRACKS} busiest tasks` : "All tasks",
    ),
    ...timeline.tracks.map((track) => element("option", {}, track.title)),
  );
  choice.onchange = () => {
    timeline.shown = choice.selectedIndex
      ? [timeline.tracks[choice.selectedIndex - 1]]
      : timeline.tracks.slice(0, MOST_TRACKS);
    timeline.paint();
  };
  const legend = KINDS.map((kind, i) =>
    element(
      "span",
      { style: `border-left: 12px solid hsl(${KIND_HUES[i]} 75% 58%); padding-left: 4px` },
      kind,
    ),
  );
  return element("div", { class: "controls" }, ...buttons, choice, search, ...legend, timeline.range);
}

/**
 * @param {any} data
 * @param {HTMLElement} root
 */
function draw(data, root) {
  const timeline = new Timeline(unpackTracks(data));
  const choice = element("select", { "aria-label": "Task" });

  /** @param {any} row */
  function showSlowest(row) {
    const spans = timeline.tracks.flatMap((track) =>
      track.spans.filter(
        (span) =>
          span.name === row.name &&
          KINDS[span.interrupt] === (row.kind ?? "task") &&
          (span.measured || !row.measured),
      ),
    );
    if (!spans.length) return;
    const slowest = spans.reduce((a, b) => (b.duration > a.duration ? b : a));
    choice.selectedIndex = timeline.tracks.findIndex((track) => track.thread === slowest.thread) + 1;
    timeline.shown = [timeline.tracks[choice.selectedIndex - 1]];
    timeline.focus(slowest);
    timeline.status.scrollIntoView({ block: "nearest" });
  }

  timeline.status.textContent =
    "Click a call or a table row to zoom to it. Drag or use the arrow keys to move. " +
    "Zoom with Ctrl+wheel, + or -.";
  root.append(
    element(
      "div",
      { id: "totals" },
      `${formatCountOf(data.calls, "call")}, ` +
        `${formatCountOf(data.interrupts.hardirq, "hard interrupt")}, ` +
        `${formatCountOf(data.interrupts.softirq, "softirq")}, ` +
        `${formatCountOf(data.interrupts.nmi, "NMI")}. ` +
        (data.has_timestamps
          ? ""
          : "The trace has no timestamps, so each task's calls are drawn end to end."),
    ),
    timelineControls(timeline, choice),
    timeline.status,
    element(
      "div",
      { style: "max-height: 62vh; overflow: hidden auto; scrollbar-gutter: stable" },
      timeline.canvas,
    ),
    element("h2", {}, "Interrupts"),
    describedTable(data.interrupt_columns, data.sources, {
      sortKey: "net_ns",
      limit: 10,
      onChoose: showSlowest,
    }),
    element("h2", {}, "Functions"),
    describedTable(data.function_columns, data.functions, { sortKey: "total_ns", onChoose: showSlowest }),
  );
  timeline.paint();
  onRedrawNeeded(() => timeline.paint());
}

startPage(draw);
