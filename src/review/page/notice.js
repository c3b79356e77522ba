// What the page has to say of an action. It stays until the person does something else.

import { byId, html } from "./dom.js";

/** The person has gone on by the time that an action is dropped, and still has to be able to read of it. */
const DROPPED_MILLISECONDS = 8000;

/** @type {(text: string, kind?: "refusal" | "news" | "dropped") => void} */
export function tell(text, kind = "refusal") {
  // The server's messages start in lower case, or with a file's name.
  const sentence = text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase()).replace(/\.?$/, ".");
  remove((line) => line.textContent === sentence);
  byId("notice").append(html("p", { class: kind, "data-time": performance.now() }, sentence));
  byId("notice").hidden = false;
}

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @type {(isOver: (line: Element) => boolean) => void} */
function remove(isOver) {
  const notice = byId("notice");
  [...notice.children].filter(isOver).forEach((line) => line.remove());
  notice.hidden = notice.children.length === 0;
}

/** @type {() => void} */
export const clearNotice = () => remove(() => true);

/** @type {() => void} For when the person asks for something new. */
export const clearOldNotices = () =>
  remove(
    (line) =>
      line.className !== "dropped" || performance.now() - Number(line.getAttribute("data-time")) > DROPPED_MILLISECONDS,
  );
