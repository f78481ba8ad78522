// The calls and interrupts of a trace, by task and depth. view/calls/call_page.c writes their data.
import { formatDuration } from "../shared/format.js";
import { formatTimestamp } from "../shared/pinned_plot.js";

/**
 * A call or an interrupt. Times are in nanoseconds.
 * @typedef {object} Span
 * @property {number} index its place among all spans, which are sorted by start
 * @property {number} start where it is drawn, from the data's epoch
 * @property {number} width
 * @property {number | null} time when it really began, if the trace says so
 * @property {number} duration
 * @property {number} interrupts the time spent in interrupts
 * @property {number} sleep the time spent switched out
 * @property {number} name an index into the trace's names
 * @property {Track} track
 * @property {number} cpu negative if it is not known
 * @property {number} row the nesting depth
 * @property {number} kind an index into KINDS; 0 for a call
 * @property {number} context the kind of the innermost interrupt that it runs in
 * @property {boolean} isMeasured false if the trace does not give its duration
 */
/**
 * One task.
 * @typedef {object} Track
 * @property {number} thread an index into the data's threads
 * @property {string} title
 * @property {Span[][]} rows by depth. The spans of a row are in order, and do not overlap.
 * @property {Span[]} interrupts
 * @property {number} count of its spans
 */

export const KINDS = ["task", "softirq", "hardirq", "nmi"];
const SPAN_FIELDS = 13;
/** A span's flags. call_page.c has the same values. */
const [IS_MEASURED, IS_SLOWEST, HAS_TIME] = [1, 2, 4];
/** A box that is wider than its duration by less than this share shows only the rounding of timestamps. */
const NOTABLE_WIDENING = 0.05;

/**
 * Finds the first span of a row that ends after a time.
 * @param {Span[]} row
 * @param {number} time
 * @returns {number} its index, or the row's length
 */
export function firstEndingAfter(row, time) {
  let [low, high] = [0, row.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (row[middle].start + row[middle].width > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * @param {Span} span
 * @param {-1 | 1} step -1 for its caller, and 1 for its first callee
 * @returns {Span | undefined}
 */
export function nestedSpan(span, step) {
  const row = span.track.rows[span.row + step] ?? [];
  const found = row[firstEndingAfter(row, span.start)];
  return found?.start < span.start + span.width ? found : undefined;
}

/**
 * @param {Span} span
 * @param {-1 | 1} step
 * @returns {Span | undefined} the previous or next span at the same depth
 */
export function neighbouringSpan(span, step) {
  const row = span.track.rows[span.row];
  return row[firstEndingAfter(row, span.start) + step];
}

export class Trace {
  /** @param {any} data */
  constructor(data) {
    /** @type {string[]} */
    this.names = data.names;
    /** @type {number} */
    this.epoch = data.epoch_seconds;
    /** @type {boolean} */
    this.hasTimestamps = data.has_timestamps;
    /** Whether a position on the timeline is a time, and not just a place in the order of the calls. */
    this.isToScale = Boolean(data.has_timestamps || data.has_durations);
    /** @type {Span[]} */
    this.spans = [];
    /** @type {Map<string, Span>} by kind and name */
    this.slowest = new Map();
    /** @type {Track[]} */
    const tracks = data.threads.map((/** @type {string} */ title, /** @type {number} */ thread) => ({
      thread,
      title,
      rows: [],
      interrupts: [],
      count: 0,
    }));
    for (let at = 0; at < data.spans.length; at += SPAN_FIELDS)
      this.addSpan(data.spans.slice(at, at + SPAN_FIELDS), tracks);
    /** The busiest come first. */
    this.tracks = tracks.filter((track) => track.count).sort((a, b) => b.count - a.count);
    this.whole = {
      from: this.spans[0]?.start ?? 0,
      to: this.spans.reduce((end, span) => Math.max(end, span.start + span.width), 1),
    };
  }

  /**
   * @param {number[]} fields in the order of spans_to_json in call_page.c
   * @param {Track[]} tracks
   */
  addSpan(fields, tracks) {
    const [start, width, delay, duration, interrupts, sleep, name, thread, cpu, row, kind, context, flags] =
      fields;
    const track = tracks[thread];
    /** @type {Span} */
    const span = {
      index: this.spans.length,
      start,
      width,
      time: flags & HAS_TIME ? start - delay : null,
      duration,
      interrupts,
      sleep,
      name,
      track,
      cpu,
      row,
      kind,
      context,
      isMeasured: Boolean(flags & IS_MEASURED),
    };
    this.spans.push(span);
    while (track.rows.length <= row) track.rows.push([]);
    track.rows[row].push(span);
    track.count++;
    if (kind) track.interrupts.push(span);
    if (flags & IS_SLOWEST) this.slowest.set(`${KINDS[kind]} ${this.names[name]}`, span);
  }

  /**
   * The call or interrupt that has the maximum of a table's row.
   * @param {{name: string, kind?: string}} row
   */
  slowestOf(row) {
    return this.slowest.get(`${row.kind ?? KINDS[0]} ${row.name}`);
  }

  /** @param {Span} span */
  titleOf(span) {
    return span.kind ? `${KINDS[span.kind]} ${this.names[span.name]}` : this.names[span.name];
  }

  /**
   * How long a span took, and where and when, in the words of --slowest.
   * @param {Span} span
   */
  factsOf(span) {
    const { duration, interrupts, sleep } = span;
    const took = span.isMeasured
      ? `${formatDuration(duration)}, ${formatDuration(duration - interrupts)} net ` +
        `(${formatDuration(interrupts)} in interrupts, ${formatDuration(sleep)} asleep)`
      : "its duration is not in the trace";
    return {
      took,
      task: span.track.title + (span.cpu < 0 ? "" : ` on CPU ${span.cpu}`),
      start: span.time === null ? "" : `${formatTimestamp(this.epoch, span.time, 1000)} s`,
    };
  }

  /** @param {Span} span */
  describe(span) {
    const { took, task, start } = this.factsOf(span);
    const isWidened = span.isMeasured && span.width > 1 + span.duration * (1 + NOTABLE_WIDENING);
    return (
      `${this.titleOf(span)}: ${took}, in ${task}${start && ` at ${start}`}.` +
      (isWidened ? " It is drawn wider, to hold what the trace shows inside it." : "")
    );
  }
}
