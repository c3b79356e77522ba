// What a row says that gold does not, and the reverse.

import { boxName } from "./picture.js";

/** @import { Mention, Row } from "./api.js" */
/** @typedef {{ text: string, mentions: number[] }} Difference The mentions are the row's. */

/** @type {(a: Mention, b: Mention) => number} */
const shared = (a, b) =>
  a.caption_index === b.caption_index ? Math.min(a.char_end, b.char_end) - Math.max(a.char_start, b.char_start) : 0;

/** @type {(row: Row, mention: number) => number[]} */
const boxes = (row, mention) =>
  row.entities[row.mentions[mention].entity_index ?? -1]?.links.map((link) => link.region_index) ?? [];

/** @type {(row: Row, first: number, second: number) => string} */
function standing(row, first, second) {
  const [a, b] = [row.mentions[first].entity_index, row.mentions[second].entity_index];
  /** @type {(part: number | null, whole: number | null) => boolean} */
  const below = (part, whole) =>
    row.relations.some(({ kind, source, target }) => kind === "subset" && source === part && target === whole);
  if (a !== null && a === b) return "the same as";
  return below(a, b) ? "a subset of" : below(b, a) ? "a superset of" : "apart from";
}

/** @type {(row: Row, gold: Row) => Difference[]} */
export function differences(row, gold) {
  if (JSON.stringify(row.captions.map(({ text }) => text)) !== JSON.stringify(gold.captions.map(({ text }) => text))) {
    return [{ text: "Gold has other captions, so the two cannot be compared.", mentions: [] }];
  }
  /** @type {Map<string, Difference>} One for each kind of fault of each entity. */
  const found = new Map();
  /** @type {(key: unknown[], text: string, ...mentions: number[]) => void} */
  const note = (key, text, ...mentions) => {
    const known = found.get(String(key)) ?? { text, mentions: [] };
    found.set(String(key), { ...known, mentions: [...known.mentions, ...mentions] });
  };
  const sameBoxes = row.regions.length === gold.regions.length && !row.regions.some((region) => region.detected);
  const partner = row.mentions.map((mention) => {
    const overlaps = gold.mentions.map((other) => shared(mention, other));
    return Math.max(...overlaps) > 0 ? overlaps.indexOf(Math.max(...overlaps)) : -1;
  });
  gold.mentions.forEach(
    ({ phrase }, at) => partner.includes(at) || note(["missed", at], `Gold has the mention “${phrase}”.`),
  );
  for (const [at, { phrase, entity_index }] of row.mentions.entries()) {
    const truth = gold.mentions[partner[at]];
    if (!truth) note(["extra", at], `“${phrase}” is no mention in gold.`, at);
    else if ((truth.entity_index === null) !== (entity_index === null)) {
      note(["visual", at], `“${phrase}” is ${entity_index === null ? "visual" : "nonvisual"} in gold.`, at);
      partner[at] = -1;
    } else if (truth.phrase !== phrase) note(["span", at], `“${phrase}” is “${truth.phrase}” in gold.`, at);
  }
  const paired = [...partner.keys()].filter((at) => partner[at] >= 0);
  /** @type {(at: number) => (number | null)[]} */
  const entities = (at) => [row.mentions[at].entity_index, gold.mentions[partner[at]].entity_index];
  for (const at of paired) {
    const [phrase, own, truth] = [row.mentions[at].phrase, boxes(row, at), boxes(gold, partner[at])];
    /** @type {(all: number[], but: number[]) => string} */
    const only = (all, but) =>
      all
        .filter((box) => sameBoxes && !but.includes(box))
        .map((box) => boxName(row, box))
        .join(", ");
    if (only(own, truth)) note(["wrong", entities(at)], `“${phrase}” should not have ${only(own, truth)}.`, at);
    if (only(truth, own)) note(["missing", entities(at)], `“${phrase}” should have ${only(truth, own)}.`, at);
    for (const other of paired.filter((other) => other > at)) {
      const [said, right] = [standing(row, at, other), standing(gold, partner[at], partner[other])];
      const text = `“${phrase}” is ${right} “${row.mentions[other].phrase}” in gold, not ${said} it.`;
      if (said !== right) note(["pair", [String(entities(at)), String(entities(other))].sort()], text, at, other);
    }
  }
  return [...found.values()];
}
