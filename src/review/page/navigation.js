// Keeps the page showing what its address says, as the table has it now.

import { currentView, setAddress } from "./address.js";
import { Refusal, fetchAbout, fetchPicture, fetchScene } from "./api.js";
import { byId } from "./dom.js";
import { draw } from "./draw.js";
import { find, isListWhole, markShown, refreshList, showFilters } from "./list.js";
import { messageOf, tell } from "./notice.js";
import { depart, enqueue, isBusy, loseSight, pause } from "./queue.js";
import { state } from "./state.js";
import { arriveAt, chart, stepFrom } from "./trail.js";
import { resetZoom } from "./zoom.js";

/** @import { View } from "./address.js" */
/** @import { Scene } from "./api.js" */

const POLL_MILLISECONDS = 700;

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
    const asked = location.hash;
    const view = currentView();
    const next = view.id === null ? null : await stepFrom(view, step);
    // The person has gone elsewhere meanwhile, and that address is next in the queue.
    if (location.hash !== asked) return;
    if (!next && state.scene) return tell(`The list has no ${step > 0 ? "later" : "earlier"} scene`, "news");
    setAddress({ ...view, id: next?.id ?? null }, "push");
    await open(next?.scene);
  });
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
    arriveAt(view, view.id);
    // Whatever stops this stops the scene too, which says so.
    chart(view).catch(() => {});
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
  /** @type {string | null} That of the table as the page shows it. */
  let shown = state.about.revision;
  for (;;) {
    await pause(POLL_MILLISECONDS);
    const about = await fetchAbout().catch(() => null);
    document.body.classList.toggle("cut-off", about === null);
    if (about === null) shown = null;
    if (about === null || isBusy() || (about.revision === shown && isListWhole())) continue;
    state.about = about;
    // It fails while the folder is being overwritten, and is then tried again.
    shown = await showChanges().then(
      () => about.revision,
      () => null,
    );
  }
}

/** @type {() => Promise<void>} */
async function showChanges() {
  /** @type {unknown} */
  let failure = null;
  await enqueue(async () => {
    const hasChanged = await (state.scene ? reloadScene() : open()).catch((error) => void (failure = error));
    if (hasChanged) tell("This scene has been changed from elsewhere, and is shown as it is now", "news");
  });
  if (failure) throw failure;
  await refreshList();
  await chart(currentView());
}
