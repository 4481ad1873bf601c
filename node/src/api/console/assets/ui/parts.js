// The small pieces that pages are made of.

import { statusWord } from "../api/status.js";
import { h } from "./dom.js";
import { clip, sentence } from "./format.js";
import { icon } from "./icons.js";
import { href } from "./route.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Icon } from "./icons.js"
 */

/**
 * @param {Child} title
 * @param {Child} subtitle
 * @param {Child[]} actions
 */
export function pageHeader(title, subtitle, ...actions) {
  return h(
    "header",
    { class: "page-header" },
    h("div", {}, h("h1", {}, title), h("div", { class: "subtitle" }, subtitle)),
    h("div", { class: "buttons" }, actions),
  );
}

/**
 * @param {string} title
 * @param {Child} tools shown beside the title
 * @param {Child[]} content
 */
export function panel(title, tools, ...content) {
  return h(
    "section",
    { class: "panel", "aria-label": title, "data-key": title },
    h("header", {}, h("h2", {}, title), tools),
    content,
  );
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{ style?: string, symbol?: Icon, disabled?: boolean }} options
 */
export function button(label, onclick, { style = "", symbol, disabled } = {}) {
  const attributes = { type: "button", class: `button ${style}`, "data-key": label, disabled, onclick };
  return h("button", attributes, symbol && icon(symbol), label);
}

/**
 * @param {string} label
 * @param {Icon} symbol
 * @param {() => unknown} onclick
 */
export function iconButton(label, symbol, onclick) {
  return h(
    "button",
    { type: "button", class: "icon-button", "aria-label": label, title: label, onclick },
    icon(symbol),
  );
}

/**
 * @param {string[]} headings those that start with `#` are of numbers
 * @param {{ key: string, cells: Child[] }[]} rows
 */
export function table(headings, rows) {
  const styles = headings.map((heading) => (heading.startsWith("#") ? "numeric" : undefined));
  const head = headings.map((heading, column) => h("th", { class: styles[column] }, heading.replace("#", "")));
  const body = rows.map(({ key, cells }) =>
    h(
      "tr",
      { "data-key": key },
      cells.map((cell, column) => h("td", { class: styles[column] }, cell)),
    ),
  );
  return h("div", { class: "table" }, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export function empty(title, ...advice) {
  return h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice));
}

/** @param {unknown} error */
export function problem(error) {
  const message = error instanceof Error ? error.message : String(error);
  return h("div", { class: "problem", role: "alert" }, icon("alert"), h("span", {}, message));
}

/** @param {string} status */
export function statusBadge(status) {
  return h("span", { class: "badge", "data-tone": statusWord(status) }, sentence(statusWord(status)));
}

/** @type {(text: string) => HTMLElement} */
export const code = (text) => h("code", {}, text);

/** @type {(...content: Child[]) => HTMLElement} */
export const muted = (...content) => h("span", { class: "muted" }, content);

/** @type {(text: string) => HTMLElement} */
export const warning = (text) => h("span", { class: "warning" }, icon("alert"), text);

/** @type {(id: string) => HTMLElement} */
export const instanceLink = (id) => h("a", { class: "id", href: href("instance", { id }), title: id }, clip(id, 100));

/** @type {(name: string, version?: number) => HTMLElement} */
export const workflowLink = (name, version) =>
  h("a", { href: href("workflow", { name, version }) }, name, version ? muted(` v${version}`) : null);

/**
 * A row of large figures.
 * @param {{ label: string, figure: string, tone?: string, link?: string }[]} figures
 */
export function tiles(figures) {
  const tile = (/** @type {(typeof figures)[number]} */ { label, figure, tone, link }) =>
    h(
      link ? "a" : "div",
      { class: "tile", href: link, "data-tone": tone },
      h("span", {}, label),
      h("strong", {}, figure),
    );
  return h("div", { class: "tiles" }, figures.map(tile));
}
