// Avoids computing or drawing something again when nothing that it depends on has changed.

/**
 * Returns a function that calls `compute` only if an argument differs from that of its previous call.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...given: Arguments) => Result} compute
 * @returns {(...given: Arguments) => Result}
 */
export function memoised(compute) {
  /** @type {{given: Arguments, result: Result} | undefined} */
  let last;
  return (...given) => {
    if (!last?.given.every((each, i) => each === given[i])) last = { given, result: compute(...given) };
    return last.result;
  };
}

/** Says whether any of some values differs from what it was at the previous check. */
export class ChangeDetector {
  constructor() {
    this.stampOf = memoised((/** @type {unknown[]} */ ...values) => values);
    /** @type {unknown} */
    this.stamp = null;
  }

  /** @param {unknown[]} values */
  hasChanged(...values) {
    const earlier = this.stamp;
    this.stamp = this.stampOf(...values);
    return this.stamp !== earlier;
  }
}
