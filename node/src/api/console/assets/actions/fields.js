// The inputs of an action's form. Each gives one field of the request.

import { parseExact, pretty } from "../api/json.js";
import { h } from "../ui/dom.js";

/**
 * @typedef {{ name: string, label: string, json?: boolean, optional?: boolean, hint?: string }} Field
 * @typedef {Record<string, unknown>} Values
 */

/**
 * @param {Field} field
 * @param {unknown} value
 */
function control({ json, optional }, value) {
  const common = { spellcheck: "false", autocomplete: "off", autocapitalize: "off" };
  if (!json) return h("input", { ...common, required: !optional, value: String(value ?? "") });
  const text = value === undefined ? "" : pretty(value);
  const rows = Math.min(16, Math.max(4, text.split("\n", 16).length));
  return h("textarea", { ...common, rows, placeholder: "null", autofocus: value !== undefined }, text);
}

/**
 * @param {Field} field
 * @param {string} text
 */
function read({ json, label }, text) {
  if (!json) return text;
  try {
    return parseExact(text.trim() || "null");
  } catch (cause) {
    throw new Error(`${label} is not JSON (text needs double quotes). ${/** @type {Error} */ (cause).message}`, {
      cause,
    });
  }
}

/**
 * @param {Field[]} fields
 * @param {Values} given what the fields start with; its other entries go into the request as they are
 */
export function inputs(fields, given = {}) {
  const controls = fields.map((field) => ({ field, input: control(field, given[field.name]) }));
  return {
    elements: controls.map(({ field, input }) =>
      h(
        "label",
        { class: "field" },
        h("span", {}, field.label, h("small", { "aria-hidden": "true" }, field.hint ?? (field.json && "JSON"))),
        input,
      ),
    ),
    /** @returns {Values} */
    values: () => ({
      ...given,
      ...Object.fromEntries(controls.map(({ field, input }) => [field.name, read(field, input.value)])),
    }),
  };
}
