// Buttons that act on one instance, after a confirmation.

import { change, randomId } from "../api/client.js";
import { may } from "../api/session.js";
import { ask, toast } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { refresh } from "../ui/live.js";
import { button } from "../ui/parts.js";
import { href } from "../ui/route.js";
import { ACTIONS } from "./catalog.js";
import { inputs } from "./fields.js";

/**
 * @import { Action } from "./catalog.js"
 * @import { Values } from "./fields.js"
 */

/**
 * @param {Action} action
 * @param {string} id
 * @param {Values} [given]
 */
function confirmAction(action, id, given) {
  const fields = inputs(action.fields ?? [], given);
  // One id for the dialog: submitting again after a lost answer cannot act twice.
  const request_id = randomId();
  ask({
    title: action.verb,
    fields: [h("p", { class: "id" }, id), h("p", { class: "muted" }, action.effect), fields.elements],
    verb: action.danger ? `${action.verb} instance` : action.verb,
    danger: action.danger,
    submit: async () => {
      await change(action.method, { ...fields.values(), instance_id: id, request_id });
      toast(action.done);
      if (action === ACTIONS.delete) location.hash = href("instances");
      else refresh();
    },
  });
}

/**
 * Nothing, if the user's role does not allow the action.
 * @param {Action} action
 * @param {string} id
 * @param {{ given?: Values, style?: string, label?: string }} options
 */
export function actionButton(action, id, { given, style, label = action.verb } = {}) {
  return may(action.method) && button(label, () => confirmAction(action, id, given), { style });
}

/**
 * @param {string} workflow
 * @param {number} version 0 for the newest
 */
function confirmStart(workflow, version) {
  const fields = inputs(
    [
      { name: "workflow", label: "Workflow" },
      { name: "instance_id", label: "Instance id", optional: true, hint: "Optional" },
      { name: "input", label: "Input", json: true },
    ],
    { workflow, version },
  );
  const spareId = randomId();
  ask({
    title: version ? `Start an instance of version ${version}` : "Start an instance",
    fields: fields.elements,
    verb: "Start",
    submit: async () => {
      const values = fields.values();
      const id = String(values.instance_id) || spareId;
      await change("Start", { ...values, instance_id: id });
      location.hash = href("instance", { id });
    },
  });
}

export function startButton(workflow = "", version = 0) {
  const options = /** @type {const} */ ({ style: "primary", symbol: "play" });
  return may("Start") && button("Start instance", () => confirmStart(workflow, version), options);
}
