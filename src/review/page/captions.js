// The captions, with each mention in its entity's colour.

import { colour, html, percent } from "./dom.js";

/** @import { Row } from "./api.js" */

/** A mention with less is marked, as `audit` counts it. */
const LEAST_SUPPORT = 0.5;

/** @type {(row: Row, selected: number | null, differing: Set<number>, changed: Set<number>) => HTMLElement[]} */
export function drawCaptions(row, selected, differing, changed) {
  /** @type {(at: number) => HTMLElement} */
  function drawMention(at) {
    const { phrase, entity_index, support } = row.mentions[at];
    const marks = [
      "mention",
      entity_index === null && "nonvisual",
      support !== null && support < LEAST_SUPPORT && "unsupported",
      at === selected && "selected",
      differing.has(at) && "differs",
      changed.has(at) && "changed",
    ];
    const identity = {
      "data-mention": at,
      "data-entity": entity_index,
      colour: entity_index !== null && colour(entity_index),
    };
    const title = support !== null && `Support ${percent(support)}`;
    return html(
      "span",
      { class: marks.filter(Boolean).join(" "), tabindex: 0, role: "button", title, ...identity },
      phrase,
    );
  }

  return row.captions.map(({ text }, caption) => {
    // Offsets count code points, and a string's own indices do not.
    const letters = [...text];
    const line = html("li", { "data-caption": caption, dir: "auto" });
    const own = [...row.mentions.entries()].filter(([, mention]) => mention.caption_index === caption);
    let reach = 0;
    for (const [at, { char_start, char_end }] of own.sort((a, b) => a[1].char_start - b[1].char_start)) {
      line.append(letters.slice(reach, char_start).join(""), drawMention(at));
      reach = char_end;
    }
    line.append(letters.slice(reach).join(""));
    return line;
  });
}
