// Actions run one at a time, in the order that they were asked for, and only on the scene that was on the screen then.

import { clearOldNotices, messageOf, tell } from "./notice.js";
import { state } from "./state.js";

/** @import { Scene } from "./api.js" */

const UNSEEN = "An action was not carried out, as its scene was not the one on the screen";
const LONGEST_PRESS_MILLISECONDS = 1000;

let last = Promise.resolve();
let unfinished = 0;
let departures = 0;
/** Rises whenever the scene is replaced by one that the person has not asked for by correcting it. */
let sight = 0;

/** @type {(milliseconds: number) => Promise<void>} */
export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

/** @type {Promise<unknown>} */
let release = Promise.resolve();
addEventListener("pointerdown", () => {
  const lifted = ["pointerup", "pointercancel"].map(
    (name) => new Promise((resume) => addEventListener(name, resume, { once: true })),
  );
  // The click comes after the release. A menu that the press opens may swallow that.
  release = Promise.race([Promise.race(lifted).then(() => pause(0)), pause(LONGEST_PRESS_MILLISECONDS)]);
});

/** @type {() => Promise<unknown>} A click is lost if what was pressed is drawn anew before its release. */
export const pointerLifted = () => release;

/** @type {() => boolean} */
export const isBusy = () => unfinished > 0;

/** @type {(task: () => void | Promise<void>) => Promise<void>} */
export function enqueue(task) {
  unfinished += 1;
  last = last
    .then(task)
    .catch((error) => tell(messageOf(error)))
    .finally(() => (unfinished -= 1));
  return last;
}

/** @type {(task: () => Promise<void>) => Promise<void>} Until it is done, no action is taken. */
export function depart(task) {
  clearOldNotices();
  departures += 1;
  document.body.classList.add("leaving");
  return enqueue(() => task().finally(() => document.body.classList.toggle("leaving", --departures > 0)));
}

/** @type {() => void} The actions that are waiting were meant for something else. */
export function loseSight() {
  sight += 1;
}

/** @type {(action: (scene: Scene) => void | Promise<void>) => void} */
export function act(action) {
  clearOldNotices();
  if (departures > 0 || !state.scene) return tell(UNSEEN, "dropped");
  const seen = sight;
  enqueue(() => (seen === sight && state.scene ? action(state.scene) : tell(UNSEEN, "dropped")));
}
