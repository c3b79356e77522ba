// Keeps the page showing what its address says, as the table has it now.

import { currentView, listKey, setAddress } from "./address.js";
import { Refusal, fetchAbout, fetchPicture, fetchScene } from "./api.js";
import { byId } from "./dom.js";
import { draw } from "./draw.js";
import { find, isListWhole, markShown, refreshList, showFilters, showInList } from "./list.js";
import { messageOf, tell } from "./notice.js";
import { depart, enqueue, isBusy, loseSight } from "./queue.js";
import { state } from "./state.js";
import { resetZoom } from "./zoom.js";

/** @import { View } from "./address.js" */
/** @import { Scene } from "./api.js" */

const POLL_MILLISECONDS = 700;

/**
 * The scenes that the arrow keys have passed, and one more each way. A correction moves its scene in the list, or out
 * of it, and the keys still have to go on from where it was.
 */
const trail = { key: "", ids: /** @type {string[]} */ ([]), place: 0, charting: Promise.resolve() };

/** @type {(milliseconds: number) => Promise<void>} */
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

/** @type {() => void} For when the browser has changed the address. */
export function showAddress() {
  showFilters(currentView());
  depart(open);
}

/** @type {(view: View, how: "push" | "replace") => void} */
export function go(view, how) {
  setAddress(view, how);
  depart(open);
}

/** @type {(step: 1 | -1) => void} */
export function move(step) {
  depart(async () => {
    const view = currentView();
    const next = view.id === null ? null : await neighbour(view, step);
    if (next === null) return tell(`The list has no ${step > 0 ? "later" : "earlier"} scene`, "news");
    trail.place += step;
    setAddress({ ...view, id: next.id }, "push");
    await open(next.scene);
  });
}

/** @type {(view: View, step: 1 | -1) => Promise<{ id: string, scene?: Scene } | null>} */
async function neighbour(view, step) {
  await trail.charting;
  for (;;) {
    const id = trail.ids[trail.place + step];
    if (id === undefined && isListWhole()) return null;
    if (id === undefined) await pause(200);
    else {
      try {
        return { id, scene: await fetchScene(id) };
      } catch (error) {
        if (!(error instanceof Refusal)) return { id };
        // An update has deleted it.
        trail.ids.splice(trail.place + step, 1);
        trail.place += Math.min(step, 0);
      }
    }
    await chart(view);
  }
}

/** @type {(view: View) => Promise<void>} Shows a scene's place in the list, and adds its neighbours to the trail. */
async function chart(view) {
  const [previous, next] = await showInList(view);
  if (trail.key !== listKey(view) || trail.ids[trail.place] !== view.id) return;
  if (next !== null && trail.place === trail.ids.length - 1) trail.ids.push(next);
  if (previous !== null && trail.place === 0) {
    trail.ids.unshift(previous);
    trail.place = 1;
  }
}

/** @type {(fetched?: Scene) => Promise<void>} */
async function open(fetched) {
  const asked = location.hash;
  const view = currentView();
  try {
    view.id ??= await find(view);
    // The person has typed on, and that address is next in the queue.
    if (location.hash !== asked) return;
    if (view.id === null) return showAbsence(isListWhole() ? "No scene matches." : "Reading the table…");
    setAddress(view, "replace");
    if (trail.key !== listKey(view) || trail.ids[trail.place] !== view.id) {
      Object.assign(trail, { key: listKey(view), ids: [view.id], place: 0 });
    }
    trail.charting = chart(view).catch((error) => tell(messageOf(error)));
    if (view.id !== state.scene?.row.image_id) await showScene(fetched ?? (await fetchScene(view.id)));
  } catch (error) {
    showAbsence(`${view.id === null ? "The list" : `Scene ${view.id}`} cannot be opened: ${messageOf(error)}`);
  }
}

/** @type {(scene: Scene) => Promise<void>} */
async function showScene(scene) {
  const { picture = null, fault = null } = state.about.pictures ? await fetchPicture(scene.row.image_id) : {};
  const isAnother = scene.row.image_id !== state.scene?.row.image_id;
  loseSight();
  Object.assign(state, { scene, picture, pictureFault: fault, selected: null, awaiting: null, changes: [] });
  if (isAnother) resetZoom();
  draw();
  markShown();
  if (isAnother) for (const id of ["main", "notes", "captions", "entities"]) byId(id).scrollTop = 0;
}

/** @type {(absence: string) => void} */
function showAbsence(absence) {
  loseSight();
  Object.assign(state, { scene: null, absence });
  draw();
  markShown();
}

/** @type {() => Promise<boolean>} Shows the scene as it is now, and says whether that is another than it was. */
export async function reloadScene() {
  const shown = state.scene;
  if (!shown) return false;
  try {
    const scene = await fetchScene(shown.row.image_id);
    /** @type {(scene: Scene) => string} */
    const content = ({ version, row, gold, gold_fault, read_only, redo }) =>
      JSON.stringify([version, row, gold, gold_fault, read_only, redo]);
    if (content(scene) === content(shown)) return false;
    await showScene(scene);
    return scene.version !== shown.version;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    showAbsence(`Scene ${shown.row.image_id} cannot be opened any more: ${error.message}`);
    return false;
  }
}

/** @type {() => Promise<void>} Looks for updates, and for corrections from elsewhere, for as long as the page is open. */
export async function followTable() {
  for (;;) {
    await pause(POLL_MILLISECONDS);
    const about = await fetchAbout().catch(() => null);
    document.body.classList.toggle("cut-off", about === null);
    if (about === null || isBusy() || (about.revision === state.about.revision && isListWhole())) continue;
    await enqueue(async () => {
      state.about = about;
      if (!state.scene) await open();
      else if (await reloadScene())
        tell("This scene has been changed from elsewhere, and is shown as it is now", "news");
    });
    // The folder may be in the middle of being overwritten, and then its revision changes again.
    await refreshList()
      .then(() => chart(currentView()))
      .catch(() => {});
  }
}
