// The tabs, of which one panel is open at a time.
import { button, element, listenForShortcuts, moveFocusWithArrows } from "../shared/elements.js";

/** @import { ProfileView } from "./model/view.js" */
/** @import { Panel } from "./panels.js" */

export class Tabs {
  /**
   * @param {ProfileView} view
   * @param {Panel[]} panels
   */
  constructor(view, panels) {
    this.view = view;
    this.panels = panels;
    this.buttons = panels.map(({ id, title }, i) => {
      const open = () => view.state.change({ tab: id });
      listenForShortcuts({
        [i + 1]: () => {
          open();
          this.focusPanel();
        },
      });
      return button(title, open, { role: "tab", id: `tab-${id || "flame"}`, title: `${title} (${i + 1})` });
    });
    this.list = element("div", { role: "tablist" }, ...this.buttons);
    this.panel = element("div", { id: "panel", role: "tabpanel" });
    moveFocusWithArrows(this.list, "button", ["ArrowLeft", "ArrowRight"]);
  }

  focusPanel() {
    const target = this.panel.querySelector("[tabindex='0']") ?? this.list.querySelector("[tabindex='0']");
    /** @type {HTMLElement} */ (target).focus();
  }

  update() {
    const hadFocus = this.panel.contains(document.activeElement);
    const open = this.panels.find(({ id }) => id === this.view.values.tab) ?? this.panels[0];
    this.buttons.forEach((each, i) => {
      each.setAttribute("aria-selected", String(this.panels[i] === open));
      each.tabIndex = this.panels[i] === open ? 0 : -1;
    });
    const isNew = !open.element.isConnected;
    if (isNew) this.panel.replaceChildren(open.element);
    open.update();
    if (isNew && hadFocus) this.focusPanel();
  }
}
