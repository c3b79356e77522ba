// The page's state, and what the pointer and the keyboard do to it.

import { fetchAbout, fetchScene, submit } from "./api.js";
import { differences } from "./differences.js";
import { button, byId, complain, fill, html } from "./dom.js";
import { chain, describe, editsOf, isLinked, overlapped, selectedSpan, setSpan } from "./edits.js";
import { drawFacts } from "./facts.js";
import { markShown, move, shownId, startList } from "./list.js";
import { area, boxName, drawPicture, holders } from "./picture.js";
import { drawCaptions, drawEntities, light } from "./scene.js";

/** @import { Edit, Relation, Row, Scene } from "./api.js" */

const about = await fetchAbout();

/** @type {Scene | null} */
let scene = null;
/** @type {HTMLImageElement | null} */
let picture = null;
/** @type {number | null} The mention that the tools are about. */
let selected = null;
/** @type {"merge" | "subset" | null} What the next mention that is clicked is for. */
let awaiting = null;
let showsGold = false;
let saving = false;

/** @type {(scene: Scene) => Row} */
const shownRow = ({ row, gold }) => (showsGold && gold) || row;

/** @type {() => boolean} */
const canEdit = () => !about.read_only && !(showsGold && scene?.gold);

/** @type {() => Promise<void>} */
async function open() {
  const id = shownId();
  if (id === null) return;
  const image = Object.assign(new Image(), about.pictures ? { src: `picture?${new URLSearchParams({ id })}` } : {});
  const [fetched, decoded] = await Promise.all([
    fetchScene(id),
    image.decode().then(
      () => image,
      () => null,
    ),
  ]);
  if (id !== shownId()) return;
  [scene, picture] = [fetched, decoded];
  select(null);
  markShown(id, fetched.row.reviewed);
}

/** @type {(edit: Edit) => void} */
function correct(edit) {
  const before = scene;
  if (!before || saving) return;
  saving = true;
  /** @type {(after: Scene) => void} */
  const show = (after) => {
    if (scene !== before) return;
    const held = before.row.mentions[selected ?? -1];
    const still = held && edit.kind !== "accept" ? overlapped(after.row, held) : -1;
    scene = after;
    select(still < 0 ? null : still);
    markShown(after.row.image_id, after.row.reviewed);
  };
  /** @type {(error: unknown) => Promise<void>} */
  const recover = (error) => (complain(error), open());
  submit(before, edit)
    .then(show, recover)
    .catch(complain)
    .finally(() => (saving = false));
}

/** @type {(mention: number | null) => void} */
function select(mention) {
  [selected, awaiting] = [mention, null];
  draw();
}

/** @type {() => void} */
function draw() {
  if (!scene) return;
  const [current, row] = [scene, shownRow(scene)];
  const faults = current.gold ? differences(current.row, current.gold) : [];
  /** @type {(entity: number) => number} */
  const first = (entity) => row.mentions.findIndex(({ entity_index }) => entity_index === entity);
  /** @type {(subset: Relation) => void} */
  const unset = ({ source, target }) => correct(editsOf(current, first(source)).subset(first(target), false));
  drawHeader(current);
  fill(byId("picture"), drawPicture(row, picture));
  fill(
    byId("captions"),
    ...drawCaptions(row, selected, new Set(row === current.row ? faults.flatMap(({ mentions }) => mentions) : [])),
  );
  fill(byId("entities"), ...drawEntities(row, canEdit() ? unset : null));
  fill(byId("facts"), ...drawFacts(row));
  const verdict = !current.gold
    ? "Gold lacks this scene"
    : faults.length > 0
      ? "Differences from gold"
      : "The same as gold";
  const lines = faults.map(({ text, mentions }) =>
    html("li", { "data-entity": row === current.row && (row.mentions[mentions[0]]?.entity_index ?? null) }, text),
  );
  fill(byId("differences"), about.gold && html("h3", {}, verdict), html("ul", {}, ...lines));
  const corrections = current.corrections.map(({ number, edit, fault }) => {
    const undo = html(
      "button",
      { click: () => correct({ kind: "undo", undone: number }), "aria-label": `Undo correction ${number}` },
      "Undo",
    );
    return html("li", {}, undo, describe(edit), fault && html("div", { class: "fault" }, `Does not apply: ${fault}`));
  });
  fill(byId("corrections"), corrections.length > 0 && html("h3", {}, "Corrections"), html("ol", {}, ...corrections));
  drawTools();
  document.body.classList.toggle("selecting", selected !== null && canEdit());
  pointAt(null);
}

/** @type {(scene: Scene) => void} */
function drawHeader({ row, gold, corrections }) {
  document.title = `${row.image_id} · entiflow`;
  byId("title").textContent = row.image_id;
  const marks = [
    row.reviewed,
    row.solved === "budget" && "out of budget",
    showsGold && gold && "gold",
    about.read_only && "read-only",
  ];
  const badges = marks.map((mark) =>
    mark ? html("span", { class: `badge ${mark}`, title: mark === "read-only" && about.read_only }, mark) : null,
  );
  const name = [row.file_name, about.pictures && !picture && "(no picture)"].filter(Boolean).join(" ");
  fill(byId("badges"), html("span", { class: "faint" }, name), ...badges);
  const last = corrections.at(-1);
  const toggleGold = () => ((showsGold = !showsGold), select(null));
  fill(
    byId("scene-actions"),
    gold && button("Show gold", "g", toggleGold, { "aria-pressed": String(showsGold) }),
    canEdit() && button("Undo", "u", () => last && correct({ kind: "undo", undone: last.number }), { disabled: !last }),
    canEdit() &&
      button("Accept", "a", () => correct({ kind: "accept" }), {
        class: "primary",
        disabled: row.reviewed === "accepted",
      }),
  );
}

