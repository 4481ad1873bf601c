// Shows users' JSON values.

import { pretty } from "../api/json.js";
import { h } from "./dom.js";
import { clip } from "./format.js";
import { button } from "./parts.js";

const INLINE_LENGTH = 90;
const UNFOLDED_LENGTH = 4000;

/** Splits JSON into what lies between tokens, and tokens: a key, a string (perhaps cut short), a number or a word. */
const TOKEN = /("(?:[^"\\]|\\.)*"?:?|-?\d[\d.eE+-]*|true|false|null)/;

/** @param {string} json */
function highlight(json) {
  return json.split(TOKEN).map((part, index) => {
    if (index % 2 === 0) return part;
    const kind = part.endsWith('":') ? "key" : part.startsWith('"') ? "string" : "literal";
    return h("span", { class: `json-${kind}` }, part);
  });
}

/** @param {string} text */
function download(text) {
  const url = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  h("a", { href: url, download: "value.txt" }).click();
  URL.revokeObjectURL(url);
}

/**
 * @param {string} line the text on one line
 * @param {string} text
 * @param {(text: string) => import("./dom.js").Child} show
 */
function folded(line, text, show) {
  return h(
    "details",
    { class: "value" },
    h("summary", {}, h("code", {}, show(clip(line, INLINE_LENGTH)))),
    h("pre", {}, show(clip(text, UNFOLDED_LENGTH))),
    text.length > UNFOLDED_LENGTH && button("Download all of it", () => download(text), { style: "small" }),
  );
}

/**
 * A short value in full; a long one as a line that unfolds.
 * @param {unknown} value
 */
export function jsonValue(value) {
  const text = pretty(value);
  const line = text.slice(0, UNFOLDED_LENGTH).replace(/,\n */g, ", ").replace(/\n */g, "");
  const short = line.length <= INLINE_LENGTH && text.length <= UNFOLDED_LENGTH;
  return short ? h("code", { class: "value" }, highlight(line)) : folded(line, text, highlight);
}

/**
 * A log line or an error's message.
 * @param {string} text
 */
export function textValue(text) {
  const short = text.length <= INLINE_LENGTH * 4 && text.split("\n").length <= 3;
  return short
    ? h("span", { class: "prose" }, text)
    : folded(text.slice(0, UNFOLDED_LENGTH).replace(/\s+/g, " "), text, String);
}

/** @param {import("../api/types.js").Fault} fault */
export function faultValue({ type, message, data }) {
  const details = data !== null && data !== undefined && jsonValue(data);
  return h("div", { class: "fault" }, h("code", { class: "fault-type" }, type), message && textValue(message), details);
}
