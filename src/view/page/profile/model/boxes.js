// The call tree as the flame graph and the expandable tree show it: from the callers down, or inverted.
import { NO_FRAME, WEIGHT, Weights } from "./stack_tree.js";

/**
 * The stacks that have the same frames up to here. Its children are computed when they are first needed.
 * @typedef {object} Box
 * @property {number} frame
 * @property {Box | null} parent
 * @property {number} depth 0 for the root
 * @property {number[]} sums its weight in each channel
 * @property {number[]} self the part of that whose stacks have it as their innermost frame
 * @property {Box[] | null} children
 * @property {number[]} nodes from the callers down: its nodes in the tree
 * @property {number} first inverted: where its stacks begin in the list of all stacks
 * @property {number} end likewise
 */

/** What the two directions have in common. */
class Boxes {
  /**
   * @param {Weights} weights
   * @param {string[]} names
   */
  constructor(weights, names) {
    this.weights = weights;
    this.names = names;
    this.root = this.makeBox(NO_FRAME, null);
    this.root.sums = weights.sums;
  }

  /**
   * @param {number} frame
   * @param {Box | null} parent
   * @returns {Box}
   */
  makeBox(frame, parent) {
    const depth = parent ? parent.depth + 1 : 0;
    const [sums, self] = [this.weights.sums.map(() => 0), this.weights.sums.map(() => 0)];
    return { frame, parent, depth, sums, self, children: null, nodes: [], first: 0, end: 0 };
  }

  /** @param {Box[]} boxes */
  heaviestFirst(boxes) {
    const { names } = this;
    return boxes.sort(
      (a, b) => b.sums[WEIGHT] - a.sums[WEIGHT] || (names[a.frame] < names[b.frame] ? -1 : 1),
    );
  }
}

export class CalleeBoxes extends Boxes {
  /** @param {Box} box */
  childrenOf(box) {
    if (box.children) return box.children;
    const { tree, totals, self } = this.weights;
    /** @type {Map<number, Box>} */
    const byFrame = new Map();
    for (const parent of box.parent ? box.nodes : [0]) {
      for (let node = parent + 1; node < tree.ends[parent]; node = tree.ends[node]) {
        if (!totals[WEIGHT][node]) continue;
        const child = byFrame.get(tree.frames[node]) ?? this.makeBox(tree.frames[node], box);
        byFrame.set(child.frame, child);
        child.nodes.push(node);
        for (let channel = 0; channel < totals.length; channel++) {
          child.sums[channel] += totals[channel][node];
          child.self[channel] += self[channel][node];
        }
      }
    }
    return (box.children = this.heaviestFirst([...byFrame.values()]));
  }

  /**
   * The weights of the box's stacks alone.
   * @param {Box} box which is not the root
   */
  weightsInside(box) {
    const { tree, self, totals } = this.weights;
    /** @param {Float64Array} from */
    const copyBelow = (from) => {
      const to = new Float64Array(tree.size);
      for (const node of box.nodes) to.set(from.subarray(node, tree.ends[node]), node);
      return to;
    };
    // Only the totals above the box change, so the others are copied instead of being added up again.
    const inside = totals.map(copyBelow);
    for (const node of box.nodes) {
      for (let above = node; above;) {
        above = tree.parents[above];
        inside.forEach((channel, i) => (channel[above] += totals[i][node]));
      }
    }
    return new Weights(tree, self.map(copyBelow), inside);
  }
}

/** Each box owns a stretch of one list of all stacks, and divides it among its children in place. */
export class CallerBoxes extends Boxes {
  /**
   * @param {Weights} weights
   * @param {string[]} names
   */
  constructor(weights, names) {
    super(weights, names);
    const self = weights.self[WEIGHT];
    const leaves = new Int32Array(self.length);
    for (let node = 1; node < self.length; node++) if (self[node]) leaves[this.root.end++] = node;
    /** The node in which each stack ends. */
    this.leaves = leaves.slice(0, this.root.end);
    /** For each stack, its node in the next box to be made. It is 0 once the stack has no more callers. */
    this.callers = this.leaves.slice();
    /** Used while a box is divided: each frame's index among the children, plus one. */
    this.places = new Int32Array(names.length);
  }

  /**
   * Makes the children, and counts the stacks of each in its `end`.
   * @param {Box} box
   */
  weighChildren(box) {
    const { leaves, callers, places } = this;
    const { tree, self } = this.weights;
    /** @type {Box[]} */
    const children = [];
    for (let i = box.first; i < box.end; i++) {
      if (!callers[i]) continue;
      const frame = tree.frames[callers[i]];
      const child = children[(places[frame] ||= children.push(this.makeBox(frame, box))) - 1];
      child.end++;
      for (let channel = 0; channel < self.length; channel++) child.sums[channel] += self[channel][leaves[i]];
    }
    return children;
  }

  /** @param {Box} box */
  childrenOf(box) {
    if (box.children) return box.children;
    const { parents, frames } = this.weights.tree;
    const children = this.weighChildren(box);
    let next = box.first;
    for (const child of children) {
      const count = child.end;
      child.first = child.end = next;
      next += count;
      if (!box.parent) child.self = child.sums;
    }
    const leaves = this.leaves.slice(box.first, box.end);
    const callers = this.callers.slice(box.first, box.end);
    for (let i = 0; i < leaves.length; i++) {
      const at = callers[i] ? children[this.places[frames[callers[i]]] - 1].end++ : next++;
      this.leaves[at] = leaves[i];
      this.callers[at] = parents[callers[i]];
    }
    for (const child of children) this.places[child.frame] = 0;
    return (box.children = this.heaviestFirst(children));
  }

  /**
   * The weights of the box's stacks alone.
   * @param {Box} box which is not the root
   */
  weightsInside(box) {
    return this.weights.derive((from, to) => {
      for (let i = box.first; i < box.end; i++) to[this.leaves[i]] = from[this.leaves[i]];
    });
  }
}

/**
 * The boxes from below the root down to this one.
 * @param {Box} box
 */
export function pathTo(box) {
  const path = [];
  for (let each = box; each.parent; each = each.parent) path.push(each);
  return path.reverse();
}
