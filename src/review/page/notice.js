// What the page has to say of an action. It stays until the next one succeeds, or Esc is pressed.

import { byId, html } from "./dom.js";

/** @type {(text: string, kind?: "refusal" | "news") => void} */
export function tell(text, kind = "refusal") {
  const notice = byId("notice");
  const sentence = text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
  [...notice.children].find((line) => line.textContent === sentence)?.remove();
  notice.append(html("p", { class: kind }, sentence));
  [...notice.children].slice(0, -3).forEach((line) => line.remove());
  notice.hidden = false;
}

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @type {() => void} */
export function clearNotice() {
  byId("notice").replaceChildren();
  byId("notice").hidden = true;
}
