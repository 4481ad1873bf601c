// Modal dialogs, and the note that follows an action.

import { h, patch } from "./dom.js";
import { button, problem } from "./parts.js";

/** @import { Child } from "./dom.js" */

const TOAST_MS = 4000;

/**
 * @param {string} title
 * @param {Child[]} content
 */
export function openDialog(title, ...content) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", {}, title), content);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * A form that runs `submit` once at a time, and shows its error beside what was typed.
 * @param {Child} fields
 * @param {Child} buttons
 * @param {() => Promise<unknown>} submit
 */
export function form(fields, buttons, submit) {
  const failure = h("div", { class: "slot" });
  const element = h("form", {}, fields, failure, h("footer", { class: "buttons" }, buttons));
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    patch(failure, await submit().then(() => null, problem));
    element.ariaBusy = null;
  };
  element.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  };
  return element;
}

/**
 * Asks for confirmation, and closes once `submit` has succeeded.
 * @param {{ title: string, fields: Child, verb: string, danger?: boolean, submit: () => Promise<unknown> }} question
 */
export function ask({ title, fields, verb, danger, submit }) {
  const buttons = [
    button("Close", () => dialog.close()),
    h("button", { class: `button ${danger ? "danger" : "primary"}` }, verb),
  ];
  const dialog = openDialog(
    title,
    form(fields, buttons, () => submit().then(() => dialog.close())),
  );
}

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {string} text */
export function toast(text) {
  const note = toasts.appendChild(h("div", {}, text));
  setTimeout(() => note.remove(), TOAST_MS);
}
