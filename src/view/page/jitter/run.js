// The data of the jitter page, and its gaps. view/jitter/jitter_page.c writes it.
import { describeStack } from "../shared/abbreviation.js";
import { formatDuration } from "../shared/format.js";
import { formatTimestamp } from "../shared/pinned_plot.js";
import { describeParts } from "./causes.js";

/** @import { Column } from "../shared/table.js" */
/** @import { Cause, CauseTotal } from "./causes.js" */

/**
 * A CPU, as in `jitter --json`.
 * @typedef {object} Cpu
 * @property {number} cpu
 * @property {boolean} measured
 * @property {number} gaps
 * @property {string} unit what `gaps` counts
 * @property {number} gap_ns
 * @property {number} watched_ns
 * @property {number} max_ns
 * @property {Record<string, number>} percentiles
 * @property {CauseTotal[]} causes
 * @property {{from_ns: number, to_ns: number, gaps: number}[]} histogram
 * @property {Record<string, number>[]} windows
 * @property {unknown[]} worst
 * @property {string[]} advice
 */
/**
 * @typedef {object} JitterData
 * @property {object} run the output of `jitter --json`
 * @property {string} run.source
 * @property {number} run.threshold_ns
 * @property {Cpu[]} run.cpus
 * @property {Cpu} [run.total]
 * @property {{tid: number, name: string | null}[]} [run.threads]
 * @property {Cause[]} causes
 * @property {Column[]} cause_columns
 * @property {Column[]} gap_columns
 * @property {Column[]} thread_columns
 * @property {Column[]} window_columns
 * @property {[number, number, ...string[]][]} frames each frame's number, caller and names, innermost first
 * @property {number} epoch_seconds
 * @property {number} from the start of the first gap or window, in nanoseconds from the epoch
 * @property {number} to
 * @property {number[][]} points See point_to_json in jitter_page.c.
 * @property {boolean} thinned whether gaps that would be drawn on top of a longer one were left out
 */
/**
 * @typedef {object} Gap
 * @property {number} index its place in the run's `gaps`
 * @property {number} time in nanoseconds from the epoch
 * @property {number} ns
 * @property {number} cpu
 * @property {number} tid only in a run of the user's threads, as is `frame`
 * @property {number} frame the innermost of its stack
 * @property {boolean} isWorst whether the text lists it among the worst gaps
 * @property {{cause: Cause, ns: number}[]} parts the largest first
 * @property {object} [window] the row of the window whose longest gap it is, if no more is known of it
 */

export class JitterRun {
  /** @param {JitterData} data */
  constructor(data) {
    this.data = data;
    this.frames = new Map(data.frames.map(([number, caller, ...names]) => [number, { caller, names }]));
    this.threadNames = new Map(data.run.threads?.map(({ tid, name }) => [tid, name]));
    /** @type {Gap[]} */
    this.gaps = data.points.map(([time, ns, cpu, tid, frame, isWorst, ...numbers], index) => {
      const parts = [];
      for (let i = 0; i < numbers.length; i += 2)
        parts.push({ cause: data.causes[numbers[i]], ns: numbers[i + 1] });
      return { index, time, ns, cpu, tid, frame, isWorst: isWorst > 0, parts };
    });
    for (const cpu of data.run.cpus) if (!cpu.worst.length) this.addWindows(cpu);
  }

  /**
   * Without its events, osnoise lists no gaps, but it gives the length of the longest in each window.
   * @param {Cpu} cpu
   */
  addWindows({ cpu, windows }) {
    for (const window of windows.filter((each) => each.max_ns > 0)) {
      const [index, time, ns] = [this.gaps.length, this.timeOfWindow(window), window.max_ns];
      this.gaps.push({ index, time, ns, cpu, tid: 0, frame: 0, isWorst: false, parts: [], window });
    }
  }

  /** @param {Record<string, number>} window */
  timeOfWindow(window) {
    return Math.max(window.time - this.data.epoch_seconds * 1e9, this.data.from);
  }

  /**
   * Returns "" unless the run measured the user's threads.
   * @param {Gap} gap
   */
  describeVictim(gap) {
    if (!this.data.run.threads) return "";
    const stack = [];
    for (let frame = this.frames.get(gap.frame); frame; frame = this.frames.get(frame.caller))
      stack.push(...frame.names);
    const thread = `${this.threadNames.get(gap.tid) ?? "thread"} (${gap.tid})`;
    return stack.length ? `${thread} in ${describeStack(stack)}` : thread;
  }

  /**
   * The time of a gap, with the digits that the text has.
   * @param {Gap} gap
   */
  timestampOf(gap) {
    return formatTimestamp(this.data.epoch_seconds, gap.time, gap.window ? 1000 : 1);
  }

  /** @param {Gap} gap */
  headlineOf(gap) {
    const when = gap.window ? ", the longest gap in the window that ends at" : " at";
    return `${formatDuration(gap.ns)} on CPU ${gap.cpu}${when} ${this.timestampOf(gap)} s`;
  }

  /** @param {Gap} gap */
  describe(gap) {
    const [causes, victim] = [describeParts(gap.parts), this.describeVictim(gap)];
    return `${this.headlineOf(gap)}${causes && `: ${causes}`}${victim && `. It hit ${victim}`}`;
  }
}
