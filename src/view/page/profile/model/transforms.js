// Reshapes the call tree: focus on a function, merge it, drop it, and collapse its recursion or a library.
import { BLOCKED, RUNNABLE } from "./data.js";
import { StackTree } from "./stack_tree.js";

/** @import { ProfileData } from "./data.js" */

/** @typedef {{kind: keyof typeof TRANSFORM_STEPS, frame: number}} Transform */

/**
 * @typedef {object} Transformed
 * @property {StackTree} tree
 * @property {Int32Array | null} moved for each node of the data's tree, its node here or DROPPED. It is null
 *   if there are no transforms.
 */

export const DROPPED = -1;

/** Builds a tree in which no two siblings have the same frame. */
class TreeBuilder {
  /** @param {number} mostNodes */
  constructor(mostNodes) {
    this.size = 1;
    this.parents = new Int32Array(mostNodes);
    this.frames = new Int32Array(mostNodes);
    /** A hash table of the nodes by parent and frame. It is at most half full. */
    this.slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * mostNodes)));
  }

  /**
   * @param {number} parent
   * @param {number} frame
   */
  child(parent, frame) {
    const { parents, frames, slots } = this;
    // The first children of neighbouring parents get neighbouring slots, unless their frames differ.
    let slot = (2 * parent + Math.imul(frame, 0x9e3779b1)) & (slots.length - 1);
    for (let node, step = 1; (node = slots[slot]); slot = (slot + step++) & (slots.length - 1))
      if (parents[node] === parent && frames[node] === frame) return node;
    parents[this.size] = parent;
    frames[this.size] = frame;
    return (slots[slot] = this.size++);
  }

  /** Puts the nodes into depth-first order. `numbers` gives each one's place in it. */
  finish() {
    const sizes = new Int32Array(this.size).fill(1);
    for (let node = this.size - 1; node > 0; node--) sizes[this.parents[node]] += sizes[node];
    const [numbers, nextChild, parents, frames] = [0, 0, 0, 0].map(() => new Int32Array(this.size));
    nextChild[0] = 1;
    for (let node = 1; node < this.size; node++) {
      const parent = this.parents[node];
      const number = (numbers[node] = nextChild[parent]);
      nextChild[parent] += sizes[node];
      nextChild[node] = number + 1;
      parents[number] = numbers[parent];
      frames[number] = this.frames[node];
    }
    return { tree: new StackTree(parents, frames), numbers };
  }
}

/**
 * A step gets a node's frame and the new node of its parent, and returns its own new node. The nodes come in
 * depth-first order.
 * @typedef {(parent: number, frame: number) => number} TransformStep
 */

/** @satisfies {Record<string, (builder: TreeBuilder, target: number, data: ProfileData) => TransformStep>} */
const TRANSFORM_STEPS = {
  focus: (builder, target) => (parent, frame) =>
    parent || frame === target ? builder.child(parent, frame) : 0,
  merge: (builder, target) => (parent, frame) => (frame === target ? parent : builder.child(parent, frame)),
  drop: (builder, target) => (parent, frame) => (frame === target ? DROPPED : builder.child(parent, frame)),
  recursion(builder, target) {
    /** For each new node, the outermost call of the target in its stack, or 0. */
    const outermost = new Int32Array(builder.parents.length);
    return (parent, frame) => {
      if (frame === target && outermost[parent]) return outermost[parent];
      const node = builder.child(parent, frame);
      outermost[node] = frame === target ? node : outermost[parent];
      return node;
    };
  },
  library: (builder, target, data) => (parent, frame) => {
    // The mark of a wait stays, because it says that the time belongs to a caller.
    if (data.libraries[frame] !== target || data.flags[frame] & (RUNNABLE | BLOCKED))
      return builder.child(parent, frame);
    return parent && builder.frames[parent] === target ? parent : builder.child(parent, target);
  },
};

/**
 * @param {string} name
 * @returns {name is Transform["kind"]}
 */
export function isTransformKind(name) {
  return Object.hasOwn(TRANSFORM_STEPS, name);
}

/**
 * @param {ProfileData} data
 * @param {Transformed} earlier
 * @param {Transform} transform
 * @returns {Transformed}
 */
export function applyTransform(data, earlier, { kind, frame }) {
  const { size, parents, frames } = earlier.tree;
  const builder = new TreeBuilder(size);
  const step = TRANSFORM_STEPS[kind](builder, frame, data);
  const moved = new Int32Array(size);
  for (let node = 1; node < size; node++) {
    const parent = moved[parents[node]];
    moved[node] = parent === DROPPED ? DROPPED : step(parent, frames[node]);
  }
  const { tree, numbers } = builder.finish();
  // A focus leaves at the root the stacks that never reach its function.
  if (kind === "focus") numbers[0] = DROPPED;
  for (let node = 0; node < size; node++) if (moved[node] !== DROPPED) moved[node] = numbers[moved[node]];
  return { tree, moved: earlier.moved?.map((node) => (node === DROPPED ? DROPPED : moved[node])) ?? moved };
}
