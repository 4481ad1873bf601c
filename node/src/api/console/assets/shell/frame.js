// What surrounds every page: the sidebar and its search.

import { session, signOut } from "../api/session.js";
import { toasts } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { button, iconButton, muted } from "../ui/parts.js";
import { href } from "../ui/route.js";
import { showKeys } from "./keys.js";
import { SECTIONS } from "./sections.js";
import { switchTheme } from "./theme.js";

export function brand() {
  return h("div", { class: "brand" }, h("img", { src: "console/logo.svg", alt: "" }), "Tassel");
}

function search() {
  const input = h("input", {
    type: "search",
    placeholder: "Find by id",
    "aria-label": "Find by id",
    spellcheck: "false",
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = href("instances", { prefix: input.value });
    input.value = "";
  };
  return h("form", { class: "search", role: "search", onsubmit }, icon("search"), input, h("kbd", {}, "/"));
}

function account() {
  const { name = "", role = "" } = session.user ?? {};
  return h(
    "footer",
    {},
    h("div", { class: "user" }, h("strong", {}, session.token ? name : "No sign-in"), muted(role)),
    iconButton("Keyboard shortcuts", "keyboard", showKeys),
    iconButton("Switch theme", "theme", switchTheme),
    session.token && iconButton("Sign out", "leave", signOut),
  );
}

export function frame() {
  const main = h("main", { tabindex: -1 });
  const links = SECTIONS.map(({ path, label, symbol }) => h("a", { href: href(path) }, icon(symbol), label));
  const sidebar = h("aside", {}, brand(), search(), h("nav", { "aria-label": "Sections" }, links), account());
  const skip = button("Skip to content", () => main.focus(), { style: "skip-link" });
  return {
    element: h("div", { class: "frame" }, skip, sidebar, main, toasts),
    /**
     * @param {string} section
     * @param {import("../ui/dom.js").Child} content
     */
    show(section, content) {
      for (const link of links) link.ariaCurrent = link.hash === href(section) ? "page" : null;
      main.replaceChildren(h("div", { class: "page" }, content));
      main.focus({ preventScroll: true });
      scrollTo(0, 0);
    },
  };
}
