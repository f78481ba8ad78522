// The tabs that follow the page's own. To add one, write a function that makes a Panel, and list it here.
import { makeLocksPanel } from "./panels/locks.js";
import { makeSourcePanel } from "./panels/source.js";
import { makeTasksPanel } from "./panels/tasks.js";

/** @import { TimeRange } from "../shared/time_axis.js" */

/**
 * What a panel may use of the page.
 * @typedef {object} PanelHost
 * @property {any} data the members that export_html.c wrote, and `names` and `files` by frame
 * @property {number} event the index of the chosen event
 * @property {number} chosenFrame the function that the user chose last, or -1
 * @property {boolean} isNarrowed whether threads, a range, a zoom or a transform leave out some samples
 * @property {string} searchText
 * @property {(frame: number) => void} chooseFrame
 * @property {(tids: number[], range?: TimeRange) => void} showThreads shows the flame graph of these threads,
 *   and of this range on the recording's clock
 */

/**
 * @typedef {object} Panel
 * @property {string} id its name in the URL
 * @property {string} title of its tab
 * @property {HTMLElement} element
 * @property {() => void} update called when it is opened, and after each change while it is open
 */

/**
 * Each returns null if the page has no data for its panel.
 * @type {((page: PanelHost) => Panel | null)[]}
 */
export const EXTRA_PANELS = [makeSourcePanel, makeLocksPanel, makeTasksPanel];
