// The buttons for the selected mention, or for the selected words.

import { button, byId, fill, html } from "./dom.js";
import { chain, isLinked, selectedSpan, takenBy } from "./edits.js";
import { boxName, drawnRegions } from "./picture.js";
import { canEdit, selectedMention, state } from "./state.js";

/** @import { Mention, Row, Span } from "./api.js" */

const HINTS = {
  merge: "Click a mention of the entity to merge with.",
  subset: "Click a mention of the larger entity.",
};

/** @type {() => void} */
export function drawTools() {
  const row = state.scene?.row;
  const span = selectedSpan();
  const mention = row?.mentions[selectedMention() ?? -1];
  const invitation = html("p", { class: "faint" }, "Click a mention to correct it, or select words to set a span.");
  const scrolled = document.querySelector("#tools .boxes")?.scrollTop ?? 0;
  if (!row || !canEdit()) fill(byId("tools"));
  else if (span) fill(byId("tools"), spanTool(row, span));
  else fill(byId("tools"), ...(mention ? mentionTools(row, mention) : [invitation]));
  document.querySelector("#tools .boxes")?.scrollTo(0, scrolled);
}

/** @type {(row: Row, span: Span) => HTMLElement} */
function spanTool(row, span) {
  const { moved, removed } = takenBy(row, span, state.selected);
  const loss = removed.length > 0 ? `, and remove ${removed.map(({ phrase }) => `“${phrase}”`).join(" and ")}` : "";
  const label = moved ? `Make this the mention's span${loss}` : "Make this a mention";
  // A press would otherwise let go of the words.
  return button(label, "span", { mousedown: (event) => event.preventDefault() });
}

/** @type {(row: Row, mention: Mention) => HTMLElement[]} */
function mentionTools(row, mention) {
  const { awaiting } = state;
  const hint = html("span", { class: "faint" }, awaiting ? HINTS[awaiting] : "Click a box to link or unlink it.");
  const commands = [
    button("Merge with…", "merge", { "aria-pressed": String(awaiting === "merge") }),
    button("Subset of…", "subset", { "aria-pressed": String(awaiting === "subset") }),
    button("Split off", "split", { disabled: chain(row, mention.entity_index).length < 2 }),
    button(mention.entity_index === null ? "Visual" : "Nonvisual", "visual"),
    button("Remove", "remove"),
  ];
  const boxes = drawnRegions(row).map((region) =>
    html(
      "button",
      { "data-region": region, "aria-pressed": String(isLinked(row, mention, region)) },
      boxName(row, region),
    ),
  );
  return [
    html("p", {}, html("b", {}, mention.phrase), " ", hint),
    html("div", { class: "actions" }, ...commands),
    html("div", { class: "actions boxes" }, ...boxes),
  ];
}
