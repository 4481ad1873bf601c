// Instances at an incident, grouped by cause.

import { repairButton } from "../actions/bulk.js";
import { countInstances } from "../api/client.js";
import { total } from "../api/status.js";
import { h } from "../ui/dom.js";
import { number, plural } from "../ui/format.js";
import { liveView } from "../ui/live.js";
import { code, empty, muted, pageHeader, workflowLink } from "../ui/parts.js";
import { href } from "../ui/route.js";

/** @import { Group } from "../api/types.js" */

const statuses = ["STATUS_INCIDENT"];

const MEANINGS = new Map([
  ["tassel.expression", "An expression could not be evaluated"],
  ["tassel.task", "A task failed on every attempt"],
  ["tassel.timeout", "A step ran out of time"],
  ["tassel.sql", "The database rejected a statement"],
  ["tassel.child", "A child could not start, or was ended by someone else"],
  ["tassel.bookmark", "Two live bookmarks have one name"],
  ["tassel.worker_lost", "Workers took a task again and again, and gave no result"],
  ["tassel.stuck", "There is nothing left to run or to wait for"],
  ["tassel.limit", "A value or the instance grew past a limit"],
]);

/**
 * @param {Group[]} groups
 * @param {"cause" | "workflow"} key
 */
function groupLargestFirst(groups, key) {
  return [...Map.groupBy(groups, (group) => group[key])].sort(([, a], [, b]) => total(b) - total(a));
}

/**
 * @param {string} cause
 * @param {[string, Group[]]} workflow with its paused and unpaused groups
 */
function workflowRow(cause, [workflow, groups]) {
  const link = href("instances", { status: "incident", cause, workflow });
  return h(
    "li",
    { "data-key": workflow },
    h("div", { class: "grow name" }, workflowLink(workflow)),
    h("a", { class: "count", "data-tone": "incident", href: link }, plural(total(groups), "instance")),
    repairButton(() => ({ statuses, cause, workflow }), "small"),
  );
}

/** @param {[string, Group[]]} cause */
function causePanel([cause, groups]) {
  const workflows = groupLargestFirst(groups, "workflow");
  const all = h(
    "a",
    { class: "figure", href: href("instances", { status: "incident", cause }) },
    number(total(groups)),
  );
  return h(
    "section",
    { class: "panel cause", "aria-label": cause, "data-key": cause },
    h(
      "header",
      {},
      all,
      h("div", { class: "grow" }, h("h2", {}, code(cause)), muted(MEANINGS.get(cause))),
      workflows.length > 1 && repairButton(() => ({ statuses, cause }), "small"),
    ),
    h(
      "ul",
      { class: "rows" },
      workflows.map((workflow) => workflowRow(cause, workflow)),
    ),
  );
}

/** @type {import("../ui/route.js").Page} */
export function incidentsPage(_query, signal) {
  const causes = liveView(signal, 3000, async () => {
    const groups = await countInstances({ statuses });
    if (!groups.length) return h("div", { class: "panel" }, empty("No incidents", "No instance needs repair."));
    return groupLargestFirst(groups, "cause").map(causePanel);
  });
  const header = pageHeader("Incidents", "Instances with a step that stopped at a fault, until you retry or skip it");
  return { title: "Incidents", content: [header, causes] };
}
