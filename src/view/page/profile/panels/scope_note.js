// The note with which a panel says that it does not follow the rest of the page.
import { element } from "../../shared/elements.js";

/** @import { PanelHost } from "../panels.js" */

/**
 * A panel's numbers are computed when the page is written, so they cannot follow its controls.
 * @param {PanelHost} page
 * @param {boolean} [ignoresFilters] whether they also ignore some filters that the page was written with
 */
export function scopeNote(page, ignoresFilters = false) {
  const note = element("p", { class: "scope-note" });
  const update = () => {
    const sentences = [
      ignoresFilters ? "Of the page's filters, only --pid, --tid and --comms apply here." : "",
      page.isNarrowed ? "These numbers do not follow the chosen threads, range, zoom or transforms." : "",
    ];
    note.textContent = sentences.join(" ").trim();
    note.hidden = !note.textContent;
  };
  return { element: note, update };
}
