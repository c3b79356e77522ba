// What the captions say of the entities.

import { colour, html, percent } from "./dom.js";

/** @import { Fact, Row } from "./api.js" */

/** @type {(word: string, entity: number | null) => HTMLElement} A word that lights its entity, if it has one. */
const party = (word, entity) =>
  html("span", entity === null ? {} : { class: "party", "data-entity": entity, colour: colour(entity) }, word);

/** @type {(fact: Fact) => HTMLElement} */
function drawFact({ subject, predicate, object, subject_index, object_index, kind, caption_indices, confidence }) {
  const captions = caption_indices.map((index) => index + 1).join(", ");
  const title = `${kind}, from caption ${captions}; ${percent(confidence)} sure`;
  const ending = object === null ? [] : [" ", party(object, object_index)];
  return html("span", { class: "fact", title }, party(subject, subject_index), ` ${predicate}`, ...ending);
}

/** @type {(row: Row) => HTMLElement[]} */
export function drawFacts({ facts }) {
  if (facts.length === 0) return [];
  return [html("h3", {}, "Facts"), html("div", { class: "actions" }, ...facts.map(drawFact))];
}
