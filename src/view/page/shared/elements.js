// Builds the elements of a page.

/** Creates an element. Strings among the children become text nodes, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * @param {string} label
 * @param {() => void} onClick
 * @param {Record<string, string>} [attributes]
 */
export function button(label, onClick, attributes = {}) {
  const made = element("button", attributes, label);
  made.onclick = onClick;
  return made;
}

/**
 * Runs the action that a pressed key names, unless the key is one of the browser's shortcuts.
 * @param {KeyboardEvent} event
 * @param {Record<string, () => void>} actions by the name of the key, such as "ArrowUp" or "f"
 */
export function runKeyAction(event, actions) {
  if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  event.stopPropagation();
  actions[event.key]();
}

/**
 * Listens for keys anywhere on the page, except where they are typed into a control.
 * @param {Record<string, () => void>} actions
 */
export function listenForShortcuts(actions) {
  addEventListener("keydown", (event) => {
    const isTyped = event.target instanceof Element && event.target.matches("input, select");
    if (!isTyped) runKeyAction(event, actions);
  });
}

/**
 * Lets two arrow keys move the focus among the items of a list, so that the list needs only one tab stop. Its
 * first item must have a tabindex of 0, and the others -1.
 * @param {HTMLElement} list
 * @param {string} selector of the items
 * @param {[string, string]} [keys] those for the previous and the next item
 */
export function moveFocusWithArrows(list, selector, [previous, next] = ["ArrowUp", "ArrowDown"]) {
  list.addEventListener("keydown", (event) => {
    const items = /** @type {HTMLElement[]} */ ([...list.querySelectorAll(selector)]);
    const at = items.findIndex((item) => item === event.target);
    /** @param {HTMLElement | undefined} item */
    const moveTo = (item) => {
      if (!item) return;
      for (const each of items) each.tabIndex = each === item ? 0 : -1;
      item.focus();
    };
    if (at >= 0)
      runKeyAction(event, { [previous]: () => moveTo(items[at - 1]), [next]: () => moveTo(items[at + 1]) });
  });
}
