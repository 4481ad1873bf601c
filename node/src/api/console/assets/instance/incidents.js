// What went wrong: the open incidents, or the fault that ended the instance.

import { ACTIONS } from "../actions/catalog.js";
import { actionButton } from "../actions/single.js";
import { h } from "../ui/dom.js";
import { ago, clip, plural } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { code, muted } from "../ui/parts.js";
import { faultValue } from "../ui/value.js";
import { shortList } from "./rows.js";
import { stepLink } from "./step-link.js";

/** @import { Definition, Incident, Instance } from "../api/types.js" */

/**
 * @param {string} id
 * @param {Incident} incident
 * @param {Definition} definition
 */
function incidentRow(id, { id: incident_id, step, error, start_time }, definition) {
  const { kind = "a step", label = "" } = definition.steps[step] ?? {};
  const title = h("strong", {}, "Stopped at ", code(clip(label ? `${kind}: ${label}` : kind, 80)));
  const given = { incident_id };
  return h(
    "li",
    { "data-key": incident_id },
    icon("alert"),
    h(
      "div",
      { class: "grow" },
      h("p", {}, title, muted(stepLink(definition, step), " · ", ago(start_time))),
      faultValue(error),
    ),
    actionButton(ACTIONS.skip, id, { given }),
    actionButton(ACTIONS.retry, id, { given, style: "primary" }),
  );
}

/**
 * @param {Instance} instance
 * @param {Definition} definition
 */
export function faults({ instance: { id }, outcome, incidents, omitted_incidents: omitted }, definition) {
  const count = incidents.length + omitted;
  if (!count) {
    // An instance whose snapshot cannot be read has a fault but no list of incidents.
    if (!outcome.error) return null;
    const row = h("li", {}, icon("cross"), h("div", { class: "grow" }, faultValue(outcome.error)));
    return h(
      "section",
      { class: "panel faults", "aria-label": "Fault", "data-key": "fault" },
      h("ul", { class: "rows" }, row),
    );
  }
  const all = [
    actionButton(ACTIONS.skip, id, { label: "Skip all", style: "small" }),
    actionButton(ACTIONS.retry, id, { label: "Retry all", style: "small" }),
  ];
  return h(
    "section",
    { class: "panel faults", "aria-label": "Incidents", "data-key": "incidents" },
    count > 1 && h("header", {}, h("h2", { class: "grow" }, plural(count, "incident")), all),
    shortList({ name: "incidents", first: 3, omitted }, incidents, (incident) => incidentRow(id, incident, definition)),
  );
}
