// Keyboard shortcuts.

import { openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { button } from "../ui/parts.js";
import { href } from "../ui/route.js";
import { SECTIONS } from "./sections.js";

export function showKeys() {
  const shortcuts = [
    { keys: ["/"], label: "Find an instance by id" },
    { keys: ["j"], label: "Next row" },
    { keys: ["k"], label: "Previous row" },
    ...SECTIONS.map(({ key, label }) => ({ keys: ["g", key], label: `Go to ${label}` })),
    { keys: ["Ctrl", "Enter"], label: "Submit a form" },
    { keys: ["?"], label: "This list" },
  ];
  const rows = shortcuts.map(({ keys, label }) => [
    h("dt", {}, label),
    h(
      "dd",
      {},
      keys.map((key) => h("kbd", {}, key)),
    ),
  ]);
  const close = h(
    "footer",
    { class: "buttons" },
    button("Close", () => dialog.close()),
  );
  const dialog = openDialog("Keyboard shortcuts", h("dl", { class: "shortcuts" }, rows), close);
}

/** @param {1 | -1} direction */
function moveRow(direction) {
  const rows = [...document.querySelectorAll("main tbody tr:has(a)")];
  const current = rows.findIndex((row) => row.contains(document.activeElement));
  rows[current < 0 ? 0 : current + direction]?.querySelector("a")?.focus();
}

function focusSearch() {
  const searches = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("input[type=search]"));
  // A page's own search comes after the sidebar's.
  [...searches].at(-1)?.focus();
}

const KEYS = new Map([
  ["/", focusSearch],
  ["?", showKeys],
  ["j", () => moveRow(1)],
  ["k", () => moveRow(-1)],
]);

export function listenForKeys() {
  let previous = "";
  document.addEventListener("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const section = previous === "g" && SECTIONS.find(({ key }) => key === event.key);
    previous = event.key;
    if (section) location.hash = href(section.path);
    else if (KEYS.has(event.key)) {
      event.preventDefault();
      KEYS.get(event.key)?.();
    }
  });
}
