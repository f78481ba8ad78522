// Shortens a function's name, as view/output/abbreviation.c does.

/** About as much of a name as fits into a row of a table at 800 pixels. */
export const LETTERS_IN_ROW = 60;

/** An angle bracket, or an arrow or an operator's name, whose brackets enclose nothing. */
const BRACKETS = /operator(?:<=>|<<|>>|<|>)|->|[<>]/g;
/** Finds "ssa.Compile" in Go's "cmd/internal/ssa.Compile". */
const AFTER_IMPORT_PATH = /^[a-z\d][\w./-]*\/([\w-]*\..*)/i;
/** Finds "Set.add" in Java's "boolean java.util.Set.add(java.lang.Object)". A class begins with a capital. */
const CLASS_AND_METHOD = /^[^(]*\.([A-Z][\w$<>]*\.[\w$<>]*)(?:\(|$)/;

/**
 * Writes "<…>" for the outermost lists of template arguments, from the left, until the name fits. A bracket
 * that begins the name, as in Rust's "<Type as Trait>::method", holds no arguments.
 * @param {string} name
 * @param {number} letters how many there is room for
 */
function withoutArguments(name, letters) {
  let [kept, unwritten, depth, start] = ["", 0, 0, 0];
  for (const { 0: token, index = 0 } of name.matchAll(BRACKETS)) {
    if (token === "<" && index > 0 && depth++ === 0) start = index + 1;
    if (token !== ">" || !depth || --depth || index - start <= 1) continue;
    kept += `${name.slice(unwritten, start)}…`;
    unwritten = index;
    if (kept.length + name.length - unwritten <= letters) break;
  }
  return kept + name.slice(unwritten);
}

/**
 * A name that is too long loses its import path, its package and signature, or its template arguments. It may
 * then still be too long.
 * @param {string} name
 * @param {number} letters how many there is room for
 */
export function abbreviate(name, letters) {
  if (name.length <= letters) return name;
  const kept = (AFTER_IMPORT_PATH.exec(name) ?? CLASS_AND_METHOD.exec(name))?.[1];
  if (!kept) return withoutArguments(name, letters);
  return kept.length < letters ? `…${kept}` : kept;
}

/**
 * Such as "leaf ← main".
 * @param {string[]} names innermost first
 */
export function describeStack(names) {
  return names.map((name) => abbreviate(name, LETTERS_IN_ROW)).join(" \u2190 ");
}
