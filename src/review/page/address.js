// The address holds the whole view, so that a reload, Back and a link all bring it back.

/** @typedef {"words" | "type" | "category" | "order" | "gold"} Filter */
/** @typedef {Record<Filter, string> & { id: string | null }} View An empty filter is its default. With no id, it is the first scene found. */

/** @type {Filter[]} */
export const FILTERS = ["words", "type", "category", "order", "gold"];

/** @type {() => View} */
export function currentView() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const filters = Object.fromEntries(FILTERS.map((name) => [name, parameters.get(name) ?? ""]));
  return /** @type {View} */ ({ id: parameters.get("id"), ...filters });
}

/** @type {(view: View) => string} */
export function addressOf({ id, ...filters }) {
  const parameters = new URLSearchParams(id === null ? {} : { id });
  FILTERS.filter((name) => filters[name]).forEach((name) => parameters.set(name, filters[name]));
  return `#${parameters}`;
}

/** @type {(view: View) => string} The same for two views of one list. */
export const listKey = (view) => addressOf({ ...view, id: null });

/** @type {(view: View, how: "push" | "replace") => void} */
export function setAddress(view, how) {
  history[how === "push" ? "pushState" : "replaceState"](null, "", addressOf(view));
}