/** @type {() => void} */
function drawTools() {
  const [tools, span] = [byId("tools"), selectedSpan()];
  if (!scene || !canEdit()) return fill(tools);
  const { row } = scene;
  if (span) {
    const label = overlapped(row, span) < 0 ? "Make this a mention" : "Make this the mention's span";
    return fill(
      tools,
      button(label, "e", () => correct(setSpan(row, span)), { mousedown: (event) => event.preventDefault() }),
    );
  }
  if (selected === null) {
    return fill(tools, html("p", { class: "faint" }, "Click a mention to correct it, or select words to set a span."));
  }
  const [at, edits, { phrase, entity_index }] = [selected, editsOf(scene, selected), row.mentions[selected]];
  /** @type {(label: string, key: string, kind: "merge" | "subset") => HTMLElement} */
  const twoStep = (label, key, kind) =>
    button(label, key, () => ((awaiting = awaiting === kind ? null : kind), drawTools()), {
      "aria-pressed": String(awaiting === kind),
    });
  const boxes = [...row.regions.keys()]
    .filter((region) => area(row.regions[region]) > 0)
    .map((region) =>
      html(
        "button",
        { "data-region": region, "aria-pressed": String(isLinked(row, at, region)) },
        boxName(row, region),
      ),
    );
  const hint = {
    merge: "Click a mention of the entity to merge with.",
    subset: "Click a mention of the larger entity.",
  };
  fill(
    tools,
    html(
      "p",
      {},
      html("b", {}, phrase),
      " ",
      html("span", { class: "faint" }, awaiting ? hint[awaiting] : "Click a box to link or unlink it."),
    ),
    html(
      "div",
      { class: "actions" },
      twoStep("Merge with…", "m", "merge"),
      twoStep("Subset of…", "s", "subset"),
      button("Split off", "x", () => correct(edits.split()), { disabled: chain(row, at).length < 2 }),
      button(entity_index === null ? "Visual" : "Nonvisual", "n", () => correct(edits.toggleVisual())),
      button("Remove", "r", () => correct(edits.remove())),
    ),
    html("div", { class: "actions" }, ...boxes),
  );
}

/** @type {(target: EventTarget | null, kind: "mention" | "entity" | "region") => number | null} */
function indexAt(target, kind) {
  const index = target instanceof Element ? target.closest(`[data-${kind}]`)?.getAttribute(`data-${kind}`) : null;
  return index ? Number(index) : null;
}

/** @type {(target: EventTarget | null) => void} */
function pointAt(target) {
  if (!scene) return;
  const [row, region] = [shownRow(scene), indexAt(target, "region")];
  const held = row.mentions[selected ?? -1]?.entity_index ?? null;
  const entity = indexAt(target, "entity") ?? held ?? (region === null ? null : (holders(row, region)[0] ?? null));
  light(row, entity, region);
}

/** @type {(target: EventTarget | null) => void} */
function press(target) {
  const [mention, region] = [indexAt(target, "mention"), indexAt(target, "region")];
  if (!scene || selectedSpan()) return;
  const edits = selected !== null && canEdit() ? editsOf(scene, selected) : null;
  if (mention !== null && edits && awaiting && mention !== selected) correct(edits[awaiting](mention));
  else if (mention !== null) {
    select(mention === selected ? null : mention);
    /** @type {HTMLElement | null} */ (document.querySelector(`[data-mention="${mention}"]`))?.focus();
  } else if (region !== null && edits && !(target instanceof Element && target.closest(".entity")))
    correct(edits.toggleLink(region));
}

/** @type {Record<string, number>} */
const STEPS = { ArrowRight: 1, j: 1, ArrowLeft: -1, k: -1 };

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target instanceof HTMLInputElement && target.type === "search") {
    if (key === "Enter" || key === "Escape") target.blur();
    return;
  }
  const bound = [...document.querySelectorAll("button")].find((candidate) => candidate.dataset.key === key);
  if (Object.hasOwn(STEPS, key)) move(STEPS[key]).catch(complain);
  else if (key === "/") byId("words").focus();
  else if (key === "Escape") select(null);
  else if ((key === "Enter" || key === " ") && indexAt(target, "mention") !== null) press(target);
  else if (bound) bound.click();
  else return;
  event.preventDefault();
});

let hadSpan = false;
document.addEventListener("selectionchange", () => {
  // Drawing again for every click would take a button away between its press and its release.
  const hasSpan = selectedSpan() !== null;
  if (hasSpan || hadSpan) drawTools();
  hadSpan = hasSpan;
});
document.addEventListener("click", ({ target }) => press(target));
document.addEventListener("pointerover", ({ target }) => pointAt(target));
document.addEventListener("focusin", ({ target }) => pointAt(target));
addEventListener("hashchange", () => open().catch(complain));

byId("table").textContent = about.table;
await Promise.all([open(), startList(about)]).catch(complain);
