// Keeps parts of a page up to date.

import { h, patch } from "./dom.js";
import { problem } from "./parts.js";

/** @import { Child } from "./dom.js" */

/** A slow call is repeated less often, so that an open tab keeps the node busy for a tenth of the time at most. */
const REST_FACTOR = 9;

const changes = new EventTarget();

/** Updates every live part now. */
export function refresh() {
  changes.dispatchEvent(new Event("refresh"));
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());

/**
 * Runs `update` now and then every `everyMs`, one run at a time, while the page is shown.
 * @param {AbortSignal} signal
 * @param {number} everyMs
 * @param {() => Promise<void>} update
 * @returns {HTMLElement} shows the first load, and why the latest run failed
 */
export function live(signal, everyMs, update) {
  const state = h("div", { class: "live-state", "aria-busy": "true" });
  let timer = 0;
  let running = false;
  let again = false;
  const run = async () => {
    clearTimeout(timer);
    again = running;
    if (running || signal.aborted) return;
    running = true;
    const began = performance.now();
    patch(state, await update().then(() => null, problem));
    state.removeAttribute("aria-busy");
    running = false;
    const rest = Math.max(everyMs, (performance.now() - began) * REST_FACTOR);
    if (again || !document.hidden) timer = setTimeout(run, again ? 0 : rest);
  };
  changes.addEventListener("refresh", run, { signal });
  void run();
  return state;
}

/**
 * A part of a page that shows what `render` last gave.
 * @param {AbortSignal} signal
 * @param {number} everyMs
 * @param {() => Promise<Child>} render
 */
export function liveView(signal, everyMs, render) {
  const view = h("div", { class: "slot" });
  return [live(signal, everyMs, async () => patch(view, await render())), view];
}
