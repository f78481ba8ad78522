// The search box, and the rule by which its text matches names.
import { element, listenForShortcuts } from "./elements.js";

/**
 * Finds the names that match, ignoring case. Text that occurs in some name is taken literally, so that
 * `operator[]` and `[unknown]` work as typed. Other text is a regular expression, such as `a|b` or `^parse`.
 * @param {string} text
 * @param {string[]} names
 * @returns {boolean[]} for each name; all false if the text is empty
 */
export function matchNames(text, names) {
  const wanted = text.trim();
  if (!wanted) return names.map(() => false);
  const literal = new RegExp(wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  const matches = names.map((name) => literal.test(name));
  if (matches.includes(true)) return matches;
  try {
    // While `a|b` is typed, `a|` would match every name.
    const pattern = new RegExp(wanted.replace(/(?<!\\)\|$/, "") || "$^", "i");
    return names.map((name) => pattern.test(name));
  } catch {
    return matches;
  }
}

/**
 * Makes the page's search box. The key / moves to it, and Escape in it clears it.
 * @param {string} label such as "Search functions"
 * @param {(text: string) => void} onInput
 */
export function searchBox(label, onInput) {
  const box = element("input", {
    type: "search",
    id: "search",
    placeholder: "Text or regex (/)",
    spellcheck: "false",
    "aria-label": label,
  });
  box.oninput = () => onInput(box.value);
  box.onkeydown = (event) => {
    if (event.key !== "Escape") return;
    box.value = "";
    onInput("");
  };
  listenForShortcuts({
    "/": () => {
      box.focus();
      box.select();
    },
  });
  return box;
}
