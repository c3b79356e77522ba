// The picture and its boxes, or the boxes alone on a blank canvas. labels.js names them, and zoom.js frames it all.

import { colour, svg } from "./dom.js";

/** @import { Region, Row } from "./api.js" */
/** @typedef {{ x: number, y: number, width: number, height: number }} Box */

/** @type {(row: Row, region: number) => number[]} The entities that have a box, the most specific first. */
export function holders(row, region) {
  const holding = [...row.entities.keys()].filter((at) =>
    row.entities[at].links.some((link) => link.region_index === region),
  );
  return holding.sort((a, b) => row.entities[a].links.length - row.entities[b].links.length);
}

/** @type {(row: Row, region: number) => string} */
export const boxName = (row, region) => `${row.regions[region].category ?? "box"} #${region}`;

/** @type {(region: Region) => number} Not a number, or not positive, for a box that cannot be drawn. */
export const area = ({ x, y, width, height }) =>
  x === null || y === null || (width ?? 0) < 0 ? NaN : (width ?? NaN) * (height ?? NaN);

/** @type {(row: Row) => number[]} */
export const drawnRegions = (row) => [...row.regions.keys()].filter((at) => area(row.regions[at]) > 0);

/** @type {(row: Row, picture: HTMLImageElement | null) => Box} All of it, in the units of its boxes. */
export function frameOf(row, picture) {
  const boxes = drawnRegions(row).map((at) => /** @type {Box} */ (row.regions[at]));
  /** @type {(edge: (box: Box) => number, least: number) => number} */
  const reach = (edge, least) => Math.max(least, ...boxes.map((box) => 1.03 * edge(box)));
  const width = row.image_width || picture?.naturalWidth || reach((box) => box.x + box.width, 400);
  const height = row.image_height || picture?.naturalHeight || reach((box) => box.y + box.height, 300);
  return { x: 0, y: 0, width, height };
}

/** @type {(box: Box, frame: Box) => Box} With no area if they share none. */
export function clipped(box, frame) {
  const x = Math.max(box.x, frame.x);
  const y = Math.max(box.y, frame.y);
  const right = Math.min(box.x + box.width, frame.x + frame.width);
  const bottom = Math.min(box.y + box.height, frame.y + frame.height);
  return { x, y, width: Math.max(0, right - x), height: Math.max(0, bottom - y) };
}

/** @type {(row: Row, at: number, frame: Box) => SVGElement} */
function drawBox(row, at, frame) {
  const region = row.regions[at];
  const [entity] = holders(row, at);
  const box = clipped(/** @type {Box} */ (region), frame);
  const title = [boxName(row, at), region.crowd && "a crowd", region.detected && "detected"].filter(Boolean).join(", ");
  const isSpare = entity === undefined;
  return svg(
    "g",
    { class: isSpare ? "region spare" : "region", "data-region": at, colour: !isSpare && colour(entity) },
    svg("title", {}, title),
    svg("path", { class: "halo", d: `M${box.x} ${box.y}h${box.width}v${box.height}h${-box.width}z` }),
    svg("rect", box),
  );
}

/** @type {(row: Row, picture: HTMLImageElement | null) => SVGElement} */
export function drawPicture(row, picture) {
  const frame = frameOf(row, picture);
  // Small boxes go on top, so that each can be pointed at.
  const bySize = drawnRegions(row).sort((a, b) => area(row.regions[b]) - area(row.regions[a]));
  const ground = picture
    ? svg("image", { href: picture.src, ...frame, preserveAspectRatio: "none" })
    : svg("rect", { class: "canvas", ...frame });
  const attributes = { class: picture ? null : "blank", role: "img", "aria-label": "The scene's boxes" };
  return svg("svg", attributes, ground, ...bySize.map((at) => drawBox(row, at, frame)), svg("g", { id: "labels" }));
}
