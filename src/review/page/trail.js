// The scenes that the arrow keys have passed, and one more each way. A correction moves its scene in the list, or out
// of it, and the keys still have to go on from where it was.

import { listKey } from "./address.js";
import { Refusal, fetchScene } from "./api.js";
import { showInList } from "./list.js";
import { pause } from "./queue.js";

/** @import { View } from "./address.js" */
/** @import { Scene } from "./api.js" */

/** The list that it goes through. */
let key = "";
/** @type {string[]} */
let ids = [];
let place = 0;

/** @type {(view: View, id: string) => void} One that is not on the trail starts another. */
export function arriveAt(view, id) {
  if (key !== listKey(view) || !ids.includes(id)) ids = [id];
  if (ids[place] !== id) place = ids.lastIndexOf(id);
  key = listKey(view);
}

/** @type {(view: View) => Promise<boolean>} Shows a scene in the list and adds its neighbours, if they are known yet. */
export async function chart(view) {
  const { neighbours, whole } = await showInList(view);
  // The table is read in its own order, so in that order a neighbour that has been read is the right one.
  const [previous, next] = whole || !view.order ? neighbours : [null, null];
  if (key === listKey(view) && ids[place] === view.id) {
    if (next !== null && place === ids.length - 1) ids.push(next);
    if (previous !== null && place === 0) {
      ids.unshift(previous);
      place = 1;
    }
  }
  return whole;
}

/** @type {(view: View, step: 1 | -1) => Promise<{ id: string, scene?: Scene } | null>} Goes there, if there is one. */
export async function stepFrom(view, step) {
  for (;;) {
    const isKnown = ids[place + step] !== undefined || (await chart(view));
    const id = ids[place + step];
    if (id === undefined && isKnown) return null;
    if (id === undefined) {
      await pause(200);
      continue;
    }
    const scene = await fetchScene(id).catch((error) => (error instanceof Refusal ? null : undefined));
    if (scene !== null) {
      place += step;
      return { id, scene };
    }
    // An update has deleted it.
    ids.splice(place + step, 1);
    place += Math.min(step, 0);
  }
}
