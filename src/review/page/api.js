// The server's answers, and their types. Rows are as in docs/scene-table.md.

/** @typedef {{ caption_index: number, char_start: number, char_end: number }} Span */
/** @typedef {Span & { phrase: string, entity_index: number | null, support: number | null }} Mention */
/** @typedef {{ region_index: number, link_confidence: number | null }} Link */
/** @typedef {{ type: string | null, label: string, cardinality: number | null, confidence: number | null, links: Link[], expected_category: string | null }} Entity */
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
/** @typedef {{ region_id: string | null, bbox: (number | null)[] }} RegionKey */
/**
 * @typedef {{ kind: "span", from: MentionKey | null, to: MentionKey | null }
 *   | { kind: "visual", mention: MentionKey, visual: boolean }
 *   | { kind: "merge", mentions: MentionKey[] }
 *   | { kind: "split", mention: MentionKey, from: MentionKey[] }
 *   | { kind: "subset", part: MentionKey, whole: MentionKey, holds: boolean }
 *   | { kind: "link", mention: MentionKey, region: RegionKey, linked: boolean }
 *   | { kind: "undo", undone: number }
 *   | { kind: "redo", redone: number }
 *   | { kind: "accept" }} Edit
 */
/** @typedef {{ number: number, edit: Edit, fault: string | null, in_part: string | null }} Correction */
/** @typedef {{ mentions: number[], regions: number[] }} Subjects */
/** @typedef {{ text: string, ours: Subjects, theirs: Subjects }} Line A difference, and what it names in each row. */
/**
 * @typedef {object} Scene
 * @property {Row} row
 * @property {string} version
 * @property {string | null} read_only
 * @property {Correction[]} corrections
 * @property {{ number: number, edit: Edit } | null} redo
 * @property {RegionKey[]} region_keys
 * @property {Row | null} gold
 * @property {string | null} gold_fault
 * @property {Line[] | null} differences
 */
/** @typedef {{ table: string, gold: boolean, pictures: boolean, types: string[], revision: string }} About */
/** @typedef {{ image_id: string, caption: string, risk: number, support: number | null, reviewed: string | null }} Summary */
/**
 * @typedef {object} Found
 * @property {Summary[]} scenes
 * @property {number} offset
 * @property {number} matches
 * @property {(string | null)[]} neighbours
 * @property {number} images
 * @property {string[]} categories
 * @property {boolean} exact
 * @property {boolean} whole
 */

/** The server has understood, and has done nothing. */
export class Refusal extends Error {}

/**
 * @template T
 * @param {string} path
 * @param {Record<string, string | number>} [query]
 * @param {RequestInit} [options]
 * @returns {Promise<T>}
 */
async function request(path, query = {}, options = {}) {
  const parameters = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  const response = await fetch(parameters.size > 0 ? `${path}?${parameters}` : path, options).catch(() => {
    throw new Error("The server does not answer. Start entiflow review again.");
  });
  const answer = await response.json();
  if (!response.ok) throw response.status < 500 ? new Refusal(answer.error) : new Error(answer.error);
  return answer;
}

/** @returns {Promise<About>} */
export const fetchAbout = () => request("api/about");

/** @type {(query: Record<string, string | number>) => Promise<Found>} */
export const fetchScenes = (query) => request("api/scenes", query);

/** @type {(id: string) => Promise<Scene>} */
export const fetchScene = (id) => request("api/scene", { id });

/** @type {(id: string) => Promise<{ picture?: HTMLImageElement, fault?: string }>} */
export async function fetchPicture(id) {
  const picture = Object.assign(new Image(), { src: `picture?${new URLSearchParams({ id })}` });
  try {
    await picture.decode();
    return { picture };
  } catch {
    /** @type {{ fault: string | null }} */
    const { fault } = await request("api/picture-fault", { id });
    return { fault: fault ?? "this browser cannot show it" };
  }
}

/** @type {(scene: Scene, edit: Edit) => Promise<Scene & { changes: Line[] }>} */
export function submit({ row, version }, edit) {
  const action = edit.kind === "accept" ? { accept: {} } : { edit };
  const body = JSON.stringify({ image_id: row.image_id, version, ...action });
  return request("api/correct", {}, { method: "POST", headers: { "Content-Type": "application/json" }, body });
}
