// The page of `flame` and `diff`: a flame graph, a timeline, and tables of functions, callers and callees.
// view/export/export_html.c writes its data.
import { onRedrawNeeded, prepareCanvas, themeColour } from "../shared/canvas.js";
import { element } from "../shared/elements.js";
import { formatCount, formatCountOf, formatDuration, formatPercent } from "../shared/format.js";
import { startPage } from "../shared/start.js";
import { describedTable } from "../shared/table.js";
import { EXTRA_PANELS } from "./panels.js";

/** @import { Column } from "../shared/table.js" */

/**
 * @typedef {object} ProfileEvent
 * @property {string} name
 * @property {"samples" | "events" | "ns"} measure what the event's weights count
 * @property {boolean} is_wall if so, a stack whose thread is not running ends in a frame that marks its state
 * @property {Column[]} function_columns
 * @property {Column[]} neighbour_columns those of the tables of callers and callees
 */

/**
 * @typedef {object} PackedProfile
 * @property {ProfileEvent[]} events
 * @property {{event: number, name: string}[]} threads
 * @property {{unseen: object[]}} health
 * @property {string[]} names the name of each frame
 * @property {string[]} files
 * @property {string} details two packed numbers for each frame: file, flags
 * @property {string} nodes two packed numbers for each node: its index minus its parent's, and its frame.
 *   Node 0 is the root.
 * @property {string} weights groups of four packed numbers: node, thread, time slice and weight
 * @property {number} slices the number of time slices; 0 if there is no timeline
 * @property {number} slice_ns
 * @property {boolean} is_diff if so, thread 0 is "before" and thread 1 is "after"
 * @property {number} cost_ratio the earlier side's total cost divided by the later's; 0 compares shares
 */

/** @typedef {ReturnType<typeof unpackProfile>} ProfileData */

/** A box of the flame graph: the stacks that have the same frames up to here. Its children are computed only
 * if it is wide enough to show.
 * @typedef {object} Box
 * @property {number} frame -1 for the root
 * @property {number} weight
 * @property {number} runnable the part of the weight in which the thread was runnable
 * @property {number} blocked likewise
 * @property {number[]} nodes for each stack, its node at this box's level
 * @property {number[]} sources for each stack, the node that it takes its weight from
 * @property {Box | null} parent
 * @property {Box[] | null} children
 * @property {HTMLElement | null} shown its element, while it is drawn
 */

const INLINED = 1;
const KERNEL = 2;
const UNNAMED = 4;
const RUNNABLE = 8;
const BLOCKED = 16;
const ESTIMATE = 32;
const WAIT_WRAPPER = 64;
const ROW_HEIGHT = 18;
const NARROWEST_BOX = 1.5;

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/** Decodes a list of packed numbers. Each base64 digit holds five bits of a number, lowest first. Its sixth
 * bit is set if more digits follow.
 * @param {string} text
 */
function unpack(text) {
  const values = Int8Array.from({ length: 128 }, (_, code) => DIGITS.indexOf(String.fromCharCode(code)));
  let count = 0;
  for (let at = 0; at < text.length; at++) count += 1 - (values[text.charCodeAt(at)] >> 5);
  const numbers = new Float64Array(count);
  for (let at = 0, next = 0, scale = 1; at < text.length; at++) {
    const digit = values[text.charCodeAt(at)];
    numbers[next] += (digit & 31) * scale;
    scale = digit & 32 ? scale * 32 : 1;
    next += 1 - (digit >> 5);
  }
  return numbers;
}

/** @param {PackedProfile} packed */
function unpackProfile(packed) {
  const details = unpack(packed.details);
  const nodes = unpack(packed.nodes);
  const parents = new Int32Array(nodes.length / 2);
  const frames = new Int32Array(parents.length);
  for (let node = 0; node < parents.length; node++) {
    parents[node] = node - nodes[2 * node];
    frames[node] = nodes[2 * node + 1];
  }
  const files = packed.names.map((_, frame) => packed.files[details[2 * frame]]);
  return {
    ...packed,
    files,
    flags: packed.names.map((_, frame) => details[2 * frame + 1]),
    parents,
    frames,
    weights: unpack(packed.weights),
  };
}

