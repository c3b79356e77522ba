// Lights what is pointed at or selected, everywhere that it is shown.

import { byId, colour, numberAt } from "./dom.js";
import { holders } from "./picture.js";
import { isGoldShown, selectedMention, shownRow, state } from "./state.js";

/** @import { Row, Subjects } from "./api.js" */

const GREY = "#8b8d92";

/** @type {(target: EventTarget | null) => void} */
export function pointAt(target) {
  if (!state.scene) return;
  const row = shownRow(state.scene);
  const region = numberAt(target, "region");
  const line =
    state.scene.differences?.[numberAt(target, "difference") ?? -1] ?? state.changes[numberAt(target, "change") ?? -1];
  const selected = row.mentions[selectedMention() ?? -1]?.entity_index;
  const entity = numberAt(target, "entity") ?? selected ?? (region === null ? null : (holders(row, region)[0] ?? null));
  const own = ofEntity(row, entity);
  if (line) light(row, line[isGoldShown() ? "theirs" : "ours"]);
  else light(row, region === null ? own : { ...own, regions: [region] });
  mark(".label", "label", "pointed", (index) => index === region);
}

/** @type {(row: Row, entity: number | null) => Subjects} */
const ofEntity = (row, entity) => ({
  mentions: [...row.mentions.keys()].filter((at) => entity !== null && row.mentions[at].entity_index === entity),
  regions: row.entities[entity ?? -1]?.links.map((link) => link.region_index) ?? [],
});

/** @type {(row: Row, subjects: Subjects) => void} */
function light(row, { mentions, regions }) {
  const entities = mentions.map((at) => row.mentions[at].entity_index).filter((entity) => entity !== null);
  document.body.classList.toggle("lighting", mentions.length + regions.length > 0);
  byId("picture").style.setProperty("--lit", entities.length > 0 ? colour(entities[0]) : GREY);
  mark(".mention", "mention", "lit", (index) => mentions.includes(index));
  mark(".entity, .party", "entity", "lit", (index) => entities.includes(index));
  mark(".region", "region", "lit", (index) => regions.includes(index));
  mark(".label", "label", "lit", (index) => regions.includes(index));
}

/** @type {(selector: string, name: string, className: string, holds: (index: number) => boolean) => void} */
function mark(selector, name, className, holds) {
  for (const node of document.querySelectorAll(selector)) {
    node.classList.toggle(className, holds(Number(node.getAttribute(`data-${name}`))));
  }
}
