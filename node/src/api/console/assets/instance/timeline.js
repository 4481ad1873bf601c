// An instance's history, newest first, a page at a time.

import { getHistory } from "../api/client.js";
import { h, patch } from "../ui/dom.js";
import { number } from "../ui/format.js";
import { live, refresh } from "../ui/live.js";
import { button, muted, panel } from "../ui/parts.js";
import { currentRoute, remember } from "../ui/route.js";
import { entryRow } from "./entry.js";

/** @import { Definition, Entry, Fault } from "../api/types.js" */

const PAGE_SIZE = 50;

/**
 * The page that ends at entry `top`, oldest first.
 * @param {string} id
 * @param {number} top
 * @param {Entry[]} known the page shown so far; entries never change, so these need no second fetch
 */
async function loadPage(id, top, known) {
  const after = Math.max(0, top - PAGE_SIZE);
  const start = known.findIndex((entry) => Number(entry.number) === after + 1);
  const page = start < 0 ? [] : known.slice(start, start + top - after);
  // The node ends a page early when its entries are large.
  while (after + page.length < top) {
    const { entries } = await getHistory(id, after + page.length, top - after - page.length);
    if (!entries.length) break;
    page.push(...entries);
  }
  return page;
}

/**
 * The step that failed the instance: that of the newest entry with its fault, or else the only `throw` of that type.
 * @param {Entry[]} page
 * @param {Definition} definition
 */
function failedStep(page, { steps }) {
  const end = page.findLast((entry) => entry.kind === "failed");
  if (!end) return undefined;
  const fault = JSON.stringify(end.data);
  const throws = steps.filter(({ kind, label }) => kind === "throw" && label === /** @type {Fault} */ (end.data).type);
  const entry = page.findLast(({ step, data }) => step && JSON.stringify(data) === fault);
  return entry?.step ?? (throws.length === 1 ? throws[0].number : undefined);
}

/**
 * @param {number} top
 * @param {number} last
 */
function pager(top, last) {
  /** @type {(label: string, upto: number, disabled: boolean) => HTMLElement} */
  const jump = (label, upto, disabled) => {
    const go = () => {
      remember({ upto: upto < last ? Math.max(upto, PAGE_SIZE) : "" });
      refresh();
    };
    return button(label, go, { style: "small", disabled });
  };
  if (last <= PAGE_SIZE) return muted(`${last} ${last === 1 ? "entry" : "entries"}`);
  return [
    muted(`${number(top)}–${number(Math.max(1, top - PAGE_SIZE + 1))} of ${number(last)}`),
    jump("Newest", last, top === last),
    jump("Newer", top + PAGE_SIZE, top === last),
    jump("Older", top - PAGE_SIZE, top <= PAGE_SIZE),
    jump("Oldest", PAGE_SIZE, top <= PAGE_SIZE),
  ];
}

/**
 * @param {string} id
 * @param {Definition} definition
 * @param {AbortSignal} signal
 * @param {(step: number) => void} failedAt told which step failed the instance, which only the history knows
 */
export function timeline(id, definition, signal, failedAt) {
  const tools = h("div", { class: "buttons" });
  const list = h("ol", { class: "timeline" });
  /** @type {Entry[]} */
  let page = [];
  const state = live(signal, 1000, async () => {
    const last = Number((await getHistory(id, Number.MAX_SAFE_INTEGER, 1)).last_number);
    const top = Math.min(last, Math.max(0, Number.parseInt(currentRoute().query.get("upto") ?? "")) || last);
    patch(tools, pager(top, last));
    if (Number(page.at(-1)?.number) === top) return;
    page = await loadPage(id, top, page);
    patch(
      list,
      page.toReversed().map((entry) => entryRow(entry, definition)),
    );
    const step = failedStep(page, definition);
    if (step) failedAt(step);
  });
  return panel("Timeline", tools, state, list);
}
