// A call tree in flat arrays, and the weights of its nodes.

/** The frame of the root, and the value for "no frame". */
export const NO_FRAME = -1;

/**
 * Node 0 is the root. The nodes are in depth-first order, so those below a node are the ones after it and
 * before its end. Every sum over the tree is therefore one pass through the arrays.
 */
export class StackTree {
  /**
   * @param {Int32Array} parents
   * @param {Int32Array} frames
   */
  constructor(parents, frames) {
    this.size = parents.length;
    this.parents = parents;
    this.frames = frames;
    frames[0] = NO_FRAME;
    const ends = new Int32Array(this.size);
    for (let node = this.size - 1; node >= 0; node--) {
      ends[node] ||= node + 1;
      ends[parents[node]] ||= ends[node];
    }
    this.ends = ends;
  }

  /**
   * Adds to each node's weight those of the nodes below it.
   * @param {Float64Array} self
   */
  totalsOf(self) {
    const { parents } = this;
    const totals = self.slice();
    for (let node = this.size - 1; node > 0; node--) totals[parents[node]] += totals[node];
    return totals;
  }

  /**
   * Marks each node that has one of these frames, and all the nodes below it.
   * @param {boolean[]} isWanted for each frame
   */
  below(isWanted) {
    const { frames, ends } = this;
    const marks = new Uint8Array(this.size);
    for (let node = 1; node < this.size;) {
      if (isWanted[frames[node]]) marks.fill(1, node, (node = ends[node]));
      else node++;
    }
    return marks;
  }
}

/**
 * A node's weight has several channels. WEIGHT gives a box its width. Wall time also has the parts of it that
 * were runnable and blocked. A comparison has the cost of each side, and WEIGHT is their mean.
 */
export const WEIGHT = 0;
export const [WHILE_RUNNABLE, WHILE_BLOCKED] = [1, 2];
export const [BEFORE, AFTER] = [1, 2];

export class Weights {
  /**
   * @param {StackTree} tree
   * @param {Float64Array[]} self for each channel, the weight of the stacks that end in each node
   * @param {Float64Array[]} [totals] the same with the nodes below each
   */
  constructor(tree, self, totals = self.map((channel) => tree.totalsOf(channel))) {
    this.tree = tree;
    this.self = self;
    this.totals = totals;
    /** The weight of all stacks, for each channel. */
    this.sums = this.totals.map((channel) => channel[0]);
  }

  /**
   * @param {(from: Float64Array, to: Float64Array) => void} copy moves one channel's weights into a new array
   * @param {StackTree} [tree] that of the new arrays
   */
  derive(copy, tree = this.tree) {
    const self = this.self.map((from) => {
      const to = new Float64Array(tree.size);
      copy(from, to);
      return to;
    });
    return new Weights(tree, self);
  }
}