/** Each node's self and total weight, and each time slice's weight, for the chosen threads and time range. */
class Weights {
  /**
   * @param {ProfileData} data
   * @param {(thread: number) => boolean} hasThread
   * @param {[number, number] | null} range of slices, inclusive
   */
  constructor(data, hasThread, range) {
    const { weights, parents } = data;
    const chosen = data.threads.map((_, thread) => hasThread(thread));
    this.self = new Float64Array(parents.length);
    this.bySlice = new Float64Array(data.slices);
    for (let i = 0; i < weights.length; i += 4) {
      if (!chosen[weights[i + 1]]) continue;
      const slice = weights[i + 2];
      this.bySlice[slice] += weights[i + 3];
      if (!range || (slice >= range[0] && slice <= range[1])) this.self[weights[i]] += weights[i + 3];
    }
    /** Adds up the stacks whose innermost frames have these flags.
     * @param {number} flags
     */
    const sum = (flags) => {
      const totals = this.self.map((own, node) =>
        (data.flags[data.frames[node]] & flags) === flags ? own : 0,
      );
      for (let node = parents.length - 1; node > 0; node--) totals[parents[node]] += totals[node];
      return totals;
    };
    const hasWall = data.events.some((event) => event.is_wall);
    this.total = sum(0);
    this.runnable = hasWall ? sum(RUNNABLE) : null;
    this.blocked = hasWall ? sum(BLOCKED) : null;
  }
}

class Tree {
  /** @param {ProfileData} data */
  constructor(data) {
    this.data = data;
    this.firstChild = new Int32Array(data.parents.length);
    this.nextSibling = new Int32Array(data.parents.length);
    for (let node = data.parents.length - 1; node > 0; node--) {
      this.nextSibling[node] = this.firstChild[data.parents[node]];
      this.firstChild[data.parents[node]] = node;
    }
  }

  /**
   * Visits each node that has weight and no ancestor with the same key, so that recursion counts only once.
   * @param {Weights} selection
   * @param {(frame: number) => number} keyOf
   * @param {(node: number) => void} visit
   */
  visitOutermost(selection, keyOf, visit) {
    const open = new Int32Array(this.data.names.length + 1);
    // A negative entry marks where the walk leaves that node again.
    for (const pending = [0]; pending.length;) {
      const node = /** @type {number} */ (pending.pop());
      if (node < 0) {
        open[keyOf(this.data.frames[-node])]--;
        continue;
      }
      if (node) {
        if (open[keyOf(this.data.frames[node])]++ === 0) visit(node);
        pending.push(-node);
      }
      for (let child = this.firstChild[node]; child; child = this.nextSibling[child])
        if (selection.total[child]) pending.push(child);
    }
  }

  /**
   * Finds the function that asked for a wait, as analysis/waits/wait_site.c does.
   * @param {number} leaf a node whose frame marks a state
   */
  waitSite(leaf) {
    const { names, frames, parents, flags } = this.data;
    let inUserSpace = 0;
    // The outermost node is the command.
    for (let node = parents[leaf]; parents[node] && names[frames[node]] !== "[cut]"; node = parents[node]) {
      if (!(flags[frames[node]] & WAIT_WRAPPER)) return node;
      if (!inUserSpace && !(flags[frames[node]] & KERNEL)) inUserSpace = node;
    }
    return inUserSpace || leaf;
  }

