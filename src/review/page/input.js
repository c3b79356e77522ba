// The pointer and the keyboard. What is pressed is named at once, by its span or its place, as indices may have
// changed by the action's turn.

import { COMMANDS, pressBox, pressMention, removeSubset, select, setSpan, undo } from "./actions.js";
import { FILTERS, currentView } from "./address.js";
import { KEYS, byId, numberAt } from "./dom.js";
import { chain, selectedSpan } from "./edits.js";
import { pointAt } from "./light.js";
import { chosenFilters, refreshList } from "./list.js";
import { go, move, showAddress } from "./navigation.js";
import { clearNotice, messageOf, tell } from "./notice.js";
import { act, enqueue, isBusy } from "./queue.js";
import { shownRow, state } from "./state.js";
import { drawTools } from "./tools.js";
import { ZOOMS } from "./zoom.js";

/** @type {Record<string, 1 | -1>} */
const STEPS = { ArrowRight: 1, j: 1, ArrowLeft: -1, k: -1 };
/** Letters that are typed closer together than this are one search, and one step of Back. */
const TYPING_MILLISECONDS = 800;

/** @type {(command: string) => void} */
function run(command) {
  const span = selectedSpan();
  if (Object.hasOwn(ZOOMS, command)) ZOOMS[command]();
  else act(command === "span" ? (scene) => setSpan(scene, span) : COMMANDS[command]);
}

/** @type {(target: Element) => void} */
function press(target) {
  const command = target.closest("[data-command]")?.getAttribute("data-command");
  if (command) return run(command);
  if (!state.scene) return;
  const row = shownRow(state.scene);
  /** @type {(name: string) => number | null} */
  const at = (name) => numberAt(target, name);
  const [correction, card, superset, mention, region] = ["undo", "card", "superset", "mention", "region"].map(at);
  if (correction !== null) return act((scene) => undo(scene, correction));
  if (superset !== null) return act((scene) => removeSubset(scene, chain(row, card)[0], chain(row, superset)[0]));
  // The click that ends a drag over some words.
  if (selectedSpan() && region === null) return;
  const span = mention === null ? chain(row, card)[0] : row.mentions[mention];
  const box = state.scene.region_keys[region ?? -1];
  if (span) act((scene) => pressMention(scene, span));
  else if (box) act((scene) => pressBox(scene, box));
}

/** @type {(event: MouseEvent) => void} */
function onClick({ target, detail }) {
  // The second click of a double click would undo another correction, or take the first one's link back.
  if (!(target instanceof Element) || detail >= 2) return;
  const further = target.closest("[data-list]")?.getAttribute("data-list");
  if (!further) return press(target);
  refreshList(Number(further === "earlier"), Number(further === "later")).catch((error) => tell(messageOf(error)));
}

/** @type {(event: KeyboardEvent, control: HTMLInputElement | HTMLSelectElement) => void} No shortcut fires from one. */
function onKeyInControl({ key }, control) {
  if (key === "Escape" && control.id === "words" && control.value) {
    control.value = "";
    go({ ...currentView(), words: "" }, "push");
  }
  if (key === "Escape" || (key === "Enter" && control.id === "words")) control.blur();
}

/** @type {(event: KeyboardEvent) => void} */
function onKey(event) {
  const { target, repeat } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) return onKeyInControl(event, target);
  const key = event.key === "=" ? "+" : event.key;
  const command = Object.keys(KEYS).find((name) => KEYS[name] === key);
  if (Object.hasOwn(STEPS, key)) {
    // A key that is held down goes as fast as scenes can be drawn, and stops when it is let go.
    if (!(repeat && isBusy())) move(STEPS[key]);
  } else if (command) {
    if (!repeat) run(command);
  } else if (key === "/") byId("words").focus();
  else if (key === "Escape") {
    clearNotice();
    enqueue(() => select(null));
  } else if ((key === "Enter" || key === " ") && target instanceof Element && target.matches(".mention")) press(target);
  else return;
  event.preventDefault();
}

/** @type {() => void} */
export function listenToInput() {
  let lastTyped = -Infinity;
  for (const name of FILTERS) {
    byId(name).addEventListener("input", ({ timeStamp }) => {
      const goesOn = name === "words" && timeStamp - lastTyped < TYPING_MILLISECONDS;
      lastTyped = name === "words" ? timeStamp : -Infinity;
      go({ id: null, ...chosenFilters() }, goesOn ? "replace" : "push");
    });
    byId(name).addEventListener("blur", () => (lastTyped = -Infinity));
  }
  let hadSpan = false;
  document.addEventListener("selectionchange", () => {
    // Drawing again for every click would take a button away between its press and its release.
    const hasSpan = selectedSpan() !== null;
    if (hasSpan || hadSpan) drawTools();
    hadSpan = hasSpan;
  });
  document.addEventListener("pointerdown", ({ target }) => {
    // Chromium drops a selection that starts at the first letter of what the same press gives the focus to.
    if (!(target instanceof Element && target.matches(".mention"))) return;
    target.removeAttribute("tabindex");
    addEventListener("pointerup", () => target.setAttribute("tabindex", "0"), { once: true });
  });
  document.addEventListener("keydown", onKey);
  document.addEventListener("click", onClick);
  document.addEventListener("pointerover", ({ target }) => pointAt(target));
  document.addEventListener("focusin", ({ target }) => pointAt(target));
  addEventListener("hashchange", showAddress);
}
