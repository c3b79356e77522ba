// The server's answers, and their types. Rows are as in docs/scene-table.md.

/** @typedef {{ caption_index: number, char_start: number, char_end: number }} Span */
/** @typedef {Span & { phrase: string, entity_index: number | null, support: number | null }} Mention */
/** @typedef {{ region_index: number, link_confidence: number }} Link */
/** @typedef {{ type: string, label: string, cardinality: number, confidence: number, links: Link[], expected_category: string | null }} Entity */
/** @typedef {{ kind: string, source: number, target: number, confidence: number }} Relation */
/** @typedef {Record<"x" | "y" | "width" | "height", number | null> & { category: string | null, crowd: boolean, detected: boolean }} Region */
/**
 * @typedef {object} Fact
 * @property {string} subject
 * @property {string} predicate
 * @property {string | null} object
 * @property {number | null} subject_index
 * @property {number | null} object_index
 * @property {string} kind
 * @property {number[]} caption_indices
 * @property {number} confidence
 */
/**
 * @typedef {object} Row
 * @property {string} image_id
 * @property {string | null} file_name
 * @property {number | null} image_width
 * @property {number | null} image_height
 * @property {{ text: string }[]} captions
 * @property {Region[]} regions
 * @property {Mention[]} mentions
 * @property {Entity[]} entities
 * @property {Relation[]} relations
 * @property {Fact[]} facts
 * @property {string} solved
 * @property {string | null} reviewed
 */
/** @typedef {{ caption: string, occurrence: number, char_start: number, char_end: number }} MentionKey */
/**
 * @typedef {{ kind: "span", from: MentionKey | null, to: MentionKey | null }
 *   | { kind: "visual", mention: MentionKey, visual: boolean }
 *   | { kind: "merge", mentions: MentionKey[] }
 *   | { kind: "split", mention: MentionKey, from: MentionKey[] }
 *   | { kind: "subset", part: MentionKey, whole: MentionKey, holds: boolean }
 *   | { kind: "link", mention: MentionKey, region: object, linked: boolean }
 *   | { kind: "undo", undone: number }
 *   | { kind: "accept" }} Edit
 */
/** @typedef {{ number: number, edit: Edit, fault: string | null }} Correction */
/** @typedef {{ row: Row, gold: Row | null, version: string, corrections: Correction[], region_keys: object[] }} Scene */
/** @typedef {{ table: string, read_only: string | null, gold: boolean, pictures: boolean, types: string[] }} About */
/** @typedef {{ image_id: string, caption: string, risk: number, reviewed: string | null }} Summary */
/** @typedef {{ scenes: Summary[], matches: number, images: number, categories: string[], exact: boolean, whole: boolean }} Found */

/**
 * @template T
 * @param {string} path
 * @param {RequestInit} [options]
 * @returns {Promise<T>}
 */
async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server has stopped. Start entiflow review again.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** @returns {Promise<About>} */
export const fetchAbout = () => request("api/about");

/** @type {(query: Record<string, string>) => Promise<Found>} */
export const fetchScenes = (query) => request(`api/scenes?${new URLSearchParams(query)}`);

/** @type {(id: string) => Promise<Scene>} */
export const fetchScene = (id) => request(`api/scene?${new URLSearchParams({ id })}`);

/** @type {(scene: Scene, edit: Edit) => Promise<Scene>} */
export function submit({ row, version }, edit) {
  const action = edit.kind === "accept" ? { accept: {} } : { edit };
  const body = JSON.stringify({ image_id: row.image_id, version, ...action });
  return request("api/correct", { method: "POST", headers: { "Content-Type": "application/json" }, body });
}
