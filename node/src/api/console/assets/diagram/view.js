// The diagram's panel: it fits the chart in, and marks where an instance stands.

import { h } from "../ui/dom.js";
import { number, sentence } from "../ui/format.js";
import { button, panel } from "../ui/parts.js";
import { draw } from "./draw.js";

/** @import { Definition, Instance, Step } from "../api/types.js" */

const STATES = ["finished", "running", "waiting", "failed"];
const WAITING_KINDS = ["receive", "bookmark", "sleep", "every", "listen"];
/** Below this, scrolling reads better than shrinking. */
const SMALLEST_FIT = 0.75;

/**
 * Each step's state. A step in a loop may have several, and the later lines here win.
 * @param {Instance} instance
 * @param {Step[]} steps
 * @param {number | undefined} failedStep
 */
function states({ finished_steps, active_steps, waits, incidents }, steps, failedStep) {
  /** @type {Map<number | undefined, string>} */
  const states = new Map(finished_steps.map((step) => [step, "finished"]));
  // A `listen` whose handler is under way waits no longer.
  const busy = new Set(active_steps.map(({ step }) => steps[step]?.parent));
  for (const { step } of active_steps)
    states.set(step, WAITING_KINDS.includes(steps[step]?.kind) && !busy.has(step) ? "waiting" : "running");
  for (const { step, kind } of waits) {
    if (kind === "WAIT_KIND_QUEUE" || kind === "WAIT_KIND_BOOKMARK" || states.get(step) !== "running")
      states.set(step, "waiting");
  }
  for (const { step } of incidents) states.set(step, "failed");
  return states.set(failedStep, "failed");
}

/**
 * Scrolls the canvas, and not the page, to what needs attention.
 * @param {HTMLElement} canvas
 */
function reveal(canvas) {
  const last = (/** @type {string} */ selector) => [...canvas.querySelectorAll(selector)].at(-1);
  const card = (
    last("[data-tone=failed]") ?? last(".chart > .flow :is([data-tone=waiting], [data-tone=running])")
  )?.getBoundingClientRect();
  const frame = canvas.getBoundingClientRect();
  if (!card) return;
  if (card.bottom > frame.bottom) canvas.scrollTop += card.top - frame.top - frame.height / 2;
  if (card.right > frame.right) canvas.scrollLeft += card.left - frame.left - frame.width / 2;
}

/**
 * @param {Definition} definition
 * @param {(line: number) => void} open called with the line of a step that was clicked
 */
export function diagram({ steps }, open) {
  const { element: chart, cards } = draw(steps, open);
  const canvas = h("div", { class: "canvas", tabindex: 0, role: "group", "aria-label": "Steps" }, chart);
  let zoom = 1;
  const setZoom = (/** @type {number} */ wanted) => {
    zoom = Math.min(1.5, Math.max(0.25, wanted));
    chart.style.zoom = String(zoom);
  };
  const zoomButton = (/** @type {string} */ sign, /** @type {string} */ ariaLabel, /** @type {number} */ factor) =>
    Object.assign(
      button(sign, () => setZoom(zoom * factor), { style: "small" }),
      { ariaLabel },
    );
  const legend = h(
    "ul",
    { class: "legend", hidden: true },
    STATES.map((state) => h("li", { "data-tone": state }, sentence(state))),
  );
  const tools = h(
    "div",
    { class: "buttons" },
    legend,
    zoomButton("−", "Zoom out", 0.8),
    zoomButton("+", "Zoom in", 1.25),
  );
  requestAnimationFrame(() => {
    setZoom(Math.min(1, Math.max(SMALLEST_FIT, canvas.clientWidth / (chart.offsetWidth + 1))));
    reveal(canvas);
  });
  return {
    element: panel("Diagram", tools, canvas),
    /**
     * @param {Instance} instance
     * @param {number | undefined} failedStep
     */
    mark(instance, failedStep) {
      legend.hidden = false;
      const marks = states(instance, steps, failedStep);
      const runs = new Map(instance.active_steps.map(({ step, count }) => [step, count]));
      for (const [step, card] of cards) {
        const state = marks.get(step) ?? "idle";
        const count = runs.get(step) ?? 0;
        const text = count > 1 ? `×${number(count)}` : "";
        const mark = /** @type {HTMLElement} */ (card.lastElementChild);
        if (card.dataset.tone === state && mark.textContent === text) continue;
        card.dataset.tone = state;
        card.ariaDescription = state;
        mark.textContent = text;
      }
    },
  };
}
