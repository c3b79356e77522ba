// Which part of the picture is on the screen: the wheel and the keys zoom, and dragging moves it.

import { byId, fill } from "./dom.js";
import { drawLabels } from "./labels.js";
import { pointAt } from "./light.js";
import { clipped, frameOf } from "./picture.js";
import { shownRow, state } from "./state.js";

const LARGEST_SCALE = 16;
const STEP = 1.6;
/** A press that moves further is a drag, and no click. */
const DRAG_PIXELS = 6;

/** The middle of the view, as shares of the picture's width and height. */
const view = { scale: 1, across: 0.5, down: 0.5 };

/** @type {() => SVGSVGElement | null} */
const canvas = () => byId("picture").querySelector("svg");

/** @type {() => void} */
export function resetZoom() {
  Object.assign(view, { scale: 1, across: 0.5, down: 0.5 });
}

/** @type {(x: number, y: number) => DOMPoint} From the screen to the units of the boxes. */
const inPicture = (x, y) => new DOMPoint(x, y).matrixTransform(canvas()?.getScreenCTM()?.inverse());

/** @type {() => void} Frames the picture that is drawn, and labels what can be seen of it. */
export function applyZoom() {
  const shown = canvas();
  if (!shown || !state.scene) return;
  const row = shownRow(state.scene);
  const frame = frameOf(row, state.picture);
  const half = 0.5 / view.scale;
  view.across = Math.min(Math.max(view.across, half), 1 - half);
  view.down = Math.min(Math.max(view.down, half), 1 - half);
  const corner = [(view.across - half) * frame.width, (view.down - half) * frame.height];
  shown.setAttribute("viewBox", [...corner, frame.width / view.scale, frame.height / view.scale].join(" "));
  shown.classList.toggle("zoomed", view.scale > 1);

  const { left, top, right, bottom } = shown.getBoundingClientRect();
  const [start, end] = [inPicture(left, top), inPicture(right, bottom)];
  const visible = clipped({ x: start.x, y: start.y, width: end.x - start.x, height: end.y - start.y }, frame);
  const namesSpares = !state.picture || document.body.classList.contains("selecting");
  fill(byId("labels"), ...drawLabels(row, visible, (end.x - start.x) / (right - left), namesSpares));
  pointAt(null);
}

/** @type {(factor: number, point?: DOMPoint) => void} The point, or else the middle, stays where it is. */
function zoomBy(factor, point) {
  if (!state.scene) return;
  const { width, height } = frameOf(shownRow(state.scene), state.picture);
  const scale = Math.min(Math.max(view.scale * factor, 1), LARGEST_SCALE);
  const approach = 1 - view.scale / scale;
  if (point) {
    view.across += (point.x / width - view.across) * approach;
    view.down += (point.y / height - view.down) * approach;
  }
  view.scale = scale;
  applyZoom();
}

/** @type {Record<string, () => void>} */
export const ZOOMS = { zoomIn: () => zoomBy(STEP), zoomOut: () => zoomBy(1 / STEP), zoomAll: () => zoomBy(0) };

/** @type {() => void} */
export function listenToZoom() {
  const picture = byId("picture");
  /** @type {{ x: number, y: number, isDrag: boolean } | null} */
  let press = null;
  picture.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 40);
    zoomBy(STEP ** (-pixels / 120), inPicture(event.x, event.y));
  });
  picture.addEventListener("pointerdown", ({ x, y }) => (press = { x, y, isDrag: false }));
  picture.addEventListener("pointermove", ({ x, y, buttons }) => {
    if (!press || buttons !== 1 || !state.scene) return;
    if (!press.isDrag && Math.hypot(x - press.x, y - press.y) < DRAG_PIXELS) return;
    const { width, height } = frameOf(shownRow(state.scene), state.picture);
    const [from, to] = [inPicture(press.x, press.y), inPicture(x, y)];
    view.across -= (to.x - from.x) / width;
    view.down -= (to.y - from.y) / height;
    press = { x, y, isDrag: true };
    applyZoom();
  });
  picture.addEventListener("click", (event) => press?.isDrag && event.stopPropagation());
  addEventListener("resize", applyZoom);
}
