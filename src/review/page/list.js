// The filters, and the list of the scenes that they let through.

import { FILTERS, addressOf, currentView, listKey } from "./address.js";
import { fetchScenes } from "./api.js";
import { byId, fill, html, percent } from "./dom.js";
import { state } from "./state.js";

/** @import { Filter, View } from "./address.js" */
/** @import { Found, Summary } from "./api.js" */

const PAGE = 100;

/** @type {{ key: string | null, found: Found | null }} The stretch of the list that is loaded. */
const list = { key: null, found: null };
/** What is drawn. Drawing the same again would take a link away between its press and its release. */
let drawn = "";
/** The view whose scene the list was last brought to. It does not follow that scene to the end of a queue. */
let located = "";

/** @type {(name: Filter) => HTMLInputElement | HTMLSelectElement} */
const control = (name) => /** @type {HTMLInputElement} */ (byId(name));

/** @type {() => boolean} Whether the server had read all the table. */
export const isListWhole = () => list.found?.whole ?? false;

/** @type {() => void} */
export function startFilters() {
  byId("type").append(...state.about.types.map((name) => new Option(name, name)));
  byId("gold").hidden = !state.about.gold;
}

/** @type {() => Record<Filter, string>} */
export const chosenFilters = () =>
  /** @type {Record<Filter, string>} */ (Object.fromEntries(FILTERS.map((name) => [name, control(name).value])));

/** @type {(view: View) => void} */
export function showFilters(view) {
  offerCategories([view.category]);
  FILTERS.forEach((name) => (control(name).value = view[name]));
}

/** @type {(names: string[]) => void} */
function offerCategories(names) {
  const menu = /** @type {HTMLSelectElement} */ (byId("category"));
  const chosen = menu.value;
  const all = [...new Set([...[...menu.options].map(({ value }) => value), ...names])].filter(Boolean).sort();
  if (all.length === menu.length - 1) return;
  fill(menu, menu.options[0], ...all.map((name) => new Option(name, name, false, name === chosen)));
}

/** @type {(view: View, stretch: Record<string, string | number>) => Promise<Found>} */
const search = ({ words, type, category, order, gold }, stretch) =>
  fetchScenes({ words, type, category, order, gold: gold || "true", ...stretch });

/** @type {(view: View, found: Found) => void} */
function take(view, found) {
  if (listKey(view) !== listKey(currentView())) return;
  Object.assign(list, { key: listKey(view), found });
  offerCategories(found.categories);
  drawList();
}

/** @type {(view: View) => Promise<string | null>} The id of the first scene found, once that is certain. */
export async function find(view) {
  const found = await search(view, {});
  take(view, found);
  if (found.exact) return view.words.trim();
  return found.whole || !view.order ? (found.scenes[0]?.image_id ?? null) : null;
}

/** @type {(view: View) => Promise<Found>} With the ids before and after the view's scene. */
export async function showInList(view) {
  const found = await search(view, { around: view.id ?? "" });
  const isListed = list.key === listKey(view) && list.found?.scenes.some(({ image_id }) => image_id === view.id);
  const isDue = addressOf(view) === addressOf(currentView()) && addressOf(view) !== located;
  if (isDue && found.whole) located = addressOf(view);
  if (isDue && !(isListed && isListWhole())) {
    take(view, found);
    markShown();
  }
  return found;
}

/** @type {(earlier?: number, later?: number) => Promise<void>} Loads the same stretch again, or a longer one. */
export async function refreshList(earlier = 0, later = 0) {
  const view = currentView();
  if (!list.found || list.key !== listKey(view)) return;
  const offset = Math.max(0, list.found.offset - earlier * PAGE);
  const end = list.found.offset + Math.max(list.found.scenes.length, PAGE) + later * PAGE;
  take(view, await search(view, { offset, limit: end - offset }));
}

/** @type {(scene: Summary, order: string) => string | null} */
function noteOf({ image_id, risk, support, reviewed }, order) {
  // The table gets a correction a moment after the page does.
  const mark = image_id === state.scene?.row.image_id ? state.scene.row.reviewed : reviewed;
  if (mark) return mark;
  if (order === "support") return support === null ? null : `support ${percent(support)}`;
  return order === "queue" ? `risk ${risk.toFixed(1)}` : null;
}

/** @type {() => void} */
function drawList() {
  if (!list.found) return;
  const { scenes, offset, matches, images, whole } = list.found;
  const view = currentView();
  const [all, some] = [images, matches].map((count) => count.toLocaleString("en"));
  byId("count").textContent =
    `${matches === images ? all : `${some} of ${all}`} scenes${whole ? "" : ", still reading…"}`;
  const rows = scenes.map((scene) => [scene.image_id, scene.caption, noteOf(scene, view.order)]);
  const content = JSON.stringify([rows, offset, matches, view]);
  if (content === drawn) return;
  drawn = content;
  const items = rows.map(([id, caption, note]) => {
    const attributes = { href: addressOf({ ...view, id }), tabindex: -1, "aria-current": id === view.id };
    const heading = html("b", {}, html("small", {}, note), id);
    return html("li", {}, html("a", attributes, heading, html("span", { class: "faint" }, caption)));
  });
  /** @type {(label: string, command: string) => HTMLElement} */
  const further = (label, command) => html("li", {}, html("button", { "data-list": command }, label));
  const hasMore = offset + scenes.length < matches;
  fill(byId("scenes"), offset > 0 && further("Earlier", "earlier"), ...items, hasMore && further("More", "later"));
}

/** @type {() => void} */
export function markShown() {
  const own = list.found?.scenes.find(({ image_id }) => image_id === state.scene?.row.image_id);
  if (own && state.scene) own.reviewed = state.scene.row.reviewed;
  drawList();
  document.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}