  /**
   * As in the text report, the samples of inlined code belong to the function it was inlined into, and a wait
   * belongs to its wait site.
   * @param {Weights} selection
   */
  functions(selection) {
    const { names, frames, parents, flags } = this.data;
    const rows = names.map((_, frame) => ({ frame, self: 0, total: 0 }));
    this.visitOutermost(
      selection,
      (frame) => frame,
      (node) => (rows[frames[node]].total += selection.total[node]),
    );
    for (let node = 1; node < parents.length; node++) {
      let owner = flags[frames[node]] & (RUNNABLE | BLOCKED) ? this.waitSite(node) : node;
      while (selection.self[node] && flags[frames[owner]] & INLINED && parents[owner]) owner = parents[owner];
      rows[frames[owner]].self += selection.self[node];
    }
    return rows.filter((row) => row.total);
  }

  /**
   * Computes the children of a box, heaviest first.
   * @param {Box} box
   * @param {Weights} selection
   * @param {boolean} towardsCallers
   * @returns {Box[]}
   */
  split(box, selection, towardsCallers) {
    const { parents, frames, names, flags } = this.data;
    /** @type {Map<number, Box>} */
    const byFrame = new Map();
    /** @type {(node: number, source: number, weight: number) => void} */
    const add = (node, source, weight) => {
      if (!weight || !node) return;
      const frame = frames[node];
      let child = byFrame.get(frame);
      if (!child)
        byFrame.set(
          frame,
          (child = {
            frame,
            weight: 0,
            runnable: 0,
            blocked: 0,
            nodes: [],
            sources: [],
            parent: box,
            children: null,
            shown: null,
          }),
        );
      child.weight += weight;
      if (towardsCallers) {
        child.runnable += flags[frames[source]] & RUNNABLE ? weight : 0;
        child.blocked += flags[frames[source]] & BLOCKED ? weight : 0;
      } else {
        child.runnable += selection.runnable?.[node] ?? 0;
        child.blocked += selection.blocked?.[node] ?? 0;
      }
      child.nodes.push(node);
      child.sources.push(source);
    };
    if (towardsCallers && !box.parent) {
      selection.self.forEach((weight, node) => add(node, node, weight));
    } else if (towardsCallers) {
      box.nodes.forEach((node, i) => add(parents[node], box.sources[i], selection.self[box.sources[i]]));
    } else {
      for (const node of box.nodes)
        for (let child = this.firstChild[node]; child; child = this.nextSibling[child])
          add(child, child, selection.total[child]);
    }
    return [...byFrame.values()].sort(
      (a, b) => b.weight - a.weight || (names[a.frame] < names[b.frame] ? -1 : 1),
    );
  }
}

class ProfilePage {
  /**
   * @param {ProfileData} data
   * @param {HTMLElement} root
   */
  constructor(data, root) {
    this.data = data;
    this.tree = new Tree(data);
    this.event = data.threads[0]?.event ?? 0;
    this.thread = data.is_diff ? 1 : -1;
    /** @type {[number, number] | null} */
    this.range = null;
    this.inverted = false;
    /** @type {boolean[]} */
    this.matches = [];
    this.before = data.is_diff ? new Weights(data, (thread) => thread === 0, null) : null;
    this.selection = new Weights(data, () => false, null);
    this.top = this.zoomed = this.current = this.rootBox();

    this.search = element("input", {
      type: "search",
      id: "search",
      placeholder: "Search (/)",
      "aria-label": "Search functions",
    });
    this.threadChoice = element("select", { id: "thread", "aria-label": "Thread" });
    this.total = element("span", { id: "total" });
    this.matched = element("span", { id: "matched", class: "faint" });
    this.timeline = element("canvas", {
      id: "timeline",
      tabindex: "0",
      role: "img",
      "aria-label": "Timeline: drag, or use the arrow keys, to choose a range",
    });
    this.flame = element("div", {
      id: "flame",
      class: "flame",
      tabindex: "0",
      "aria-label": "Flame graph: arrows move, Enter zooms, Escape zooms out",
    });
    this.status = element("div", { id: "status", class: "status", "aria-live": "polite" });
    this.table = element("div", { id: "functions" });
    this.neighbours = element("div", { id: "neighbours" });
    const lists = element(
      "div",
      { class: "columns" },
      element("div", {}, element("h2", {}, "Functions"), this.table),
      this.neighbours,
    );
    root.append(this.makeControls(), ...(data.slices ? [this.timeline] : []), this.status, this.flame, lists);
    this.chosenFrame = -1;
    this.isNarrowed = false;
    this.searchText = "";
    this.panels = EXTRA_PANELS.flatMap((make) => make(this) ?? []);
    for (const panel of this.panels) root.append(element("h2", {}, panel.title), panel.element);
    this.listen();
    this.listThreads();
    this.select();
  }

