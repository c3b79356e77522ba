// A card for each entity, with its boxes and relations.

import { colour, html, percent } from "./dom.js";
import { entityOfKey } from "./edits.js";
import { boxName } from "./picture.js";
import { canEdit, isGoldShown, selectedMention, shownRow } from "./state.js";

/** @import { Relation, Scene } from "./api.js" */

/** @type {Record<string, string>} */
const VERBS = { subset: "subset of", part_of: "part of", wears: "wears" };

/** @type {(text: string, confidence: number | null) => string} Gold may state none. */
const howSure = (text, confidence) => (confidence === null ? text : `${text} · ${percent(confidence)}`);

/** @type {(scene: Scene, relation: Relation) => boolean} Corrections of format 1 leave it the model's confidence. */
const isSaid = ({ row, corrections }, { kind, source, target }) =>
  kind === "subset" &&
  corrections.some(
    ({ edit }) =>
      edit.kind === "subset" &&
      edit.holds &&
      entityOfKey(row, edit.part) === source &&
      entityOfKey(row, edit.whole) === target,
  );

/** @type {(scene: Scene, relation: Relation) => HTMLElement} */
function drawRelation(scene, relation) {
  const { kind, target } = relation;
  const text = `${VERBS[kind]} ${target} ${shownRow(scene).entities[target].label}`;
  const confidence = isGoldShown() ? null : isSaid(scene, relation) ? 1 : relation.confidence;
  const remove =
    canEdit() && kind === "subset" && html("button", { "data-superset": target, "aria-label": `Not a ${text}` }, "×");
  return html(
    "span",
    { class: "chip", "data-entity": target, colour: colour(target) },
    howSure(text, confidence),
    remove,
  );
}

/** @type {(scene: Scene) => HTMLElement[]} */
export function drawEntities(scene) {
  const row = shownRow(scene);
  const selected = row.mentions[selectedMention() ?? -1]?.entity_index;
  return row.entities.map(({ label, type, cardinality, confidence, links, expected_category }, at) => {
    const boxes = links.map(({ region_index, link_confidence }) =>
      html(
        "span",
        { class: "chip", "data-region": region_index },
        howSure(boxName(row, region_index), link_confidence),
      ),
    );
    const lack = expected_category !== null && links.length === 0 && `no ${expected_category} box`;
    const relations = row.relations.filter(({ source }) => source === at).map((own) => drawRelation(scene, own));
    const chips = [...boxes, ...(lack ? [html("span", { class: "chip lacking" }, lack)] : []), ...relations];
    const heading = html(
      "div",
      { class: "actions heading" },
      html("b", {}, label),
      html(
        "span",
        { class: "faint brief" },
        `${"▢".repeat(Math.min(links.length, 3))}${relations.length > 0 ? " ↗" : ""}`,
      ),
      html(
        "span",
        { class: "faint detail" },
        [type, cardinality !== null && `count ${cardinality}`].filter(Boolean).join(", "),
      ),
      confidence !== null &&
        html("span", { class: "sure detail", title: "How sure the chain is" }, percent(confidence)),
    );
    const details = chips.length > 0 && html("div", { class: "actions detail" }, ...chips);
    const identity = { "data-entity": at, "data-card": at, colour: colour(at) };
    const number = html("span", { class: "number" }, String(at));
    return html(
      "li",
      { class: at === selected ? "entity selected" : "entity", ...identity },
      number,
      html("div", {}, heading, details),
    );
  });
}
