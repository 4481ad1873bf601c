// The list of instances, and its filters.

import { repairButton } from "../actions/bulk.js";
import { startButton } from "../actions/single.js";
import { countInstances, listInstances, listWorkflows } from "../api/client.js";
import { STATUSES, statusWord, total } from "../api/status.js";
import { h, patch } from "../ui/dom.js";
import { ago, number, sentence } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { live, liveView, refresh } from "../ui/live.js";
import { button, code, empty, instanceLink, pageHeader, statusBadge, table, workflowLink } from "../ui/parts.js";
import { currentRoute, remember } from "../ui/route.js";

/** @import { Filter, Group, Summary } from "../api/types.js" */

const PAGE_SIZE = 50;
const TYPING_MS = 200;

/**
 * The address holds the filter, so a link shares it.
 * @returns {Required<Filter>}
 */
function currentFilter() {
  const { query } = currentRoute();
  const status = query.get("status");
  return {
    workflow: query.get("workflow") ?? "",
    statuses: status ? [`STATUS_${status.toUpperCase()}`] : [],
    id_prefix: query.get("prefix") ?? "",
    cause: query.get("cause") ?? "",
  };
}

/** @param {import("../ui/route.js").Query} changes */
function narrow(changes) {
  remember({ page: "", ...changes });
  refresh();
}

/**
 * @param {string} name in the address
 * @param {import("../ui/dom.js").Attributes} attributes
 */
function textFilter(name, attributes) {
  const input = h("input", { ...attributes, value: currentRoute().query.get(name) ?? "", spellcheck: "false" });
  let timer = 0;
  input.oninput = () => {
    remember({ [name]: input.value, page: "" });
    clearTimeout(timer);
    timer = setTimeout(refresh, TYPING_MS);
  };
  return input;
}

/** @param {AbortSignal} signal */
function filters(signal) {
  const select = h("select", { "aria-label": "Workflow" });
  select.onchange = () => narrow({ workflow: select.value });
  const offer = (/** @type {string[]} */ names) => {
    const { workflow } = currentFilter();
    const options = [...new Set(["", ...names, workflow])];
    patch(
      select,
      options.map((name) => h("option", { value: name, "data-key": name }, name || "All workflows")),
    );
    select.value = workflow;
  };
  offer([]);
  const prefix = textFilter("prefix", { type: "search", placeholder: "Id starts with…", "aria-label": "Id prefix" });
  const cause = textFilter("cause", { placeholder: "Cause, such as tassel.task", "aria-label": "Cause" });
  return [
    h("div", { class: "filters" }, h("div", { class: "search" }, icon("search"), prefix), select, cause),
    h(
      "div",
      { class: "background" },
      live(signal, 30_000, async () => offer((await listWorkflows()).map(({ name }) => name))),
    ),
  ];
}

/** @param {Group[] | undefined} groups */
function statusTabs(groups) {
  const [chosen = ""] = currentFilter().statuses;
  return ["", ...STATUSES].map((status) => {
    const word = statusWord(status);
    const count = groups && h("span", {}, number(total(groups, status ? [status] : STATUSES)));
    const attributes = { "aria-pressed": `${status === chosen}`, onclick: () => narrow({ status: word }) };
    return h("button", attributes, sentence(word || "all"), " ", count);
  });
}

/** @param {Summary[]} instances */
function instanceTable(instances) {
  if (!instances.length) return empty("No instances match", "Change the filters, or start an instance.");
  const rows = instances.map(({ id, workflow, version, status, causes, create_time, update_time }) => ({
    key: id,
    cells: [
      instanceLink(id),
      statusBadge(status),
      workflowLink(workflow, version),
      code(causes.join(", ")),
      ago(create_time),
      ago(update_time),
    ],
  }));
  return table(["Id", "Status", "Workflow", "Cause", "#Started", "#Updated"], rows);
}

/** @type {import("../ui/route.js").Page} */
export function instancesPage(_query, signal) {
  /** @type {Map<string, string>} the page before each one that was reached from here */
  const previous = new Map();
  /** @type {Group[] | undefined} */
  let groups;
  const tabs = h("div", { class: "tabs", role: "group", "aria-label": "Status" }, statusTabs(groups));

  // Counting takes longer than listing, so the list does not wait for it.
  const counting = live(signal, 3000, async () => {
    groups = await countInstances({ ...currentFilter(), statuses: [] });
    patch(tabs, statusTabs(groups));
  });
  const list = liveView(signal, 3000, async () => {
    patch(tabs, statusTabs(groups));
    const page = currentRoute().query.get("page") ?? "";
    const { instances, next_page_token: next } = await listInstances(currentFilter(), PAGE_SIZE, page);
    if (next) previous.set(next, page);
    const pager = [
      button(page && !previous.has(page) ? "First" : "Previous", () => narrow({ page: previous.get(page) }), {
        style: "small",
        disabled: !page,
      }),
      button("Next", () => narrow({ page: next }), { style: "small", disabled: !next }),
    ];
    return [instanceTable(instances), (page || next) && h("footer", { class: "buttons" }, pager)];
  });

  const header = pageHeader(
    "Instances",
    "Newest first, or by id when searching",
    repairButton(currentFilter),
    startButton(),
  );
  const results = h("section", { class: "panel", "aria-label": "Instances" }, tabs, list);
  return {
    title: "Instances",
    content: [header, filters(signal), h("div", { class: "background" }, counting), results],
  };
}
