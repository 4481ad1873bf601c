// One instance: where it stands, and how it got there.

import { getInstance, getWorkflow, listTaskQueues } from "../api/client.js";
import { diagram } from "../diagram/view.js";
import { instanceHeader } from "../instance/header.js";
import { faults } from "../instance/incidents.js";
import { timeline } from "../instance/timeline.js";
import { valuePanel, variablesPanel } from "../instance/variables.js";
import { waitsPanel } from "../instance/waits.js";
import { h, patch } from "../ui/dom.js";
import { live } from "../ui/live.js";
import { href } from "../ui/route.js";

/** @import { Definition, Instance, TaskQueue } from "../api/types.js" */

const REFRESH_MS = 1000;

/**
 * @param {Instance} first
 * @param {Definition} definition
 * @param {AbortSignal} signal
 */
function instanceView(first, definition, signal) {
  const { id, workflow: name, version } = first.instance;
  let instance = first;
  /** @type {TaskQueue[] | undefined} */
  let queues;
  /** @type {number | undefined} */
  let failedStep;

  const top = h("div", { class: "slot" });
  const side = h("div", { class: "stack" });
  const drawing = diagram(definition, (line) => (location.hash = href("workflow", { name, version, line })));
  const drawSide = () => {
    const { input, outcome } = instance;
    const output = outcome.status === "STATUS_COMPLETED" && valuePanel("Output", outcome.output);
    patch(side, output, waitsPanel(instance, queues, definition), variablesPanel(instance), valuePanel("Input", input));
  };
  const history = timeline(id, definition, signal, (step) => drawing.mark(instance, (failedStep = step)));
  // This asks every node, so the rest of the page does not wait for it.
  const workers = live(signal, 2 * REFRESH_MS, async () => {
    queues = instance.waits.some((wait) => wait.kind === "WAIT_KIND_TASK") ? await listTaskQueues() : undefined;
    if (queues) drawSide();
  });
  const columns = h("div", { class: "columns" }, drawing.element, side);
  return {
    element: h("div", { class: "slot" }, top, h("div", { class: "background" }, workers), columns, history),
    /** @param {Instance} latest */
    show(latest) {
      instance = latest;
      patch(top, instanceHeader(instance), faults(instance, definition));
      drawSide();
      drawing.mark(instance, failedStep);
    },
  };
}

/** @type {import("../ui/route.js").Page} */
export function instancePage(query, signal) {
  const id = query.get("id") ?? "";
  const host = h("div", { class: "slot" });
  /** @type {{ created: string, visit: AbortController, view: ReturnType<typeof instanceView> } | undefined} */
  let shown;
  const state = live(signal, REFRESH_MS, async () => {
    const instance = await getInstance(id);
    const { workflow, version, create_time: created } = instance.instance;
    // A deleted id can come back as another instance.
    if (shown?.created !== created) {
      const definition = await getWorkflow(workflow, version);
      shown?.visit.abort();
      const visit = new AbortController();
      shown = { created, visit, view: instanceView(instance, definition, AbortSignal.any([signal, visit.signal])) };
      host.replaceChildren(shown.view.element);
    }
    shown.view.show(instance);
  });
  return { title: id, content: [state, host] };
}
