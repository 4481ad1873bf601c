// The dialog that repairs every instance of a filter: a count, a confirmation, then progress.

import { countInstances } from "../api/client.js";
import { may } from "../api/session.js";
import { statusWord, total } from "../api/status.js";
import { form, openDialog } from "../ui/dialog.js";
import { h, patch } from "../ui/dom.js";
import { number, plural } from "../ui/format.js";
import { refresh } from "../ui/live.js";
import { button, code, instanceLink, muted, problem } from "../ui/parts.js";
import { BulkJob, fetchSelection } from "./bulk-job.js";
import { ACTIONS } from "./catalog.js";
import { inputs } from "./fields.js";

/**
 * @import { Filter } from "../api/types.js"
 * @import { Selection } from "./bulk-job.js"
 * @import { Action } from "./catalog.js"
 */

const REDRAW_MS = 100;

/** @type {Action[]} */
const REPAIRS = Object.values(ACTIONS).filter((action) => action !== ACTIONS.send && action !== ACTIONS.resume);

/**
 * The API's name for an action in bulk, such as REPAIR_ACTION_SET_VARIABLE.
 * @param {Action} action
 */
function toRepairAction({ method }) {
  return `REPAIR_ACTION${method.replaceAll(/[A-Z]/g, "_$&").toUpperCase()}`;
}

/** @param {Filter} filter */
function describe({ workflow, statuses, cause, id_prefix }) {
  const terms = { workflow, status: statuses?.map(statusWord).join(", "), cause, "id starts with": id_prefix };
  const shown = Object.entries(terms).map(([name, value]) => value && h("li", {}, muted(name), code(value)));
  return h("ul", { class: "terms" }, shown);
}

/**
 * @param {BulkJob} job
 * @param {Action} action
 */
function report(job, action) {
  const state = job.running ? "Working" : job.finished ? "Finished" : "Stopped";
  const outcomes = [
    `${action.done}: ${number(job.done)} of ${number(job.count)}`,
    job.passed > 0 && `, ${number(job.passed)} no longer matched`,
    job.refused > 0 && `, ${number(job.refused)} refused`,
  ];
  const reasons = job.refusals.map(({ instance_id, message }) =>
    h("li", {}, instanceLink(instance_id), muted(message)),
  );
  return [
    describe(job.filter),
    h("progress", { max: job.count, value: job.done + job.passed + job.refused, "aria-label": action.verb }),
    h("p", {}, h("strong", {}, `${state}. `), outcomes),
    job.refused > 0 && h("ul", { class: "refusals" }, reasons),
    job.error !== undefined && problem(job.error),
  ];
}

/**
 * @param {HTMLDialogElement} dialog
 * @param {HTMLElement} body
 * @param {BulkJob} job
 * @param {Action} action
 */
function showProgress(dialog, body, job, action) {
  const draw = () => {
    const buttons = job.running
      ? button("Stop", () => job.stop())
      : [button("Close", () => dialog.close()), !job.finished && button("Continue", run, { style: "primary" })];
    patch(body, report(job, action), h("footer", { class: "buttons" }, buttons));
    if (!dialog.contains(document.activeElement)) body.querySelector("button")?.focus();
  };
  const run = async () => {
    const timer = setInterval(draw, REDRAW_MS);
    const running = job.run();
    draw();
    await running;
    clearInterval(timer);
    draw();
    refresh();
  };
  dialog.addEventListener("close", () => job.stop());
  void run();
}

/**
 * @param {Action} action
 * @param {Selection} selection
 * @param {(job: BulkJob) => void} start
 * @param {() => void} close
 */
function confirmation(action, selection, start, close) {
  const { filter, count } = selection;
  const fields = inputs(action.fields ?? []);
  const style = `button ${action.danger ? "danger" : "primary"}`;
  const verb = action === ACTIONS.set ? "Set in" : action.verb;
  return form(
    [
      h("p", { class: "muted" }, action.effect),
      fields.elements,
      h("div", { class: "preview" }, h("strong", {}, plural(count, "instance")), describe(filter)),
    ],
    [button("Close", close), h("button", { class: style, disabled: !count }, `${verb} ${plural(count, "instance")}`)],
    async () => count && start(new BulkJob(selection, fields.values())),
  );
}

/** @param {Filter} filter */
async function openRepair(filter) {
  const body = h("div", { class: "stack" }, h("p", { class: "muted" }, "Counting…"));
  const dialog = openDialog("Repair in bulk", body);
  const close = () => dialog.close();
  const giveUp = (/** @type {unknown} */ reason) =>
    body.replaceChildren(problem(reason), h("footer", { class: "buttons" }, button("Close", close)));
  const groups = await countInstances(filter).catch(giveUp);
  if (!groups) return;
  const offered = REPAIRS.filter((action) => may(action.method) && total(groups, action.statuses) > 0);
  if (!offered.length) return giveUp("No instance that you may change matches this filter.");
  const chosen = h("div");
  const select = h(
    "select",
    {},
    offered.map((action) => h("option", {}, action.verb)),
  );
  let selecting = new AbortController();
  dialog.addEventListener("close", () => selecting.abort());
  select.onchange = async () => {
    selecting.abort();
    const { signal } = (selecting = new AbortController());
    const action = offered[select.selectedIndex];
    const start = (/** @type {BulkJob} */ job) => showProgress(dialog, body, job, action);
    chosen.replaceChildren(h("p", { class: "muted" }, "Counting…"));
    try {
      const selection = await fetchSelection(filter, toRepairAction(action), signal);
      chosen.replaceChildren(confirmation(action, selection, start, close));
    } catch (error) {
      if (!signal.aborted) giveUp(error);
    }
  };
  body.replaceChildren(h("label", { class: "field" }, h("span", {}, "Action"), select), chosen);
  select.dispatchEvent(new Event("change"));
  select.focus();
}

/**
 * Nothing, if the user's role allows no repair.
 * @param {() => Filter} filter
 * @param {string} [style]
 */
export function repairButton(filter, style) {
  return REPAIRS.some((action) => may(action.method)) && button("Repair all…", () => openRepair(filter()), { style });
}
