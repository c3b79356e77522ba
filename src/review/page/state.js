// All that the scene's half of the page is drawn from.

import { fetchAbout } from "./api.js";

/** @import { About, Line, Row, Scene, Span } from "./api.js" */

/**
 * @typedef {object} State
 * @property {About} about
 * @property {Scene | null} scene The one on the screen.
 * @property {string} absence Why there is none.
 * @property {HTMLImageElement | null} picture
 * @property {string | null} pictureFault
 * @property {Span | null} selected The mention that the tools are about. A correction may give it another index.
 * @property {"merge" | "subset" | null} awaiting What the next mention that is clicked is for.
 * @property {Line[]} changes What the last correction changed beside what it says.
 * @property {boolean} showsGold
 */

/** @type {State} */
export const state = {
  about: await fetchAbout(),
  scene: null,
  absence: "",
  picture: null,
  pictureFault: null,
  selected: null,
  awaiting: null,
  changes: [],
  showsGold: false,
};

/** @type {() => boolean} */
export const isGoldShown = () => state.showsGold && Boolean(state.scene?.gold);

/** @type {(scene: Scene) => Row} */
export const shownRow = ({ row, gold }) => (state.showsGold && gold) || row;

/** @type {() => boolean} */
export const canEdit = () => state.scene !== null && !state.scene.read_only && !isGoldShown();

/** @type {(a: Span, b: Span) => number} How many characters they share. */
export const overlap = (a, b) =>
  a.caption_index === b.caption_index
    ? Math.max(0, Math.min(a.char_end, b.char_end) - Math.max(a.char_start, b.char_start))
    : 0;

/** @type {(row: Row, span: Span | null) => number | null} The mention that shares most with a span. */
export function mentionAt(row, span) {
  const shares = row.mentions.map((mention) => (span ? overlap(mention, span) : 0));
  const most = Math.max(0, ...shares);
  return most > 0 ? shares.indexOf(most) : null;
}

/** @type {() => number | null} */
export const selectedMention = () => state.scene && mentionAt(shownRow(state.scene), state.selected);
