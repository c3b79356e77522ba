// Names the boxes, in letters that keep their size on the screen. No label covers another, or a small box. One that
// finds no room is shown when its box is pointed at, or once zooming has made room.

import { colour, svg } from "./dom.js";
import { area, boxName, clipped, drawnRegions, holders } from "./picture.js";

/** @import { Row } from "./api.js" */
/** @import { Box } from "./picture.js" */

/** All in pixels of the screen. */
const LETTER = 11;
const HEIGHT = 15;
const PADDING = 3;
/** A label may hide no part of a box whose sides are under this. */
const SMALL_SIDE = 44;

/** Labels for more boxes that no entity has would hide which is whose. */
const MOST_SPARES = 12;

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
ruler.font = `600 ${LETTER}px system-ui, sans-serif`;

/** @type {(box: Box) => number} */
const size = ({ width, height }) => width * height;

/** @type {(box: Box, width: number, height: number) => Box[]} Beside the box, and last inside its corners. */
function placesAround(box, width, height) {
  const [left, right] = [box.x, box.x + box.width - width];
  const [top, bottom] = [box.y, box.y + box.height - height];
  const outside = [top - height, bottom + height].flatMap((y) => [left, right].map((x) => [x, y]));
  const beside = [top, bottom].flatMap((y) => [right + width, left - width].map((x) => [x, y]));
  const inside = [top, bottom].flatMap((y) => [left, right].map((x) => [x, y]));
  const hasRoom = size(box) > 8 * width * height && box.width > width;
  return [...outside, ...(hasRoom ? inside : []), ...beside].map(([x, y]) => ({ x, y, width, height }));
}

/**
 * @param {Row} row
 * @param {Box} visible The part of the picture that is on the screen.
 * @param {number} pixel The size of one of the screen's, in the units of the boxes.
 * @param {boolean} namesSpares Whether boxes that no entity has get labels too.
 * @returns {SVGElement[]}
 */
export function drawLabels(row, visible, pixel, namesSpares) {
  const boxes = drawnRegions(row)
    .map((region) => ({
      region,
      entity: holders(row, region).at(0),
      box: clipped(/** @type {Box} */ (row.regions[region]), visible),
    }))
    .filter(({ box }) => size(box) > 0);
  boxes.sort(
    (a, b) =>
      Number(a.entity === undefined) - Number(b.entity === undefined) ||
      area(row.regions[b.region]) - area(row.regions[a.region]),
  );
  const taken = boxes.map(({ box }) => box).filter((box) => size(box) < (SMALL_SIDE * pixel) ** 2);
  const hasFewSpares = boxes.filter(({ entity }) => entity === undefined).length <= MOST_SPARES;
  const slack = (pixel * pixel) / 2;
  /** @type {(place: Box) => boolean} */
  const isFree = (place) =>
    size(clipped(place, visible)) > size(place) - slack && taken.every((other) => size(clipped(place, other)) < slack);
  /** @type {(text: string, box: Box) => Box[]} */
  const placesFor = (text, box) =>
    placesAround(box, (ruler.measureText(text).width + 2 * PADDING) * pixel, HEIGHT * pixel);

  /** @type {Set<number | undefined>} An entity's further boxes need only its number. */
  const named = new Set();
  return boxes.map(({ region, entity, box }) => {
    const isSpare = entity === undefined;
    const name = isSpare ? boxName(row, region) : `${entity} ${row.entities[entity].label}`;
    const texts = isSpare
      ? [name].filter(() => namesSpares && hasFewSpares)
      : [...(named.has(entity) ? [] : [name]), String(entity)];
    const fitting = texts
      .flatMap((text) => placesFor(text, box).map((place) => ({ text, place })))
      .find(({ place }) => isFree(place));
    if (fitting) taken.push(fitting.place);
    if (fitting?.text === name) named.add(entity);
    const anywhere = placesFor(name, box);
    const inView = anywhere.find((place) => size(clipped(place, visible)) > size(place) - slack) ?? anywhere[0];
    const { text, place } = fitting ?? { text: name, place: inView };
    return svg(
      "g",
      { class: fitting ? "label" : "label unplaced", "data-label": region, colour: !isSpare && colour(entity) },
      svg("rect", place),
      svg(
        "text",
        { x: place.x + PADDING * pixel, y: place.y + (HEIGHT - 4) * pixel, "font-size": LETTER * pixel },
        text,
      ),
    );
  });
}
