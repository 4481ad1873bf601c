// One version of a workflow: its diagram and its text.

import { startButton } from "../actions/single.js";
import { getWorkflow } from "../api/client.js";
import { diagram } from "../diagram/view.js";
import { h } from "../ui/dom.js";
import { ago, clip } from "../ui/format.js";
import { live } from "../ui/live.js";
import { muted, pageHeader, panel } from "../ui/parts.js";
import { href } from "../ui/route.js";

/** @import { Definition } from "../api/types.js" */

/**
 * Two blocks of text and a marker, rather than an element a line: a definition may be 4 MiB.
 * @param {string} definition
 */
function source(definition) {
  const lines = definition.trimEnd().split(/\r\n?|\n/);
  const marker = h("mark", { hidden: true });
  const numbers = h("pre", { "aria-hidden": "true" }, lines.map((_, index) => index + 1).join("\n"));
  return {
    element: h("div", { class: "source", tabindex: 0 }, h("div", {}, marker, numbers, h("pre", {}, lines.join("\n")))),
    /** @param {number} line */
    point(line) {
      marker.hidden = false;
      marker.style.setProperty("--line", String(line));
      marker.scrollIntoView({ block: "nearest", inline: "start" });
    },
  };
}

/**
 * @param {Definition} shown
 * @param {number} newest
 */
function header({ workflow: { name, version, description } }, newest) {
  const options = Array.from({ length: newest }, (_, older) => {
    const value = newest - older;
    return h("option", { value, selected: value === version }, `Version ${value}`, !older && " (newest)");
  });
  const select = h("select", { "aria-label": "Version" }, options);
  select.onchange = () => (location.hash = href("workflow", { name, version: select.value }));
  const instances = h("a", { class: "button", href: href("instances", { workflow: name }) }, "Instances");
  return pageHeader(name, clip(description, 1000), select, instances, startButton(name, version));
}

/** @type {import("../ui/route.js").Page} */
export function workflowPage(query, signal) {
  const name = query.get("name") ?? "";
  const version = Number(query.get("version"));
  const view = h("div", { class: "slot" });
  // A version never changes: this repeats only until it has loaded.
  const state = live(signal, 3000, async () => {
    if (view.hasChildNodes()) return;
    const newest = await getWorkflow(name, 0);
    const shown = version && version !== newest.workflow.version ? await getWorkflow(name, version) : newest;
    const text = source(shown.definition);
    const deployed = muted("Deployed ", ago(shown.workflow.deploy_time));
    const panels = [diagram(shown, text.point).element, panel("Definition", deployed, text.element)];
    view.append(header(shown, newest.workflow.version), h("div", { class: "columns" }, panels));
    if (query.has("line")) text.point(Number(query.get("line")));
  });
  return { title: name, content: [state, view] };
}
