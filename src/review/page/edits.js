// What a person does on the page, as the corrections that the server stores.

/** @import { Edit, MentionKey, Row, Scene, Span } from "./api.js" */

/** @type {(row: Row, span: Span) => MentionKey} */
function key(row, { caption_index, char_start, char_end }) {
  const caption = row.captions[caption_index].text;
  const occurrence = row.captions.slice(0, caption_index).filter(({ text }) => text === caption).length;
  return { caption, occurrence, char_start, char_end };
}

/** @type {(row: Row, mention: number) => number[]} */
export function chain(row, mention) {
  const entity = row.mentions[mention].entity_index;
  return entity === null
    ? [mention]
    : [...row.mentions.keys()].filter((at) => row.mentions[at].entity_index === entity);
}

/** @type {(row: Row, mention: number, region: number) => boolean} */
export const isLinked = (row, mention, region) =>
  row.entities[row.mentions[mention].entity_index ?? -1]?.links.some((link) => link.region_index === region) ?? false;

/** @type {(row: Row, span: Span) => number} The first mention that overlaps it, or -1. */
export const overlapped = (row, span) =>
  row.mentions.findIndex(
    (own) =>
      own.caption_index === span.caption_index && own.char_start < span.char_end && span.char_start < own.char_end,
  );

/** @type {(row: Row, span: Span) => Edit} */
export function setSpan(row, span) {
  const old = row.mentions[overlapped(row, span)];
  return { kind: "span", from: old ? key(row, old) : null, to: key(row, span) };
}

/**
 * The edits of one mention, by its index.
 * @param {Scene} scene
 * @param {number} at
 */
export function editsOf({ row, region_keys }, at) {
  /** @type {(mention: number) => MentionKey} */
  const named = (mention) => key(row, row.mentions[mention]);
  const mention = named(at);
  return {
    /** @type {() => Edit} */
    remove: () => ({ kind: "span", from: mention, to: null }),
    /** @type {() => Edit} */
    toggleVisual: () => ({ kind: "visual", mention, visual: row.mentions[at].entity_index === null }),
    /** @type {() => Edit} */
    split: () => ({
      kind: "split",
      mention,
      from: chain(row, at)
        .filter((other) => other !== at)
        .map(named),
    }),
    /** @type {(other: number) => Edit} */
    merge: (other) => ({ kind: "merge", mentions: [...chain(row, at), ...chain(row, other)].map(named) }),
    /** @type {(whole: number, holds?: boolean) => Edit} */
    subset: (whole, holds = true) => ({ kind: "subset", part: mention, whole: named(whole), holds }),
    /** @type {(region: number) => Edit} */
    toggleLink: (region) => ({
      kind: "link",
      mention,
      region: region_keys[region],
      linked: !isLinked(row, at, region),
    }),
  };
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

/** @type {(edit: Edit) => string} */
export function describe(edit) {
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
    case "link":
      return `${quoted(edit.mention)} ${edit.linked ? "gains" : "loses"} a box`;
    default:
      return "The scene is accepted";
  }
}
