// Tells a change from noise, and writes costs as the text of `diff` does. The statistics are done in
// analysis/comparison, and view/export/html_comparison.c writes their results.
import { formatCount, formatFixed } from "../../shared/format.js";
import { sumFunctions } from "./function_sums.js";
import { AFTER, BEFORE } from "./stack_tree.js";

/** @import { ProfileData } from "./data.js" */
/** @import { Weights } from "./stack_tree.js" */

/**
 * @typedef {object} PackedVerdicts
 * @property {number[]} significant the frames whose rows in the text say "grew" or "shrank"
 * @property {{cost: number, margin: number}[]} noise by falling cost: the change that a typical row of that
 *   cost must exceed
 */

/**
 * @typedef {object} ComparedEvent An event that is not compared has only `totals`.
 * @property {string} totals the lines above the table in the text
 * @property {string} unit
 * @property {boolean} is_time if so, the costs are nanoseconds
 * @property {boolean} is_significant the verdict on the total
 * @property {number[]} cost_per_weight for each side
 * @property {PackedVerdicts} self
 * @property {PackedVerdicts} total with callees, as with --children
 */

/**
 * @typedef {{method: string, is_share: boolean, by_file: boolean, events: ComparedEvent[]}} PackedComparison
 */
/** @typedef {"self" | "total"} CostKind */
/** @typedef {"grew" | "shrank" | "~ noise"} Verdict */

/** Sums that were added up in different orders differ by less than this fraction. */
const ROUNDING = 1e-9;

/**
 * @param {number[]} a in each channel
 * @param {number[]} b
 */
function haveSameCosts(a, b) {
  return [BEFORE, AFTER].every((side) => Math.abs(a[side] - b[side]) <= ROUNDING * a[side]);
}

export class Comparison {
  /**
   * @param {ProfileData} data
   * @param {PackedComparison} packed
   * @param {number} event
   * @param {Weights} whole before any transform or zoom
   */
  constructor(data, packed, event, whole) {
    this.isShare = packed.is_share;
    this.byFile = packed.by_file;
    this.event = packed.events[event];
    this.totals = whole.sums;
    this.functions = sumFunctions(data, whole);
    this.significant = {
      self: new Set(this.event.self.significant),
      total: new Set(this.event.total.significant),
    };
  }

  /**
   * @param {number} frame
   * @param {CostKind} kind
   */
  wholeCosts(frame, kind) {
    return this.functions[kind].map((channel) => channel[frame] ?? 0);
  }

  /**
   * @param {number[]} costs in each channel
   * @param {CostKind} kind
   */
  exceedsNoise(costs, kind) {
    const levels = this.event[kind].noise;
    const mean = (costs[BEFORE] + costs[AFTER]) / 2;
    const below = levels.findIndex(({ cost }) => cost <= mean);
    let { margin } = levels.at(below) ?? levels[0];
    if (below > 0) {
      const [low, high] = [levels[below], levels[below - 1]];
      margin += ((high.margin - low.margin) * (mean - low.cost)) / (high.cost - low.cost);
    }
    return Math.abs(changeOf(costs)) > margin;
  }

  /**
   * A function's whole cost gets the verdict of the text. A part of it is judged as a typical row of its size
   * would be, unless the runs have shown that this function varies more than is typical.
   * @param {number} frame
   * @param {number[]} costs in each channel
   * @param {CostKind} kind
   * @returns {Verdict}
   */
  judge(frame, costs, kind) {
    const whole = this.wholeCosts(frame, kind);
    let isSignificant = this.significant[kind].has(frame);
    if (!haveSameCosts(whole, costs))
      isSignificant = this.exceedsNoise(costs, kind) && (isSignificant || !this.exceedsNoise(whole, kind));
    return this.verdictOf(costs, isSignificant);
  }

  /**
   * The same for a box, which may be the root.
   * @param {number} frame
   * @param {number[]} costs
   * @param {boolean} isInverted
   */
  judgeBox(frame, costs, isInverted) {
    if (haveSameCosts(this.totals, costs)) return this.verdictOf(costs, this.event.is_significant);
    const isSelf = isInverted || haveSameCosts(this.wholeCosts(frame, "self"), costs);
    return this.judge(frame, costs, isSelf ? "self" : "total");
  }

  /**
   * @param {number[]} costs
   * @param {boolean} isSignificant
   * @returns {Verdict}
   */
  verdictOf(costs, isSignificant) {
    if (!isSignificant) return "~ noise";
    return costs[AFTER] > costs[BEFORE] ? "grew" : "shrank";
  }

  /**
   * Writes a cost without the event's `unit`.
   * @param {number} cost
   */
  formatCost(cost) {
    if (this.isShare) return `${formatFixed(100 * cost, 2)}%`;
    if (this.event.is_time) return formatFixed(cost / 1e6, 1);
    return cost < 1000 ? String(Number(cost.toPrecision(4))) : formatCount(cost);
  }

  /**
   * The same for the change between two costs. That of two shares is in percentage points.
   * @param {number[]} costs
   */
  formatChange(costs) {
    const change = changeOf(costs);
    return (change < 0 ? "-" : "+") + this.formatCost(Math.abs(change)).replace("%", "");
  }
}

/**
 * The later cost minus the earlier.
 * @param {number[]} costs
 */
export function changeOf(costs) {
  const change = costs[AFTER] - costs[BEFORE];
  return Math.abs(change) <= ROUNDING * costs[BEFORE] ? 0 : change;
}

/**
 * The later cost's change as a fraction of the earlier cost. It is infinite for a new cost.
 * @param {number[]} costs
 */
export function relativeChange(costs) {
  return changeOf(costs) / costs[BEFORE] || 0;
}

/** @param {number} fraction */
export function formatRelativeChange(fraction) {
  if (fraction === Infinity) return "new";
  return `${fraction < 0 ? "-" : "+"}${formatFixed(Math.abs(100 * fraction), 0)}%`;
}
