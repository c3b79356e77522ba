// Elements are built from nodes and never from markup, so a caption can only ever be text.

/** @typedef {Node | string | null | false} Child */
/** @typedef {Record<string, string | number | boolean | null | ((event: Event) => void)>} Attributes */

const COLOURS = [
  "#e5484d",
  "#2f7de1",
  "#26a65b",
  "#f08c00",
  "#9b51e0",
  "#00a3b4",
  "#e0509b",
  "#8a9a12",
  "#b5683a",
  "#5a5ff0",
  "#12b592",
  "#c9a100",
];

/** @type {(entity: number) => string} */
export const colour = (entity) => COLOURS[entity % COLOURS.length];

/** @type {(probability: number) => string} */
export const percent = (probability) => `${Math.round(100 * probability)}%`;

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(parent: Element, ...children: Child[]) => void} */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.filter((child) => child !== null && child !== false));
}

/**
 * A function is a listener, `colour` is the element's own, and null or false leaves an attribute out.
 * @template {HTMLElement | SVGElement} T
 * @param {T} node
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {T}
 */
function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === false) continue;
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name === "colour") node.style.setProperty("--colour", String(value));
    else node.setAttribute(name, String(value));
  }
  fill(node, ...children);
  return node;
}

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => HTMLElement} */
export const html = (tag, attributes = {}, ...children) => furnish(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {Record<string, string>} Each command's key. */
export const KEYS = {
  merge: "m",
  subset: "s",
  split: "x",
  visual: "n",
  remove: "r",
  span: "e",
  undo: "u",
  redo: "y",
  accept: "a",
  gold: "g",
  zoomIn: "+",
  zoomOut: "-",
  zoomAll: "0",
};

/** @type {(label: string, command: string, attributes?: Attributes) => HTMLElement} One that shows its command's key. */
export const button = (label, command, attributes = {}) =>
  html(
    "button",
    { "data-command": command, ...attributes },
    label,
    html("kbd", { "aria-hidden": true }, KEYS[command]),
  );

/** @type {(target: EventTarget | null, name: string) => number | null} The `data-NAME` of it, or of an element around it. */
export function numberAt(target, name) {
  const text = target instanceof Element ? target.closest(`[data-${name}]`)?.getAttribute(`data-${name}`) : null;
  return text ? Number(text) : null;
}
