// Short names for the frames in the URL. They are hashes of each frame's name and file, and not its number,
// so that a URL still means the same functions after the page has been written again from a new recording.
import { COMMAND, INLINED, LIBRARY } from "./data.js";
import { NO_FRAME } from "./stack_tree.js";

/** @import { ProfileData } from "./data.js" */

// These belong to the 32-bit FNV-1a hash.
const FNV_OFFSET = 0x811c9dc5;
const FNV_PRIME = 0x01000193;

export class FrameKeys {
  /** @param {ProfileData} data */
  constructor({ names, files, flags }) {
    /** @type {Map<number, number>} */
    this.frames = new Map();
    this.hashes = names.map((name, frame) => {
      let hash = FNV_OFFSET ^ (flags[frame] & (INLINED | COMMAND | LIBRARY));
      // The name of a JIT's file contains a pid.
      for (const text of [name, files[frame].replace(/^\[JIT\].*/, "")])
        for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), FNV_PRIME);
      while (this.frames.has(hash)) hash = Math.imul(hash ^ 1, FNV_PRIME);
      this.frames.set(hash, frame);
      return hash;
    });
  }

  /** @param {number} frame */
  keyOf(frame) {
    return frame === NO_FRAME ? "" : (this.hashes[frame] >>> 0).toString(36);
  }

  /** @param {string} key */
  frameOf(key) {
    return (key ? this.frames.get(parseInt(key, 36) | 0) : undefined) ?? NO_FRAME;
  }
}
