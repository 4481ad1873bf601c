// An instance's variables, input and output.

import { ACTIONS } from "../actions/catalog.js";
import { actionButton } from "../actions/single.js";
import { LIVE } from "../api/status.js";
import { h } from "../ui/dom.js";
import { muted, panel } from "../ui/parts.js";
import { jsonValue } from "../ui/value.js";
import { shortList } from "./rows.js";

/** @import { Instance, Variable } from "../api/types.js" */

/** @param {Instance} instance */
export function variablesPanel({ instance: { id, status }, variables, omitted_variables: omitted }) {
  if (!variables.length && !omitted) return null;
  const namesakes = Map.groupBy(variables, (variable) => variable.name);
  const row = (/** @type {Variable} */ { name, value, scope }) =>
    h(
      "li",
      { class: "variable", "data-key": `${scope} ${name}` },
      h("div", { class: "name" }, name, namesakes.get(name)?.length !== 1 && muted(` #${scope}`)),
      h("div", { class: "grow" }, jsonValue(value)),
      LIVE.includes(status) &&
        actionButton(ACTIONS.set, id, { given: { name, value, scope }, label: "Edit", style: "small" }),
    );
  return panel("Variables", null, shortList({ name: "variables", first: 10, omitted }, variables, row));
}

/**
 * @param {string} title
 * @param {unknown} value
 */
export function valuePanel(title, value) {
  return panel(title, null, h("div", { class: "padded" }, jsonValue(value)));
}