  /** @param {number} frame */
  chooseFrame(frame) {
    this.showNeighbours(frame);
  }

  /** @param {number[]} tids */
  showThreads(tids) {
    this.thread = this.data.threads.findIndex(({ name }) => name.endsWith(` ${tids[0]}`));
    this.select();
  }

  /** @returns {Box} */
  rootBox() {
    return {
      frame: -1,
      weight: this.selection.total[0],
      runnable: this.selection.runnable?.[0] ?? 0,
      blocked: this.selection.blocked?.[0] ?? 0,
      nodes: [0],
      sources: [0],
      parent: null,
      children: null,
      shown: null,
    };
  }

  makeControls() {
    const events = element("select", { id: "event", "aria-label": "Event" });
    for (const event of new Set(this.data.threads.map((thread) => thread.event)))
      events.append(new Option(this.data.events[event].name, String(event)));
    events.onchange = () => {
      this.event = Number(events.value);
      this.thread = -1;
      this.listThreads();
      this.select();
    };
    const invert = element("button", { id: "invert", "aria-pressed": "false" }, "Invert");
    invert.onclick = () => {
      this.inverted = !this.inverted;
      invert.setAttribute("aria-pressed", String(this.inverted));
      this.select();
    };
    const reset = element("button", { id: "reset" }, "Reset");
    reset.onclick = () => {
      this.range = null;
      this.search.value = "";
      this.select();
    };
    const choices = this.data.is_diff
      ? [element("span", { class: "faint" }, "Widths are of the second profile. Red grew, blue shrank.")]
      : [events, this.threadChoice];
    const legend = "In wall time, orange is running, green is runnable and blue is blocked.";
    if (!this.data.is_diff && this.data.events.some((event) => event.is_wall))
      choices.push(element("span", { id: "legend", class: "faint" }, legend));
    return element(
      "div",
      { class: "controls" },
      ...choices,
      invert,
      reset,
      this.search,
      this.total,
      this.matched,
    );
  }

  listThreads() {
    this.threadChoice.replaceChildren(new Option("All threads", "-1"));
    this.data.threads.forEach(
      (thread, i) =>
        thread.event === this.event && this.threadChoice.append(new Option(thread.name, String(i))),
    );
  }

  listen() {
    this.threadChoice.onchange = () => {
      this.thread = Number(this.threadChoice.value);
      this.select();
    };
    this.search.oninput = () => this.find();
    this.flame.onkeydown = (event) => this.moveInFlame(event);
    this.timeline.onkeydown = (event) => this.moveRange(event);
    this.timeline.onpointerdown = (event) => this.dragRange(event);
    addEventListener("keydown", (event) => {
      if (event.key === "/" && event.target !== this.search) {
        event.preventDefault();
        this.search.focus();
      } else if (event.key === "Escape") {
        this.zoom(this.top);
      }
    });
    onRedrawNeeded(() => {
      this.drawTimeline();
      this.drawFlame();
    });
  }

  /** What the chosen event's weights count. */
  get measure() {
    return this.data.events[this.event]?.measure ?? "samples";
  }

  /** @param {number} weight */
  amount(weight) {
    return this.measure === "ns" ? formatDuration(weight) : formatCount(weight);
  }

  /** @param {number} frame */
  nameOf(frame) {
    return frame < 0
      ? "all"
      : this.data.names[frame] + (this.data.flags[frame] & INLINED ? " (inlined)" : "");
  }

