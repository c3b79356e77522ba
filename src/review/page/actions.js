// What each action does, once it is its turn. One that cannot be done says why.

import { Refusal, submit } from "./api.js";
import { draw } from "./draw.js";
import { chain, isLinked, keyOf, regionOfKey, takenBy } from "./edits.js";
import { markShown } from "./list.js";
import { reloadScene } from "./navigation.js";
import { messageOf, tell } from "./notice.js";
import { loseSight, pointerLifted } from "./queue.js";
import { canEdit, isGoldShown, mentionAt, overlap, shownRow, state } from "./state.js";

/** @import { Edit, Mention, RegionKey, Scene, Span } from "./api.js" */

/** @type {(reason: string) => never} */
function refuse(reason) {
  // The actions that are waiting counted on this one.
  loseSight();
  throw new Error(`${reason}. Nothing was saved.`);
}

/** @type {(scene: Scene) => void} */
function requireEditable(scene) {
  if (scene.read_only) refuse(scene.read_only);
  if (isGoldShown()) refuse("These are gold's labels; g shows the table's");
}

/** @type {(scene: Scene, span: Span | null) => Mention} */
function mentionOf(scene, span) {
  requireEditable(scene);
  return scene.row.mentions[mentionAt(scene.row, span) ?? -1] ?? refuse("Select a mention first");
}

/** @type {(scene: Scene, edit: Edit) => Promise<void>} */
async function save(scene, edit) {
  requireEditable(scene);
  try {
    const { changes, ...after } = await submit(scene, edit);
    await pointerLifted();
    const selected = edit.kind === "accept" ? null : state.selected;
    Object.assign(state, { scene: after, changes, selected, awaiting: null });
    draw();
    markShown();
  } catch (error) {
    loseSight();
    const outcome = error instanceof Refusal ? "Nothing was saved." : "The list of corrections shows what is saved.";
    tell(`${messageOf(error).replace(/\.$/, "")}. ${outcome}`);
    await reloadScene().catch(() => {});
  }
}

/** @type {(span: Span | null) => void} */
export function select(span) {
  Object.assign(state, { selected: span, awaiting: null });
  draw();
}

/** @type {(scene: Scene, span: Span) => Promise<void>} It is selected, or is the second of a merge or a subset. */
export async function pressMention(scene, span) {
  const isSelected = state.selected !== null && overlap(span, state.selected) > 0;
  if (isSelected || !state.awaiting) {
    select(isSelected ? null : span);
    const shown = document.querySelector(`[data-mention="${mentionAt(shownRow(scene), span)}"]`);
    return /** @type {HTMLElement | null} */ (shown)?.focus();
  }
  const [own, other] = [mentionOf(scene, state.selected), mentionOf(scene, span)];
  const [part, whole] = [keyOf(scene.row, own), keyOf(scene.row, other)];
  if (state.awaiting === "subset") return save(scene, { kind: "subset", part, whole, holds: true });
  if (chain(scene.row, own.entity_index).includes(other)) refuse("Those are one entity already");
  return save(scene, { kind: "merge", mentions: [part, whole] });
}

/** @type {(scene: Scene, region: RegionKey) => Promise<void>} */
export async function pressBox(scene, region) {
  if (!canEdit() || mentionAt(scene.row, state.selected) === null) return;
  const mention = mentionOf(scene, state.selected);
  if (state.awaiting) refuse("Click a mention and not a box, or press Esc");
  const linked = !isLinked(scene.row, mention, regionOfKey(scene, region));
  return save(scene, { kind: "link", mention: keyOf(scene.row, mention), region, linked });
}

/** @type {(scene: Scene, part: Span, whole: Span) => Promise<void>} */
export function removeSubset(scene, part, whole) {
  const [partKey, wholeKey] = [part, whole].map((span) => keyOf(scene.row, mentionOf(scene, span)));
  return save(scene, { kind: "subset", part: partKey, whole: wholeKey, holds: false });
}

/** @type {(scene: Scene, span: Span | null) => Promise<void>} */
export function setSpan(scene, span) {
  if (!span) refuse("Select some words of one caption first");
  const { moved } = takenBy(scene.row, span, state.selected);
  return save(scene, { kind: "span", from: moved && keyOf(scene.row, moved), to: keyOf(scene.row, span) });
}

/** @type {(scene: Scene, number?: number) => Promise<void>} The last correction, or the one of this number. */
export async function undo(scene, number = scene.corrections.at(-1)?.number) {
  const place = scene.corrections.findIndex((correction) => correction.number === number);
  if (number === undefined || place < 0) refuse("There is no such correction to undo");
  const later = scene.corrections.slice(place + 1);
  if (later.some(({ edit }) => edit.kind === "accept")) {
    refuse("The scene was accepted with this correction in it; undo the acceptance first");
  }
  await save(scene, { kind: "undo", undone: number });
  if (later.length > 0 && state.scene?.redo?.number === number && state.changes.length === 0) {
    tell("That is undone, and with the later corrections the labels come out the same", "news");
  }
}

/** @type {(scene: Scene, kind: "merge" | "subset") => void} */
function awaitMention(scene, kind) {
  mentionOf(scene, state.selected);
  state.awaiting = state.awaiting === kind ? null : kind;
  draw();
}

/** @type {Record<string, (scene: Scene) => void | Promise<void>>} Those that need no more than the selected mention. */
export const COMMANDS = {
  merge: (scene) => awaitMention(scene, "merge"),
  subset: (scene) => awaitMention(scene, "subset"),
  split(scene) {
    const mention = mentionOf(scene, state.selected);
    if (chain(scene.row, mention.entity_index).length < 2) refuse("That mention has no others to be split from");
    return save(scene, { kind: "split", mention: keyOf(scene.row, mention), from: [] });
  },
  visual(scene) {
    const mention = mentionOf(scene, state.selected);
    return save(scene, { kind: "visual", mention: keyOf(scene.row, mention), visual: mention.entity_index === null });
  },
  remove: (scene) => save(scene, { kind: "span", from: keyOf(scene.row, mentionOf(scene, state.selected)), to: null }),
  undo: (scene) => undo(scene),
  redo: (scene) => save(scene, { kind: "redo", redone: scene.redo?.number ?? refuse("There is nothing to redo") }),
  accept: (scene) =>
    scene.row.reviewed === "accepted" ? tell("The scene is accepted already", "news") : save(scene, { kind: "accept" }),
  gold(scene) {
    if (!scene.gold) return tell("There is no gold for this scene", "news");
    state.showsGold = !state.showsGold;
    select(null);
  },
};
