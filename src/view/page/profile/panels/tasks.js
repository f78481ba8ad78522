// The panel of the process tree, with each task's times. view/tasks/task_page.c writes its data.
import { element } from "../../shared/elements.js";
import { formatCount, formatDuration, formatFixed } from "../../shared/format.js";
import { breakableText, describedTable } from "../../shared/table.js";
import { scopeNote } from "./scope_note.js";

/** @import { Column } from "../../shared/table.js" */
/** @import { Panel, PanelHost } from "../panels.js" */

/** Deeper tasks are indented no further, as in the text. */
const DEEPEST_TASK_INDENT = 12;

/**
 * @param {number} elapsed the length of the recording
 * @returns {Column[]}
 */
function taskColumns(elapsed) {
  const share = (/** @type {number} */ ns) => `${(100 * ns) / (elapsed || 1)}%`;
  /** @param {any} row */
  function drawLifetime(row) {
    const style = `margin-left: ${share(row.start_ns)}; width: ${share(row.duration_ns)}`;
    return element("div", { class: "lifetime" }, element("div", { class: "bar", style }));
  }
  /** @param {any} row */
  function drawCommand(row) {
    const style = `padding-left: ${Math.min(row.depth, DEEPEST_TASK_INDENT)}em`;
    return element("div", { style }, breakableText(row.command));
  }
  return [
    { key: "id", title: "Id", type: "integer" },
    {
      key: "start_ns",
      title: "Start",
      type: "duration",
      draw: (row) => (row.started ? `${formatFixed(row.start_ns / 1e9, 3)} s` : "earlier"),
    },
    {
      key: "duration_ns",
      title: "Duration",
      type: "duration",
      draw: (row) => (row.is_whole ? "" : ">") + formatDuration(row.duration_ns),
    },
    {
      key: "running_ns",
      title: "CPU",
      type: "duration",
      draw: (row) => (row.is_estimated ? "~" : "") + formatDuration(row.running_ns),
    },
    { key: "runnable_ns", title: "Runnable", type: "duration" },
    { key: "blocked_ns", title: "Blocked", type: "duration" },
    { key: "start_ns", title: "Alive", type: "duration", draw: drawLifetime },
    { key: "order", title: "Process tree", type: "text", draw: drawCommand },
  ];
}

/**
 * @param {PanelHost} page
 * @returns {Panel | null}
 */
export function makeTasksPanel(page) {
  const { tasks } = page.data;
  if (!tasks) return null;
  /** @type {any[]} */
  const rows = tasks.rows.map((/** @type {any} */ row, /** @type {number} */ order) => ({ ...row, order }));
  /**
   * If the task's id was used again, only its lifetime tells its samples from those of the others.
   * @param {any} row
   */
  function showTask(row) {
    const from = tasks.first_ns + row.start_ns;
    const isReused = rows.some((other) => other.id === row.id && other.start_ns !== row.start_ns);
    page.showThreads(row.tids, isReused ? { from, to: from + row.duration_ns } : undefined);
  }
  const table = describedTable(taskColumns(tasks.elapsed_ns), rows, {
    sortKey: "order",
    limit: 15,
    onChoose: showTask,
  });
  const notes = [
    "Choose a row for its flame graph.",
    rows.length < tasks.row_count &&
      `The page has the ${formatCount(rows.length)} rows with the most CPU time.`,
    rows.some((row) => row.is_estimated) && "A CPU time with ~ is estimated from the samples.",
    rows.some((row) => !row.is_whole) && "A duration with > is only the part that lies within the recording.",
    !tasks.has_command_lines && "For the recorded command lines, write the page with --command-lines.",
  ];
  const scope = scopeNote(page, page.data.ignores_some_filters);
  const panel = element(
    "div",
    { id: "tasks" },
    scope.element,
    element("p", { id: "tasks-summary" }, `${tasks.summary}.`),
    table,
    element("p", { class: "faint" }, notes.filter(Boolean).join(" ")),
  );
  return { id: "tasks", title: "Tasks", element: panel, update: scope.update };
}