  select() {
    const { threads, slice_ns } = this.data;
    this.selection = new Weights(
      this.data,
      (thread) => (this.thread < 0 ? threads[thread].event === this.event : thread === this.thread),
      this.range,
    );
    this.top = this.zoomed = this.current = this.rootBox();
    const { weight } = this.top;
    let total =
      this.measure === "ns"
        ? formatDuration(weight)
        : formatCountOf(weight, this.measure === "events" ? "event" : "sample");
    if (this.range) {
      const [first, last] = this.range;
      total += ` from ${formatDuration(first * slice_ns)} to ${formatDuration((last + 1) * slice_ns)}`;
    }
    this.total.textContent = this.data.health.unseen.length ? `${total}, with unseen time` : total;
    this.functions = this.tree.functions(this.selection);
    this.neighbours.replaceChildren(
      element("h2", { class: "faint" }, "Choose a function to see its callers and callees"),
    );
    this.drawTimeline();
    this.find();
    this.describe(this.top);
    for (const panel of this.panels) panel.update();
  }

  find() {
    const wanted = this.search.value.toLowerCase();
    this.matches = this.data.names.map((name) => wanted !== "" && name.toLowerCase().includes(wanted));
    let weight = 0;
    if (wanted)
      this.tree.visitOutermost(
        this.selection,
        (frame) => Number(this.matches[frame]),
        (node) => (weight += this.matches[this.data.frames[node]] ? this.selection.total[node] : 0),
      );
    this.matched.textContent = wanted ? `${formatPercent(weight, this.top.weight)} match` : "";
    this.drawFlame();
    this.drawTable(wanted !== "");
  }

  /** @param {number} weight */
  percentOfAll(weight) {
    return this.top.weight ? (100 * weight) / this.top.weight : 0;
  }

  /** @param {boolean} onlyMatches */
  drawTable(onlyMatches) {
    const rows = (this.functions ?? [])
      .filter((row) => !onlyMatches || this.matches[row.frame])
      .map(({ frame, self, total }) => ({
        frame,
        self: this.percentOfAll(self),
        total: this.percentOfAll(total),
        amount: self,
        symbol: this.nameOf(frame),
        dso: this.data.files[frame],
      }));
    const columns = this.data.events[this.event]?.function_columns ?? [];
    this.table.replaceChildren(
      describedTable(columns, rows, { onChoose: (row) => this.showNeighbours(row.frame) }),
    );
  }

  /** @param {number} frame */
  showNeighbours(frame) {
    const { frames, parents } = this.data;
    const box = this.rootBox();
    this.chosenFrame = frame;
    for (const panel of this.panels) panel.update();
    /** @type {Map<number, number>} */
    const callers = new Map();
    box.nodes = [];
    this.tree.visitOutermost(
      this.selection,
      (each) => each,
      (node) => frames[node] === frame && box.nodes.push(node),
    );
    for (const node of box.nodes)
      if (parents[node])
        callers.set(
          frames[parents[node]],
          (callers.get(frames[parents[node]]) ?? 0) + this.selection.total[node],
        );
    /** @param {{frame: number, weight: number}[]} rows */
    const list = (rows) =>
      describedTable(
        this.data.events[this.event].neighbour_columns,
        rows.map((row) => ({
          frame: row.frame,
          total: this.percentOfAll(row.weight),
          symbol: this.nameOf(row.frame),
        })),
        { limit: 12, onChoose: (row) => this.showNeighbours(row.frame) },
      );
    this.neighbours.replaceChildren(
      element("h2", {}, `Callers of ${this.nameOf(frame)}`),
      list([...callers].map(([caller, weight]) => ({ frame: caller, weight }))),
      element("h2", {}, "Callees"),
      list(this.tree.split(box, this.selection, false)),
    );
  }

