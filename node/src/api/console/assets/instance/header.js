// An instance's name, status and actions.

import { ACTIONS } from "../actions/catalog.js";
import { actionButton } from "../actions/single.js";
import { ENDED } from "../api/status.js";
import { h } from "../ui/dom.js";
import { ago } from "../ui/format.js";
import { instanceLink, pageHeader, statusBadge, workflowLink } from "../ui/parts.js";

const OFFERED = [ACTIONS.send, ACTIONS.pause, ACTIONS.unpause, ACTIONS.cancel, ACTIONS.terminate, ACTIONS.delete];

/** @param {import("../api/types.js").Instance} instance */
export function instanceHeader({ instance: { id, workflow, version, status, create_time, update_time }, parent_id }) {
  const facts = [
    workflowLink(workflow, version),
    ["Started ", ago(create_time)],
    [ENDED.includes(status) ? "Ended " : "Updated ", ago(update_time)],
    parent_id && ["Called by ", instanceLink(parent_id)],
  ];
  return pageHeader(
    [h("span", { class: "id" }, id), statusBadge(status)],
    h(
      "ul",
      { class: "facts" },
      facts.map((fact) => fact && h("li", {}, fact)),
    ),
    OFFERED.filter((action) => action.statuses.includes(status)).map((action) => actionButton(action, id)),
  );
}
