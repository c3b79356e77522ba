// The search, and the list of the scenes that it finds.

import { fetchScenes } from "./api.js";
import { byId, complain, fill, html } from "./dom.js";

/** @import { About, Summary } from "./api.js" */

/** @type {(id: string) => HTMLInputElement} */
const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @type {() => string | null} */
export const shownId = () => new URLSearchParams(location.hash.slice(1)).get("id");

/** @type {(id: string) => string} */
const address = (id) => `#${new URLSearchParams({ id })}`;

/** @type {Summary[]} */
let scenes = [];
let matches = 0;
let latestSearch = 0;

/** @type {(how: "jump" | "stay" | "more") => Promise<void>} With "jump" the first scene found is opened. */
async function search(how) {
  const [own, offset] = [++latestSearch, how === "more" ? scenes.length : 0];
  const query = Object.fromEntries(["words", "type", "category", "order"].map((name) => [name, field(name).value]));
  const found = await fetchScenes({ ...query, gold: String(field("with-gold").checked), offset: String(offset) });
  if (own !== latestSearch) return;
  [scenes, matches] = [[...scenes.slice(0, offset), ...found.scenes], found.matches];
  const [all, some] = [found.images, matches].map((count) => count.toLocaleString("en"));
  byId("count").textContent =
    `${matches === found.images ? all : `${some} of ${all}`} scenes${found.whole ? "" : ", still reading…"}`;
  const categories = /** @type {HTMLSelectElement} */ (byId("category"));
  if (categories.length !== found.categories.length + 1) {
    const options = found.categories.map((name) => new Option(name, name, false, name === query.category));
    fill(categories, categories.options[0], ...options);
  }
  draw();
  const first = found.exact ? query.words.trim() : scenes[0]?.image_id;
  if (first !== undefined && (how === "jump" || shownId() === null)) location.replace(address(first));
  const again = first === undefined && how === "jump" ? "jump" : "stay";
  if (!found.whole) setTimeout(() => own === latestSearch && search(again).catch(complain), 400);
}

/** @type {() => void} */
function draw() {
  const items = scenes.map(({ image_id, caption, risk, reviewed }) => {
    const note = reviewed ?? (field("order").value === "queue" && `risk ${risk.toFixed(1)}`);
    const attributes = { href: address(image_id), tabindex: -1, "aria-current": image_id === shownId() };
    return html(
      "li",
      {},
      html(
        "a",
        attributes,
        html("b", {}, html("small", {}, note), image_id),
        html("span", { class: "faint" }, caption),
      ),
    );
  });
  const more =
    scenes.length < matches && html("li", {}, html("button", { click: () => search("more").catch(complain) }, "More"));
  fill(byId("scenes"), ...items, more);
}

/** @type {(id: string, reviewed: string | null) => void} */
export function markShown(id, reviewed) {
  scenes = scenes.map((scene) => (scene.image_id === id ? { ...scene, reviewed } : scene));
  draw();
  document.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}

/** @type {(steps: number) => Promise<void>} */
export async function move(steps) {
  const next = scenes.findIndex(({ image_id }) => image_id === shownId()) + steps;
  if (next >= scenes.length && scenes.length < matches) await search("more");
  if (scenes[next]) location.hash = address(scenes[next].image_id);
}

/** @type {(about: About) => Promise<void>} */
export function startList({ types, gold }) {
  byId("type").append(...types.map((name) => new Option(name, name)));
  byId("gold-filter").hidden = !gold;
  for (const name of ["words", "type", "category", "order", "with-gold"]) {
    byId(name).addEventListener("input", () => search("jump").catch(complain));
  }
  return search("stay");
}
