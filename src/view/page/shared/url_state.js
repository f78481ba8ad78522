// Keeps what a page shows in the fragment of its URL, so that a link reproduces it and Back undoes a step.

/** Browsers refuse history updates that come faster than about 20 a second. */
const URL_UPDATE_MS = 100;
const URL_RETRY_MS = 2000;

/**
 * The values are strings, and only those that differ from their defaults are in the URL. Anyone can edit a
 * URL, so the page must check each value where it uses it.
 * @template {Record<string, string>} Values
 */
export class UrlState {
  /**
   * @param {Values} defaults
   * @param {() => void} onChange called after each change, also after one by Back or Forward
   */
  constructor(defaults, onChange) {
    this.defaults = defaults;
    this.onChange = onChange;
    this.values = this.read();
    /** The gesture that made the latest change, or "". */
    this.gesture = "";
    /** The timer of an update of the URL that is still to come, or 0. */
    this.timer = 0;
    addEventListener("popstate", () => {
      clearTimeout(this.timer);
      this.timer = 0;
      this.gesture = "";
      this.values = this.read();
      onChange();
    });
  }

  /** @returns {Values} */
  read() {
    const given = [...new URLSearchParams(location.hash.slice(1))];
    return { ...this.defaults, ...Object.fromEntries(given.filter(([key]) => key in this.defaults)) };
  }

  fragment() {
    const changed = Object.entries(this.values).filter(([key, value]) => value !== this.defaults[key]);
    // These characters need no escape in a fragment, and lists are easier to read with them.
    return `#${new URLSearchParams(changed)}`.replace(/%(2C|3A|3B)/g, decodeURIComponent);
  }

  /**
   * Firefox throws if the history is changed too often, as by a key that is held down. The steps until it
   * allows that again then become one.
   * @param {"pushState" | "replaceState"} method
   */
  write(method) {
    try {
      history[method](null, "", this.fragment());
    } catch {
      this.timer ||= setTimeout(() => this.flush(), URL_RETRY_MS);
    }
  }

  /** Writes the current values into the current step of the history. */
  flush() {
    clearTimeout(this.timer);
    this.timer = 0;
    this.write("replaceState");
  }

  /**
   * @param {Partial<Values>} changes
   * @param {string} [gesture] Consecutive changes by one gesture, such as "typing", are one step of the
   *   history.
   */
  change(changes, gesture = "") {
    if (Object.entries(changes).every(([key, value]) => value === this.values[key])) return;
    const continues = gesture !== "" && gesture === this.gesture;
    if (!continues && this.timer) this.flush();
    this.values = { ...this.values, ...changes };
    this.gesture = gesture;
    if (continues) this.timer ||= setTimeout(() => this.flush(), URL_UPDATE_MS);
    else this.write("pushState");
    this.onChange();
  }
}
