// The totals, tables and advice of the jitter page.
import { element } from "../shared/elements.js";
import { formatCount, formatCountOf, formatDuration, formatFixed } from "../shared/format.js";
import { formatTimestamp } from "../shared/pinned_plot.js";
import { describedTable } from "../shared/table.js";
import { describeParts, mergeCauses } from "./causes.js";

/** @import { Cause } from "./causes.js" */
/** @import { Cpu, Gap, JitterRun } from "./run.js" */

/**
 * @param {Cpu[]} cpus
 * @param {"gaps" | "gap_ns" | "watched_ns"} key
 */
function sumOverCpus(cpus, key) {
  return cpus.reduce((total, cpu) => total + cpu[key], 0);
}

/**
 * @param {JitterRun} run
 * @param {Cpu[]} cpus
 */
export function describeLoss(run, cpus) {
  if (!cpus.some((cpu) => cpu.measured)) return "Nothing was measured";
  const [lost, watched] = [sumOverCpus(cpus, "gap_ns"), sumOverCpus(cpus, "watched_ns")];
  const unit = cpus.find((cpu) => cpu.gaps)?.unit ?? "gap";
  const counted =
    formatCountOf(sumOverCpus(cpus, "gaps"), unit) + (unit === "window" ? " had gaps, at least" : ",");
  const share = watched ? ` in ${formatDuration(watched)} (${formatFixed((100 * lost) / watched, 3)}%)` : "";
  // Percentiles cannot be added up over CPUs.
  const percentiles = (cpus.length === 1 ? cpus[0] : run.data.run.total)?.percentiles ?? {};
  const longest = cpus.reduce((most, cpu) => Math.max(most, cpu.max_ns), 0);
  const lengths = Object.entries({ ...percentiles, longest })
    .map(([name, ns]) => `${name} ${formatDuration(ns)}`)
    .join(", ");
  return `${counted} ${formatDuration(lost)} lost${share}${longest ? `; ${lengths}` : ""}`;
}

/** @param {Cpu[]} cpus */
function histogramTable(cpus) {
  /** @type {Map<number, Cpu["histogram"][0]>} */
  const merged = new Map();
  for (const bin of cpus.flatMap((cpu) => cpu.histogram))
    merged.set(bin.from_ns, { ...bin, gaps: bin.gaps + (merged.get(bin.from_ns)?.gaps ?? 0) });
  const bins = [...merged.values()].sort((a, b) => a.from_ns - b.from_ns);
  const most = Math.max(...bins.map((bin) => bin.gaps));
  const rows = bins.map((bin) => {
    const width = (100 * Math.log1p(bin.gaps)) / Math.log1p(most);
    return element(
      "tr",
      {},
      element("td", { class: "number" }, `${formatDuration(bin.from_ns)} to ${formatDuration(bin.to_ns)}`),
      element("td", { class: "number" }, formatCount(bin.gaps)),
      element("td", {}, element("div", { class: "bar", style: `width: ${width}%` })),
    );
  });
  return rows.length ? element("table", { id: "histogram" }, element("tbody", {}, ...rows)) : null;
}

/**
 * @param {JitterRun} run
 * @param {Cpu[]} cpus
 * @param {(gap: Gap | undefined) => void} chooseGap
 */
function worstGapsTable(run, cpus, chooseGap) {
  const numbers = new Set(cpus.map(({ cpu }) => cpu));
  const rows = run.gaps
    .filter((gap) => gap.isWorst && numbers.has(gap.cpu))
    .map((gap) => ({
      ...gap,
      description: describeParts(gap.parts),
      victim: run.describeVictim(gap) || null,
    }));
  const columns = run.data.gap_columns.map((column) =>
    column.key === "time" ? { ...column, draw: (/** @type {Gap} */ gap) => run.timestampOf(gap) } : column,
  );
  const onChoose = (/** @type {Gap} */ gap) => chooseGap(run.gaps[gap.index]);
  return rows.length ? describedTable(columns, rows, { sortKey: "ns", limit: 10, onChoose }) : null;
}

/**
 * @param {JitterRun} run
 * @param {Cpu[]} cpus
 * @param {(gap: Gap | undefined) => void} chooseGap
 */
function windowsTable(run, cpus, chooseGap) {
  const { window_columns: described, epoch_seconds: epoch } = run.data;
  const rows = cpus.flatMap(({ cpu, windows }) => windows.map((window) => ({ ...window, cpu, window })));
  if (!rows.length) return null;
  const draw = (/** @type {any} */ row) => formatTimestamp(epoch, run.timeOfWindow(row.window), 1000);
  const [time, cpu, ...values] = described;
  const hasDots = run.gaps.some((gap) => gap.window);
  return describedTable([{ ...time, draw }, cpu, ...values], rows, {
    sortKey: values[0].key,
    limit: 10,
    onChoose: hasDots ? (row) => chooseGap(run.gaps.find((gap) => gap.window === row.window)) : undefined,
  });
}

/**
 * @param {JitterRun} run
 * @param {Cpu[]} cpus
 * @param {(cause: Cause) => void} chooseCause
 */
function causesTable(run, cpus, chooseCause) {
  const lost = sumOverCpus(cpus, "gap_ns");
  // A cause that was only counted has no time.
  const rows = mergeCauses(cpus).map((cause) =>
    cause.ns
      ? { ...cause, percent: (100 * cause.ns) / lost }
      : { ...cause, percent: null, ns: null, max_ns: null },
  );
  const onChoose = run.data.points.length ? chooseCause : undefined;
  return rows.length ? describedTable(run.data.cause_columns, rows, { limit: 12, onChoose }) : null;
}

/**
 * The sections that have something to show for these CPUs.
 * @param {JitterRun} run
 * @param {Cpu[]} cpus
 * @param {{chooseGap: (gap: Gap | undefined) => void, chooseCause: (cause: Cause) => void}} actions
 */
export function jitterSections(run, cpus, { chooseGap, chooseCause }) {
  const { threads } = run.data.run;
  const advice = [...new Set(cpus.flatMap((cpu) => cpu.advice))].map((text) => element("li", {}, text));
  /** @type {[string, string, HTMLElement | null | undefined][]} */
  const sections = [
    ["causes", "Causes", causesTable(run, cpus, chooseCause)],
    ["worst", "Worst gaps", worstGapsTable(run, cpus, chooseGap)],
    ["windows", "The tracer's windows", windowsTable(run, cpus, chooseGap)],
    ["threads", "Threads, on all CPUs", threads && describedTable(run.data.thread_columns, threads)],
    ["lengths", "Lengths (log scale)", histogramTable(cpus)],
    ["advice", "Advice", advice.length ? element("ul", {}, ...advice) : null],
  ];
  return sections.flatMap(([id, title, content]) =>
    content ? [element("section", { id }, element("h2", {}, title), content)] : [],
  );
}
