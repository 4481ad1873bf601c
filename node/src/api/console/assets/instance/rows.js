// A list that stays short, however many rounds an instance runs.

import { h } from "../ui/dom.js";
import { number } from "../ui/format.js";
import { refresh } from "../ui/live.js";
import { button, muted } from "../ui/parts.js";
import { currentRoute, remember } from "../ui/route.js";

const MORE = 100;

/**
 * @template Item
 * @param {{ name: string, first: number, omitted: number }} list its name in the address, how many rows it starts
 *   with, and how many items the node left out
 * @param {Item[]} items
 * @param {(item: Item) => HTMLElement} row
 */
export function shortList({ name, first, omitted }, items, row) {
  const shown = items.slice(0, Number(currentRoute().query.get(name)) || first);
  const hidden = items.length - shown.length + omitted;
  const showMore = () => {
    remember({ [name]: shown.length + MORE });
    refresh();
  };
  const more = shown.length < items.length && button("Show more", showMore, { style: "small" });
  return [
    h("ul", { class: "rows" }, shown.map(row)),
    hidden > 0 && h("footer", { class: "buttons" }, muted(`${number(hidden)} more`), more),
  ];
}
