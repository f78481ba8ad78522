// The panel of the contended locks, with their holders and waiters. view/locks/lock_view.c writes its data.
import { describeStack } from "../../shared/abbreviation.js";
import { element } from "../../shared/elements.js";
import { formatCount } from "../../shared/format.js";
import { describedTable } from "../../shared/table.js";
import { scopeNote } from "./scope_note.js";

/** @import { Panel, PanelHost } from "../panels.js" */

/**
 * @param {PanelHost} page
 * @returns {Panel | null}
 */
export function makeLocksPanel(page) {
  const { locks } = page.data;
  if (!locks) return null;
  const details = element("div");
  let chosen = locks.rows[0];

  function showChosen() {
    const stacks = ["holders", "waiters"].map((id) => {
      // A stack arrives as text with " < " between its frames, which is hard to see among C++ templates.
      const rows = chosen[id].map((/** @type {{stack: string}} */ row) => ({
        ...row,
        stack: describeStack(row.stack.split(" < ")),
      }));
      return element("div", { id }, describedTable(locks[`${id}_columns`], rows, { limit: 8 }));
    });
    details.replaceChildren(
      element("h2", { id: "lock" }, chosen.heading),
      element("div", { class: "columns" }, ...stacks),
    );
  }

  const table = describedTable(locks.columns, locks.rows, {
    limit: 8,
    isChosen: (row) => row === chosen,
    onChoose(row) {
      chosen = row;
      showChosen();
    },
  });
  showChosen();
  const scope = scopeNote(page, page.data.ignores_some_filters);
  const cut =
    locks.count > locks.rows.length ? `. The page lists the worst ${formatCount(locks.rows.length)}` : "";
  /** @type {string[]} */
  const notes = locks.health.notes.filter(
    (/** @type {string} */ note) => !page.data.health.notes.includes(note),
  );
  const panel = element(
    "div",
    { id: "locks" },
    scope.element,
    element("p", { id: "locks-summary" }, `${locks.summary}${cut}.`),
    ...notes.map((note) => element("p", { class: "scope-note" }, note)),
    element("div", { id: "lock-list" }, table),
    details,
  );
  return { id: "locks", title: "Locks", element: panel, update: scope.update };
}
