// The lists under the picture: what the last correction also changed, what differs from gold, and the corrections.

import { html } from "./dom.js";
import { describe } from "./edits.js";
import { isGoldShown, state } from "./state.js";

/** @import { Line, Scene } from "./api.js" */

/** @type {(lines: Line[], list: string) => HTMLElement} Pointing at one lights what it names. */
const drawLines = (lines, list) =>
  html("ul", {}, ...lines.map(({ text }, at) => html("li", { [`data-${list}`]: at, tabindex: 0 }, text)));

/** @type {() => HTMLElement[]} */
export const drawChanges = () =>
  state.changes.length === 0 || isGoldShown()
    ? []
    : [html("h3", {}, "What that changed"), drawLines(state.changes, "change")];

/** @type {(scene: Scene) => HTMLElement[]} */
export function drawDifferences({ differences, gold_fault }) {
  if (!state.about.gold) return [];
  if (gold_fault) return [html("h3", {}, "Gold's row cannot be read"), html("p", { class: "fault" }, gold_fault)];
  if (!differences) return [html("h3", {}, "Gold lacks this scene")];
  const verdict = differences.length > 0 ? "Differences from gold" : "The same as gold";
  return [html("h3", {}, verdict), drawLines(differences, "difference")];
}

/** @type {(scene: Scene) => HTMLElement[]} */
export function drawCorrections(scene) {
  const lines = scene.corrections.map(({ number, edit, fault, in_part }) =>
    html(
      "li",
      {},
      html("button", { "data-undo": number, "aria-label": `Undo correction ${number}` }, "Undo"),
      describe(scene, edit),
      fault && html("div", { class: "fault" }, `Does not apply: ${fault}`),
      in_part && html("div", { class: "faint" }, `Holds in part: ${in_part}`),
    ),
  );
  return lines.length === 0 ? [] : [html("h3", {}, "Corrections"), html("ol", {}, ...lines)];
}