  /** In a comparison, returns how much a box grew, as a fraction of the earlier total. When shares are
   * compared, it returns the change of the box's share.
   * @param {Box} box
   */
  growth(box) {
    if (!this.before) return 0;
    const earlier = this.inverted && box.parent ? this.before.self : this.before.total;
    const whole = this.top.weight * (this.data.cost_ratio || 1);
    return (
      box.weight / whole - box.sources.reduce((sum, node) => sum + earlier[node], 0) / this.before.total[0]
    );
  }

  /** @param {Box} box */
  describe(box) {
    let amount = this.amount(box.weight);
    if (this.before) {
      const growth = this.growth(box);
      const basis = this.data.cost_ratio ? "of the earlier total" : "against before";
      amount += `, ${growth >= 0 ? "+" : ""}${formatPercent(growth, 1)} ${basis}`;
    }
    if (!this.before && box.runnable + box.blocked) {
      amount += `: ${formatPercent(box.runnable, box.weight)} runnable`;
      amount += `, ${formatPercent(box.blocked, box.weight)} blocked`;
    }
    const share = formatPercent(box.weight, this.top.weight);
    const file = box.frame >= 0 && this.data.files[box.frame] ? ` in ${this.data.files[box.frame]}` : "";
    this.status.textContent = `${share} (${amount})  ${this.nameOf(box.frame)}${file}`;
  }

  /**
   * @param {Box} box
   * @returns {[number, number]} hue and saturation
   */
  colourOf(box) {
    if (this.before)
      return [this.growth(box) > 0 ? 0 : 215, Math.min(100, 300 * Math.sqrt(Math.abs(this.growth(box))))];
    const flags = box.frame < 0 ? UNNAMED : this.data.flags[box.frame];
    let hash = 0;
    for (const letter of this.nameOf(box.frame).slice(0, 40)) hash = (hash * 31 + letter.charCodeAt(0)) % 997;
    const running = box.weight - box.runnable - box.blocked;
    const isWall = this.data.events[this.event].is_wall;
    if (box.frame >= 0 && Math.max(box.runnable, box.blocked) > running)
      return [(box.blocked >= box.runnable ? 200 : 110) + (hash % 25), flags & ESTIMATE ? 35 : 78];
    const hue = (flags & KERNEL && !isWall ? 185 : 12) + (hash % 38);
    if (flags & UNNAMED) return [hue, 8];
    return [hue, flags & INLINED ? 42 : 78];
  }

  /**
   * @param {Box} box
   * @param {number} depth
   * @param {number} left as a fraction of the graph's width
   * @param {number} width likewise
   */
  makeFrame(box, depth, left, width) {
    const [hue, saturation] = this.colourOf(box);
    const frame = element(
      "div",
      { class: this.matches[box.frame] ? "frame match" : "frame" },
      width * this.width > 16 ? this.nameOf(box.frame) : "",
    );
    frame.style.cssText =
      `top:${depth * ROW_HEIGHT}px;left:${100 * left}%;width:${100 * width}%;` +
      `--hue:${hue};--saturation:${saturation}%`;
    frame.onclick = () => this.zoom(box);
    frame.onmouseenter = () => this.describe(box);
    return (box.shown = frame);
  }

  width = 0;

  drawFlame() {
    const frames = document.createDocumentFragment();
    this.width = this.flame.clientWidth;
    /** @type {Box[]} */
    const above = [];
    for (let box = this.zoomed.parent; box; box = box.parent) above.unshift(box);
    above.forEach((box, depth) =>
      frames.appendChild(this.makeFrame(box, depth, 0, 1)).classList.add("above"),
    );
    let deepest = 0;
    for (const pending = [{ box: this.zoomed, depth: above.length, left: 0 }]; pending.length;) {
      const { box, depth, left } = pending.pop() ?? pending[0];
      frames.append(this.makeFrame(box, depth, left, box.weight / this.zoomed.weight || 1));
      deepest = Math.max(deepest, depth);
      let next = left;
      for (const child of (box.children ??= this.tree.split(box, this.selection, this.inverted))) {
        child.shown = null;
        if ((child.weight / this.zoomed.weight) * this.width >= NARROWEST_BOX)
          pending.push({ box: child, depth: depth + 1, left: next });
        next += child.weight / this.zoomed.weight;
      }
    }
    this.flame.replaceChildren(frames);
    this.flame.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
    this.current.shown?.classList.add("current");
  }

