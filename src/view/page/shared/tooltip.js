// The page's one tooltip.
import { element } from "./elements.js";

/** Between the tooltip and its point, and between it and the window's edge, in pixels. */
const TOOLTIP_GAP = 14;

const tooltip = element("div", { id: "tooltip", role: "tooltip", hidden: "" });

/**
 * Shows the tooltip beside a point, and inside the window.
 * @param {{clientX: number, clientY: number}} point such as a pointer event
 * @param {string} title
 * @param {[string, string][]} facts each a label and its value; one whose value is empty is left out
 */
export function showTooltip({ clientX, clientY }, title, facts) {
  const lines = facts
    .filter(([, value]) => value)
    .flatMap(([label, value]) => [element("dt", {}, label), element("dd", {}, value)]);
  tooltip.replaceChildren(element("strong", {}, title), element("dl", {}, ...lines));
  tooltip.hidden = false;
  if (!tooltip.isConnected) document.body.append(tooltip);
  const { width, height } = tooltip.getBoundingClientRect();
  const left = Math.min(clientX + TOOLTIP_GAP, document.documentElement.offsetWidth - width - TOOLTIP_GAP);
  const fitsBelow = clientY + TOOLTIP_GAP + height < innerHeight;
  const top = fitsBelow ? clientY + TOOLTIP_GAP : clientY - TOOLTIP_GAP - height;
  tooltip.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}

/**
 * Hides the tooltip whenever the pointer or the focus leaves an element.
 * @param {HTMLElement} owner
 */
export function hideTooltipOnLeaving(owner) {
  owner.addEventListener("pointerleave", hideTooltip);
  owner.addEventListener("focusout", hideTooltip);
}
