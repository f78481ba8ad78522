// The buttons that transform the tree around the chosen function, and the list of active transforms.
import { button, element, listenForShortcuts } from "../shared/elements.js";
import { ChangeDetector } from "../shared/memo.js";
import { LIBRARY } from "./model/data.js";
import { NO_FRAME } from "./model/stack_tree.js";
import { shortFrameName } from "./wording.js";

/** @import { Transform } from "./model/transforms.js" */
/** @import { ProfileView } from "./model/view.js" */

/**
 * The keyboard shortcuts are those of the Firefox Profiler.
 * @type {Record<Transform["kind"], {key: string, action: string, state: string, help: string}>}
 */
const TRANSFORM_TEXTS = {
  focus: { key: "f", action: "Focus", state: "Focused on", help: "Keep only its stacks, from it downwards" },
  merge: { key: "m", action: "Merge", state: "Merged", help: "Give its time and its callees to its callers" },
  drop: { key: "d", action: "Drop", state: "Dropped", help: "Leave out the stacks that contain it" },
  recursion: {
    key: "r",
    action: "Collapse recursion",
    state: "No recursion in",
    help: "Move its inner calls up to its outermost call",
  },
  library: {
    key: "C",
    action: "Collapse library",
    state: "Collapsed",
    help: "Show its file as one function",
  },
};

export class TransformBar {
  /** @param {ProfileView} view */
  constructor(view) {
    this.view = view;
    this.listed = new ChangeDetector();
    this.name = element("span", { id: "chosen", class: "name" });
    const kinds = /** @type {Transform["kind"][]} */ (Object.keys(TRANSFORM_TEXTS));
    this.buttons = kinds.map((kind) => {
      const { key, action, help } = TRANSFORM_TEXTS[kind];
      listenForShortcuts({ [key]: () => this.apply(kind) });
      return { kind, made: button(action, () => this.apply(kind), { id: kind, title: `${help} (${key})` }) };
    });
    this.actions = element("div", { class: "actions" }, this.name, ...this.buttons.map(({ made }) => made));
    this.inForce = element("div", { id: "in-force" });
  }

  /**
   * The frame that a transform would act on, or NO_FRAME.
   * @param {Transform["kind"]} kind
   */
  targetOf(kind) {
    const { data, chosenFrame } = this.view;
    if (kind !== "library" || chosenFrame === NO_FRAME) return chosenFrame;
    return data.files[chosenFrame] && !(data.flags[chosenFrame] & LIBRARY)
      ? data.libraries[chosenFrame]
      : NO_FRAME;
  }

  /** @param {Transform["kind"]} kind */
  apply(kind) {
    const frame = this.targetOf(kind);
    if (frame !== NO_FRAME) this.view.setTransforms([...this.view.transforms, { kind, frame }]);
  }

  listInForce() {
    const { view } = this;
    /** @type {(text: string, undo: () => void) => HTMLElement} */
    const item = (text, undo) => button(text, undo, { class: "in-force", title: `Undo: ${text}` });
    const items = view.transforms.map((transform) =>
      item(`${TRANSFORM_TEXTS[transform.kind].state} ${shortFrameName(view.data, transform.frame)}`, () =>
        view.setTransforms(view.transforms.filter((each) => each !== transform)),
      ),
    );
    if (view.zoomed.parent)
      items.push(
        item(`Zoomed to ${shortFrameName(view.data, view.zoomed.frame)}`, () =>
          view.state.change({ zoom: "" }),
        ),
      );
    const hadFocus = this.inForce.contains(document.activeElement);
    this.inForce.replaceChildren(...items);
    if (hadFocus) (items[0] ?? document.querySelector("[role='tab'][tabindex='0']"))?.focus();
  }

  update() {
    const { data, chosenFrame, transforms, zoomed } = this.view;
    this.name.textContent =
      chosenFrame === NO_FRAME ? "Choose a function:" : shortFrameName(data, chosenFrame);
    this.name.classList.toggle("faint", chosenFrame === NO_FRAME);
    for (const { kind, made } of this.buttons) made.disabled = this.targetOf(kind) === NO_FRAME;
    if (this.listed.hasChanged(transforms, zoomed)) this.listInForce();
  }
}
