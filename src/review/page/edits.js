// What a person does on the page, as the corrections that the server stores. It widens each mention to its entity.

import { boxName } from "./picture.js";
import { mentionAt, overlap } from "./state.js";

/** @import { Edit, Mention, MentionKey, Row, Scene, Span } from "./api.js" */

/** @type {(row: Row, span: Span) => MentionKey} */
export function keyOf(row, { caption_index, char_start, char_end }) {
  const caption = row.captions[caption_index].text;
  const occurrence = row.captions.slice(0, caption_index).filter(({ text }) => text === caption).length;
  return { caption, occurrence, char_start, char_end };
}

/** @type {(row: Row, key: MentionKey) => number | null} The entity that a correction's mention has now. */
export function entityOfKey(row, { caption, occurrence, char_start, char_end }) {
  const caption_index = [...row.captions.keys()].filter((at) => row.captions[at].text === caption)[occurrence];
  return row.mentions[mentionAt(row, { caption_index, char_start, char_end }) ?? -1]?.entity_index ?? null;
}

/** @type {(row: Row, entity: number | null) => Mention[]} */
export const chain = (row, entity) => row.mentions.filter((own) => entity !== null && own.entity_index === entity);

/** @type {(row: Row, mention: Mention, region: number) => boolean} */
export const isLinked = (row, { entity_index }, region) =>
  row.entities[entity_index ?? -1]?.links.some((link) => link.region_index === region) ?? false;

/** @type {(scene: Scene, key: object) => number} Or -1. */
export const regionOfKey = ({ region_keys }, key) =>
  region_keys.findIndex((own) => JSON.stringify(own) === JSON.stringify(key));

/**
 * The mention whose edges a stretch of text would move, and the others that it would remove.
 * @type {(row: Row, span: Span, selected: Span | null) => { moved: Mention | null, removed: Mention[] }}
 */
export function takenBy(row, span, selected) {
  const touched = row.mentions.filter((mention) => overlap(mention, span) > 0);
  const isSelected = (/** @type {Mention} */ mention) => selected !== null && overlap(mention, selected) > 0;
  const moved = touched.find(isSelected) ?? row.mentions[mentionAt(row, span) ?? -1] ?? null;
  return { moved, removed: touched.filter((mention) => mention !== moved) };
}

/** @type {() => Span | null} The text that is selected inside one caption, without spaces at its ends. */
export function selectedSpan() {
  const selection = getSelection();
  const range = selection?.rangeCount ? selection.getRangeAt(0) : null;
  const holder = range?.commonAncestorContainer;
  const line = (holder instanceof Element ? holder : holder?.parentElement)?.closest("[data-caption]");
  const text = range?.toString() ?? "";
  if (!range || !line || !text.trim()) return null;
  const before = new Range();
  before.setStart(line, 0);
  before.setEnd(range.startContainer, range.startOffset);
  const char_start = [...before.toString()].length + text.length - text.trimStart().length;
  return {
    caption_index: Number(line.getAttribute("data-caption")),
    char_start,
    char_end: char_start + [...text.trim()].length,
  };
}

/** @type {(scene: Scene, edit: Edit) => string} */
export function describe(scene, edit) {
  /** @type {(mention: MentionKey) => string} */
  const quoted = ({ caption, char_start, char_end }) => `“${[...caption].slice(char_start, char_end).join("")}”`;
  switch (edit.kind) {
    case "span":
      if (!edit.from) return `${edit.to && quoted(edit.to)} is a mention`;
      return `${quoted(edit.from)} is ${edit.to ? quoted(edit.to) : "no mention"}`;
    case "visual":
      return `${quoted(edit.mention)} is ${edit.visual ? "visual" : "nonvisual"}`;
    case "merge":
      return `${[...new Set(edit.mentions.map(quoted))].join(", ")} are one entity`;
    case "split":
      return `${quoted(edit.mention)} is split from its entity`;
    case "subset":
      return `${quoted(edit.part)} is ${edit.holds ? "a" : "no"} subset of ${quoted(edit.whole)}`;
    case "link": {
      const region = regionOfKey(scene, edit.region);
      const [x, y] = edit.region.bbox.map((side) => Math.round(side ?? 0));
      const name = region < 0 ? `the box at ${x}, ${y}` : boxName(scene.row, region);
      return `${quoted(edit.mention)} ${edit.linked ? "gains" : "loses"} ${name}`;
    }
    default:
      return "The scene is accepted";
  }
}
