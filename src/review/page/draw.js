// Draws the scene's half of the page from the state.

import { drawCaptions } from "./captions.js";
import { button, byId, fill, html } from "./dom.js";
import { describe } from "./edits.js";
import { drawEntities } from "./entities.js";
import { drawFacts } from "./facts.js";
import { pointAt } from "./light.js";
import { drawChanges, drawCorrections, drawDifferences } from "./notes.js";
import { drawPicture } from "./picture.js";
import { canEdit, isGoldShown, selectedMention, shownRow, state } from "./state.js";
import { drawTools } from "./tools.js";
import { applyZoom } from "./zoom.js";

/** @import { Scene } from "./api.js" */

/** Past these, the captions get a column to themselves, and an entity takes one line until it is selected. */
const LONG_TEXT = 700;
const MANY_ENTITIES = 12;

const PARTS = [
  "badges",
  "scene-actions",
  "picture",
  "changes",
  "differences",
  "corrections",
  "facts",
  "captions",
  "entities",
];

/** @type {() => void} */
export function draw() {
  const { scene } = state;
  document.title = scene ? `${scene.row.image_id} · entiflow` : "entiflow";
  byId("title").textContent = scene?.row.image_id ?? "";
  byId("absence").textContent = scene ? "" : state.absence;
  document.body.classList.toggle("empty", !scene);
  document.body.classList.toggle("selecting", canEdit() && selectedMention() !== null);
  if (scene) drawScene(scene);
  else PARTS.forEach((id) => fill(byId(id)));
  drawTools();
  pointAt(null);
}

/** @type {(scene: Scene) => void} */
function drawScene(scene) {
  const row = shownRow(scene);
  const side = isGoldShown() ? "theirs" : "ours";
  const differing = new Set(scene.differences?.flatMap((line) => line[side].mentions));
  const changed = new Set(isGoldShown() ? [] : state.changes.flatMap((line) => line.ours.mentions));
  const focused = document.activeElement?.getAttribute("data-mention");
  const isLong = row.captions.reduce((sum, { text }) => sum + text.length, 0) > LONG_TEXT;
  document.body.classList.toggle("long", isLong);
  const above = byId(isLong ? "picture" : "tools");
  if (above.nextElementSibling !== byId("entities")) above.after(byId("entities"));
  document.body.classList.toggle("crowded", row.entities.length > MANY_ENTITIES);
  drawHeader(scene);
  fill(byId("picture"), drawPicture(row, state.picture));
  fill(byId("captions"), ...drawCaptions(row, selectedMention(), differing, changed));
  fill(byId("entities"), ...drawEntities(scene));
  fill(byId("changes"), ...drawChanges());
  fill(byId("differences"), ...drawDifferences(scene));
  fill(byId("corrections"), ...drawCorrections(scene));
  fill(byId("facts"), ...drawFacts(row));
  applyZoom();
  if (state.changes.length > 0) byId("notes").scrollTop = 0;
  document.querySelector(".entity.selected")?.scrollIntoView({ block: "nearest" });
  /** @type {HTMLElement | null} */ (document.querySelector(`[data-mention="${focused}"]`))?.focus({
    preventScroll: true,
  });
}

/** @type {(scene: Scene) => void} */
function drawHeader(scene) {
  const { row, gold, corrections, redo, read_only } = scene;
  const marks = [
    row.reviewed,
    row.solved === "budget" && "out of budget",
    isGoldShown() && "gold",
    read_only && "read-only",
  ];
  const badges = marks.map((mark) =>
    mark ? html("span", { class: `badge ${mark}`, title: mark === "read-only" && read_only }, mark) : null,
  );
  const fault = state.pictureFault && html("span", { class: "fault" }, `No picture: ${state.pictureFault}`);
  fill(byId("badges"), fault || html("span", { class: "faint" }, row.file_name), ...badges);
  const corrects = [
    button("Undo", "undo", { disabled: corrections.length === 0 }),
    button("Redo", "redo", { disabled: !redo, title: redo && describe(scene, redo.edit) }),
    button("Accept", "accept", { class: "primary", disabled: row.reviewed === "accepted" }),
  ];
  const showsGold = gold && button("Show gold", "gold", { "aria-pressed": String(state.showsGold) });
  fill(byId("scene-actions"), showsGold, ...(canEdit() ? corrects : []));
}
