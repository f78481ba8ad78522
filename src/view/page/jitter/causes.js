// The causes of gaps: their totals over CPUs, their names, and the marks that stand for them in the plot.
import { formatDuration } from "../shared/format.js";

/** @typedef {{kind: string, evidence: string, name: string}} Cause */
/** @typedef {Cause & {ns: number, gaps: number, led: number, events: number, max_ns: number}} CauseTotal */
/** @typedef {{colour: string, shape: "square" | "triangle"}} Mark */

/** These stand out against both themes. */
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
const GREY = "#8b949e";
/** @type {Mark[]} */
const CAUSE_MARKS = /** @type {const} */ (["square", "triangle"]).flatMap((shape) =>
  CAUSE_COLOURS.map((colour) => ({ colour, shape })),
);
/** @type {Mark} */
const UNKNOWN_MARK = { colour: GREY, shape: "square" };
/** @type {Mark} for all causes that have no mark of their own */
export const OTHER_MARK = { colour: GREY, shape: "triangle" };

/** @param {Cause} cause */
export function causeKey(cause) {
  return `${cause.kind} ${cause.evidence} ${cause.name}`;
}

/**
 * As in the text, the name of a softirq or a task says which it is.
 * @param {Cause} cause
 */
export function causeLabel({ kind, name }) {
  return kind === "softirq" || kind === "task" ? `${kind}: ${name}` : name;
}

/** @param {{cause: Cause, ns: number}[]} parts */
export function describeParts(parts) {
  const describe = (/** @type {typeof parts[0]} */ { cause, ns }) =>
    causeLabel(cause) + (parts.length > 1 ? ` (${formatDuration(ns)})` : "");
  return parts.map(describe).join(" + ");
}

/**
 * Sums the causes over these CPUs, and sorts them by time lost.
 * @param {{causes: CauseTotal[]}[]} cpus
 */
export function mergeCauses(cpus) {
  /** @type {Map<string, CauseTotal>} */
  const merged = new Map();
  for (const cause of cpus.flatMap((cpu) => cpu.causes)) {
    const sum = merged.get(causeKey(cause)) ?? { ...cause, ns: 0, gaps: 0, led: 0, events: 0 };
    merged.set(causeKey(cause), {
      ...sum,
      ns: sum.ns + cause.ns,
      gaps: sum.gaps + cause.gaps,
      led: sum.led + cause.led,
      events: sum.events + cause.events,
      max_ns: Math.max(sum.max_ns, cause.max_ns),
    });
  }
  return [...merged.values()].sort((a, b) => b.ns - a.ns);
}

/**
 * Gives marks to the causes that have the largest part in some gap. There are few marks, so they go
 * alternately to the causes with the most time and to those with the most gaps.
 * @param {CauseTotal[]} totals sorted by time lost
 * @returns {{marked: Map<string, {cause: Cause, mark: Mark}>, hasOthers: boolean}} `marked` is by causeKey
 */
export function chooseMarks(totals) {
  const leading = totals.filter((cause) => cause.led > 0);
  const byGaps = leading.toSorted((a, b) => b.led - a.led);
  const unused = [...CAUSE_MARKS];
  const marked = new Map();
  for (const cause of new Set(leading.flatMap((each, i) => [each, byGaps[i]]))) {
    const mark = causeKey(cause) === "unknown none unknown" ? UNKNOWN_MARK : unused.shift();
    if (mark) marked.set(causeKey(cause), { cause, mark });
  }
  return { marked, hasOthers: marked.size < leading.length };
}
