// Captions and entities, and lighting one entity up everywhere.

import { byId, colour, html, percent } from "./dom.js";
import { boxName } from "./picture.js";

/** @import { Relation, Row } from "./api.js" */

/** A mention with less is marked, as `audit` counts it. */
const LEAST_SUPPORT = 0.5;

/** @type {(row: Row, selected: number | null, differing: Set<number>) => HTMLElement[]} */
export function drawCaptions(row, selected, differing) {
  return row.captions.map(({ text }, caption) => {
    // Offsets count code points, and a string's own indices do not.
    const [letters, line] = [[...text], html("li", { "data-caption": caption, dir: "auto" })];
    const own = [...row.mentions.entries()].filter(([, mention]) => mention.caption_index === caption);
    let reach = 0;
    own.sort((a, b) => a[1].char_start - b[1].char_start);
    for (const [at, { char_start, char_end, entity_index, support }] of own) {
      const marks = [
        "mention",
        entity_index === null && "nonvisual",
        support !== null && support < LEAST_SUPPORT && "unsupported",
        at === selected && "selected",
        differing.has(at) && "differs",
      ];
      const identity = {
        "data-mention": at,
        "data-entity": entity_index,
        colour: entity_index !== null && colour(entity_index),
      };
      const title = support !== null && `Support ${percent(support)}`;
      const attributes = { class: marks.filter(Boolean).join(" "), tabindex: 0, role: "button", title, ...identity };
      line.append(
        letters.slice(reach, char_start).join(""),
        html("span", attributes, letters.slice(char_start, char_end).join("")),
      );
      reach = char_end;
    }
    line.append(letters.slice(reach).join(""));
    return line;
  });
}

/** @type {Record<string, string>} */
const VERBS = { subset: "subset of", part_of: "part of", wears: "wears" };

/** @type {(row: Row, unset: ((subset: Relation) => void) | null) => HTMLElement[]} */
export function drawEntities(row, unset) {
  return row.entities.map((entity, at) => {
    const links = entity.links.map(({ region_index, link_confidence }) =>
      html(
        "span",
        { class: "chip", "data-region": region_index },
        `${boxName(row, region_index)} · ${percent(link_confidence)}`,
      ),
    );
    const relations = row.relations
      .filter(({ source }) => source === at)
      .map((relation) => {
        const text = `${VERBS[relation.kind]} ${relation.target} ${row.entities[relation.target].label}`;
        const remove =
          unset &&
          relation.kind === "subset" &&
          html("button", { click: () => unset(relation), "aria-label": `Not a ${text}` }, "×");
        const identity = { "data-entity": relation.target, colour: colour(relation.target) };
        return html("span", { class: "chip", ...identity }, `${text} · ${percent(relation.confidence)}`, remove);
      });
    const heading = html(
      "div",
      { class: "actions" },
      html("b", {}, entity.label),
      html("span", { class: "faint" }, `${entity.type}, count ${entity.cardinality}`),
      html("span", { class: "sure", title: "How sure the chain is" }, percent(entity.confidence)),
    );
    const isUnboxed = entity.expected_category !== null && links.length === 0;
    const lack = isUnboxed ? [html("span", { class: "chip lacking" }, `no ${entity.expected_category} box`)] : [];
    const chips = [...links, ...lack, ...relations];
    const details = chips.length > 0 && html("div", { class: "actions" }, ...chips);
    const number = html("span", { class: "number" }, String(at));
    return html(
      "li",
      { class: "entity", "data-entity": at, colour: colour(at) },
      number,
      html("div", {}, heading, details),
    );
  });
}

/** @type {(row: Row, entity: number | null, region?: number | null) => void} Lights an entity's chain and boxes, or one box. */
export function light(row, entity, region = null) {
  const boxes =
    region !== null ? [region] : entity === null ? [] : row.entities[entity].links.map((link) => link.region_index);
  document.body.classList.toggle("lighting", entity !== null);
  byId("picture").style.setProperty("--lit", entity === null ? "#8b8d92" : colour(entity));
  for (const node of document.querySelectorAll(".mention, .entity, .party")) {
    node.classList.toggle("lit", entity !== null && node.getAttribute("data-entity") === String(entity));
  }
  for (const node of document.querySelectorAll(".region")) {
    node.classList.toggle("lit", boxes.includes(Number(node.getAttribute("data-region"))));
  }
}
