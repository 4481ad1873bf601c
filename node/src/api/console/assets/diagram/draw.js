// Lays a workflow's steps out as a flowchart. The elements nest as the steps do, and diagram.css draws the lines.

import { h } from "../ui/dom.js";
import { clip } from "../ui/format.js";
import { icon } from "../ui/icons.js";

/**
 * @import { Step } from "../api/types.js"
 * @import { Child } from "../ui/dom.js"
 * @import { Icon } from "../ui/icons.js"
 */

/** Their children lie side by side. */
const FORKS = ["if", "switch", "listen", "parallel", "group", "meanwhile"];
/** Their children lie inside a box. */
const BOXES = ["for", "while", "do", "transaction", "machine", "state"];
/** They hang beside the step that they belong to. */
const HANDLERS = ["undo", "catch", "finally", "on_abort", "meanwhile"];
/** They only name a list of steps. */
const CAPTIONS = ["then", "else", "case", "entry", "exit", ...HANDLERS];
/** No line leaves them. */
const JUMPS = ["throw", "rethrow", "goto", "break", "return"];

/** @type {[Icon, string[]][]} */
const SYMBOLS = [
  ["task", ["task", "use"]],
  ["decision", ["if", "switch"]],
  ["fork", ["parallel", "listen", "group"]],
  ["loop", ["for", "while", "compensate"]],
  ["inbox", ["receive"]],
  ["send", ["send", "publish", "reply"]],
  ["bookmark", ["bookmark"]],
  ["clock", ["sleep", "every"]],
  ["child", ["call", "start", "machine"]],
  ["database", ["sql", "transaction", "persist"]],
  ["variable", ["let", "set", "vars"]],
  ["text", ["log"]],
  ["list", ["do"]],
  ["state", ["state"]],
  ["check", ["confirm"]],
  ["leave", ["output"]],
  ["alert", ["throw", "rethrow"]],
  ["jump", ["goto", "break", "return"]],
];

class Drawing {
  /** @type {Map<number, HTMLElement>} by step number */
  cards = new Map();

  /**
   * @param {Step[]} steps
   * @param {(line: number) => void} open
   */
  constructor(steps, open) {
    this.children = Map.groupBy(steps, (step) => step.parent);
    this.open = open;
  }

  /** @param {Step} step */
  parts(step) {
    const children = this.children.get(step.number) ?? [];
    const { body = [], handlers = [] } = Object.groupBy(children, ({ kind }) =>
      HANDLERS.includes(kind) ? "handlers" : "body",
    );
    return { body, handlers };
  }

  /** @param {Step} step */
  card({ number, kind, label, id, line }) {
    const title = `${kind} ${clip(label, 500)}\nLine ${line}`;
    if (CAPTIONS.includes(kind))
      return h(
        "div",
        { class: "caption", title },
        kind === "case" && !label ? "else" : kind,
        label && h("code", {}, clip(label, 100)),
      );
    const [symbol = "dot"] = SYMBOLS.find(([, kinds]) => kinds.includes(kind)) ?? [];
    const card = h(
      "button",
      { class: "card", title, onclick: () => this.open(line) },
      h("span", { class: "symbol" }, icon(symbol)),
      h("span", { class: "words" }, h("small", {}, kind, id && ` · ${id}`), label && h("span", {}, clip(label, 100))),
      h("span", { class: "mark" }),
    );
    this.cards.set(number, card);
    return card;
  }

  /**
   * Whether the flow never comes out at the bottom of this step.
   * @param {Step} step
   * @returns {boolean}
   */
  jumps(step) {
    if (FORKS.includes(step.kind) || BOXES.includes(step.kind)) return false;
    const { body, handlers } = this.parts(step);
    const last = body.at(-1);
    return !handlers.length && (last ? this.jumps(last) : JUMPS.includes(step.kind));
  }

  /**
   * @param {Step} step
   * @param {Step[]} branches
   */
  lanes(step, branches) {
    const lanes = branches.map((branch) => ({ content: this.step(branch), joins: !this.jumps(branch) }));
    const exhaustive = branches.some(({ kind, label }) => kind === "else" || (kind === "case" && !label));
    if ((step.kind === "if" || step.kind === "switch") && !exhaustive) {
      lanes.unshift({ content: h("div", { class: "caption" }, "else"), joins: true });
    }
    const lastJoin = lanes.findLastIndex((lane) => lane.joins);
    const drawn = lanes.map(({ content, joins }, index) =>
      h("div", { class: "lane", "data-joins": joins, "data-passed": index < lastJoin }, content),
    );
    return h("div", { class: "lanes" }, drawn);
  }

  /**
   * @param {Step} step
   * @param {Step[]} body
   * @returns {Child}
   */
  body(step, body) {
    if (!body.length) return null;
    if (FORKS.includes(step.kind)) return this.lanes(step, body);
    // Only a state has all three: its own steps, the events that it waits for, and its inner states.
    const {
      steps = [],
      branches = [],
      states = [],
    } = Object.groupBy(body, ({ kind, branch }) => (branch ? "branches" : kind === "state" ? "states" : "steps"));
    const { before = [], after = [] } = Object.groupBy(steps, ({ kind }) => (kind === "exit" ? "after" : "before"));
    const list = (/** @type {string} */ style, /** @type {Step[]} */ children) =>
      children.length > 0 &&
      h(
        "div",
        { class: style },
        children.map((child) => this.step(child)),
      );
    return [
      list("sequence", before),
      branches.length > 0 && this.lanes(step, branches),
      list("states", states),
      list("sequence", after),
    ];
  }

  /** @param {Step[]} handlers */
  handlers(handlers) {
    return (
      handlers.length > 0 &&
      h(
        "div",
        { class: "handlers" },
        handlers.map((handler) => this.step(handler)),
      )
    );
  }

  /**
   * @param {Step} step
   * @returns {HTMLElement}
   */
  step(step) {
    const { body, handlers } = this.parts(step);
    const style = BOXES.includes(step.kind) ? "flow box" : "flow";
    const flow = h("div", { class: style }, this.card(step), this.body(step, body));
    return h("div", { class: "step" }, flow, this.handlers(handlers));
  }
}

/**
 * @param {Step[]} steps the first is the workflow itself
 * @param {(line: number) => void} open called with the line of a step that was clicked
 */
export function draw(steps, open) {
  const drawing = new Drawing(steps, open);
  const { body, handlers } = drawing.parts(steps[0]);
  const terminal = (/** @type {string} */ text) => h("div", { class: "terminal" }, h("span", {}, text));
  const flow = h(
    "div",
    { class: "flow sequence" },
    terminal("Start"),
    body.map((step) => drawing.step(step)),
    terminal("End"),
  );
  return { element: h("div", { class: "chart" }, flow, drawing.handlers(handlers)), cards: drawing.cards };
}
