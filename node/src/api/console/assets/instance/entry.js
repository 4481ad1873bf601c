// One line of the timeline.

import { h } from "../ui/dom.js";
import { clock, number, sentence } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { code, instanceLink, muted } from "../ui/parts.js";
import { faultValue, jsonValue, textValue } from "../ui/value.js";
import { stepLink } from "./step-link.js";

/** @import { Definition, Entry, Fault } from "../api/types.js" */

/** @type {[kinds: RegExp, symbol: import("../ui/icons.js").Icon, tone?: string][]} the first that fits */
const LOOKS = [
  [/completed|committed/, "check", "completed"],
  [/failed|undelivered|lost/, "cross", "failed"],
  [/incident_opened/, "alert", "incident"],
  [/fault_caught/, "alert", "waiting"],
  [/cancel|terminated/, "stop"],
  [/^task/, "task", "running"],
  [/^child/, "child", "running"],
  [/^started|unpaused/, "play", "running"],
  [/paused/, "pause", "paused"],
  [/retried|undo/, "loop", "paused"],
  [/skipped/, "jump", "paused"],
  [/variable/, "edit", "paused"],
  [/sent|published/, "send", "running"],
  [/^message/, "inbox", "waiting"],
  [/resume/, "bookmark", "waiting"],
  [/timer/, "clock", "waiting"],
  [/log/, "text"],
];

const FAULT_KINDS = ["failed", "task_failed", "child_failed", "fault_caught", "incident_opened"];

/** @param {Entry} entry */
function details({ kind, data }) {
  if (data === null || data === undefined) return null;
  if (FAULT_KINDS.includes(kind)) return faultValue(/** @type {Fault} */ (data));
  if (typeof data === "string" && kind === "log") return textValue(data);
  if (typeof data === "string" && kind === "message_sent") return [muted("to "), instanceLink(data)];
  return jsonValue(data);
}

/**
 * @param {Entry} entry
 * @param {Definition} definition
 */
export function entryRow(entry, definition) {
  const { kind, name, attempt, actor, step } = entry;
  const [, symbol = "dot", tone] = LOOKS.find(([kinds]) => kinds.test(kind)) ?? [];
  const what = [
    h("strong", {}, sentence(kind)),
    name && (kind.startsWith("child_") ? instanceLink(name) : code(name)),
    (attempt > 1 || kind === "task_failed") && h("span", { class: "tag" }, `attempt ${attempt}`),
    actor && h("span", { class: "tag" }, `by ${actor}`),
  ];
  return h(
    "li",
    { "data-key": entry.number },
    h("span", { class: "ordinal" }, number(entry.number)),
    h("span", { class: "symbol", "data-tone": tone }, icon(symbol)),
    h("div", { class: "what" }, what),
    h("div", { class: "details" }, details(entry)),
    h("div", { class: "where" }, step ? stepLink(definition, step) : null),
    clock(entry.time),
  );
}