  /** @param {Box} box */
  zoom(box) {
    this.zoomed = this.current = box;
    this.drawFlame();
    this.describe(box);
    if (box.frame >= 0) this.showNeighbours(box.frame);
  }

  /** @param {KeyboardEvent} event */
  moveInFlame(event) {
    const { current } = this;
    const siblings = current.parent?.children ?? [];
    /** @type {Record<string, Box | null | undefined>} */
    const targets = {
      ArrowUp: current.parent,
      ArrowDown: current.children?.[0],
      ArrowLeft: siblings[siblings.indexOf(current) - 1],
      ArrowRight: siblings[siblings.indexOf(current) + 1],
      Enter: current,
    };
    const target = targets[event.key];
    if (!target) return;
    event.preventDefault();
    if (event.key === "Enter" || !target.shown?.isConnected) return this.zoom(target);
    current.shown?.classList.remove("current");
    target.shown.classList.add("current");
    target.shown.scrollIntoView({ block: "nearest" });
    this.describe((this.current = target));
  }

  drawTimeline() {
    if (!this.data.slices) return;
    const height = 56;
    const context = prepareCanvas(this.timeline, height);
    const step = this.timeline.clientWidth / this.data.slices;
    const tallest = Math.max(1, ...this.selection.bySlice);
    context.fillStyle = themeColour("accent");
    this.selection.bySlice.forEach((weight, slice) => {
      context.globalAlpha = !this.range || (slice >= this.range[0] && slice <= this.range[1]) ? 0.85 : 0.22;
      context.fillRect(slice * step, height, Math.max(step - 0.5, 0.5), (-(height - 16) * weight) / tallest);
    });
    context.globalAlpha = 1;
    context.fillStyle = themeColour("faint");
    context.fillText(
      `${formatDuration(this.data.slices * this.data.slice_ns)} in all; drag to choose a range`,
      4,
      12,
    );
  }

  /** @param {PointerEvent} down */
  dragRange(down) {
    /** @param {PointerEvent} event */
    const sliceAt = (event) =>
      Math.max(
        0,
        Math.min(
          this.data.slices - 1,
          Math.floor((event.offsetX / this.timeline.clientWidth) * this.data.slices),
        ),
      );
    const first = sliceAt(down);
    this.timeline.setPointerCapture(down.pointerId);
    this.range = null;
    this.timeline.onpointermove = (event) => {
      this.range = [Math.min(first, sliceAt(event)), Math.max(first, sliceAt(event))];
      this.drawTimeline();
    };
    this.timeline.onpointerup = () => {
      this.timeline.onpointermove = this.timeline.onpointerup = null;
      this.select();
    };
  }

  /**
   * Left and right move the range; up and down widen and narrow it.
   * @param {KeyboardEvent} event
   */
  moveRange(event) {
    const last = this.data.slices - 1;
    const step = Math.ceil(this.data.slices / 20);
    /** @type {Record<string, [number, number]>} */
    const moves = {
      ArrowLeft: [-step, -step],
      ArrowRight: [step, step],
      ArrowUp: [0, step],
      ArrowDown: [0, -step],
    };
    const move = moves[event.key];
    if (!move) return;
    event.preventDefault();
    const [from, to] = this.range ? [this.range[0] + move[0], this.range[1] + move[1]] : [0, 2 * step - 1];
    if (from >= 0 && from <= Math.min(to, last)) this.range = [from, Math.min(to, last)];
    this.select();
  }
}

/**
 * @param {PackedProfile} packed
 * @param {HTMLElement} root
 */
function draw(packed, root) {
  new ProfilePage(unpackProfile(packed), root);
}

startPage(draw);
