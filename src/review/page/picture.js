// The picture and its boxes, or the boxes alone on a blank canvas.

import { colour, svg } from "./dom.js";

/** @import { Region, Row } from "./api.js" */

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

/** @type {(row: Row, picture: HTMLImageElement | null) => SVGElement} */
export function drawPicture(row, picture) {
  const drawn = [...row.regions.keys()].filter((at) => area(row.regions[at]) > 0);
  /** @type {(edge: (region: Region) => number, least: number) => number} */
  const reach = (edge, least) => Math.max(least, ...drawn.map((at) => 1.03 * edge(row.regions[at])));
  const width = row.image_width || picture?.naturalWidth || reach((box) => Number(box.x) + Number(box.width), 400);
  const height = row.image_height || picture?.naturalHeight || reach((box) => Number(box.y) + Number(box.height), 300);
  const letter = Math.max(width, 1.1 * height) / 48;
  // Small boxes go on top, so that each can be pointed at.
  const boxes = drawn
    .sort((a, b) => area(row.regions[b]) - area(row.regions[a]))
    .map((at) => {
      const [region, entities] = [row.regions[at], holders(row, at)];
      const [x, y] = [Math.max(0, Number(region.x)), Math.max(0, Number(region.y))];
      const right = Math.min(width, Number(region.x) + Number(region.width));
      const bottom = Math.min(height, Number(region.y) + Number(region.height));
      const name = entities.length > 0 ? `${entities[0]} ${row.entities[entities[0]].label}` : boxName(row, at);
      const nearEdge = x + 0.6 * letter * name.length > width;
      const place = {
        x: nearEdge ? right - letter / 2 : x + letter / 2,
        y: y > 1.5 * letter ? y - 0.45 * letter : y + 1.25 * letter,
        "text-anchor": nearEdge ? "end" : "start",
      };
      return svg(
        "g",
        {
          class: entities.length > 0 ? "region" : "region spare",
          "data-region": at,
          colour: entities.length > 0 && colour(entities[0]),
        },
        svg(
          "title",
          {},
          [boxName(row, at), region.crowd && "a crowd", region.detected && "detected"].filter(Boolean).join(", "),
        ),
        svg("rect", { x, y, width: Math.max(0, right - x), height: Math.max(0, bottom - y), rx: letter / 5 }),
        svg("text", { ...place, "font-size": letter }, name),
      );
    });
  const ground = picture
    ? svg("image", { href: picture.src, width, height, preserveAspectRatio: "none" })
    : svg("rect", { class: "canvas", width, height, rx: letter / 2 });
  const frame = { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "xMidYMin", class: picture ? null : "blank" };
  return svg("svg", { ...frame, role: "img", "aria-label": "The scene's boxes" }, ground, ...boxes);
}
