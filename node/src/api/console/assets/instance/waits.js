// What an instance waits for, and since when.

import { ACTIONS } from "../actions/catalog.js";
import { actionButton } from "../actions/single.js";
import { h } from "../ui/dom.js";
import { age, due, number, plural } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { code, instanceLink, muted, panel, warning } from "../ui/parts.js";
import { shortList } from "./rows.js";
import { stepLink } from "./step-link.js";

/**
 * @import { Definition, Instance, TaskQueue, Wait } from "../api/types.js"
 * @import { Child } from "../ui/dom.js"
 * @import { Icon } from "../ui/icons.js"
 */

/**
 * @param {string} task
 * @param {TaskQueue[] | undefined} queues
 */
function isUnserved(task, queues) {
  const queue = queues?.find((queue) => queue.task === task);
  return queues !== undefined && !queue?.workers.length && !Number(queue?.running);
}

/**
 * @param {Wait} wait
 * @returns {Child}
 */
function describeDelivery({ lost_deliveries, redelivery_time, cancel_deadline }) {
  return [
    lost_deliveries > 0 && `, lost ${plural(lost_deliveries, "time")}`,
    redelivery_time && [", next delivery ", due(redelivery_time)],
    cancel_deadline && [", cancelled; the wait for its result ends ", due(cancel_deadline)],
  ];
}

/**
 * @param {string} id
 * @param {Wait} wait
 * @param {TaskQueue[] | undefined} queues
 * @param {Definition} definition
 * @returns {{ symbol: Icon, what: Child, note?: Child, action?: Child }}
 */
function describe(id, wait, queues, { steps }) {
  const { kind, name, key, attempt, due_time, step } = wait;
  const style = "small";
  switch (kind) {
    case "WAIT_KIND_TASK":
      return {
        symbol: "task",
        what: ["Task ", code(name), attempt > 1 && `, attempt ${attempt}`, describeDelivery(wait)],
        note: isUnserved(name, queues) && warning("No worker serves this task"),
      };
    case "WAIT_KIND_QUEUE":
      if (typeof key === "string")
        return { symbol: "inbox", what: ["A message published to ", code(name), " with key ", code(key)] };
      return {
        symbol: "inbox",
        what: ["A message on ", code(name)],
        action: actionButton(ACTIONS.send, id, { given: { queue: name }, style }),
      };
    case "WAIT_KIND_BOOKMARK":
      return {
        symbol: "bookmark",
        what: ["Bookmark ", code(name)],
        action: actionButton(ACTIONS.resume, id, { given: { bookmark: name }, style }),
      };
    case "WAIT_KIND_CHILD":
      return { symbol: "child", what: ["Child ", instanceLink(name)] };
    default:
      return {
        symbol: "clock",
        what: [
          ["sleep", "every"].includes(steps[step]?.kind) ? "A timer" : "A timeout or retry",
          ", due ",
          due_time && due(due_time),
        ],
      };
  }
}

/**
 * @param {Instance} instance
 * @param {TaskQueue[] | undefined} queues
 * @param {Definition} definition
 */
export function waitsPanel({ instance: { id }, waits, unread, omitted_waits: omitted }, queues, definition) {
  const waitRow = (/** @type {Wait} */ wait) => {
    const { symbol, what, note, action } = describe(id, wait, queues, definition);
    const text = h(
      "div",
      { class: "grow" },
      h("p", {}, what),
      h("p", { class: "note" }, muted("For ", age(wait.start_time), " · ", stepLink(definition, wait.step)), note),
    );
    return h(
      "li",
      { "data-key": `${wait.step} ${wait.name}` },
      h("span", { class: "symbol" }, icon(symbol)),
      text,
      action,
    );
  };
  const unreadRow = (/** @type {Instance["unread"][number]} */ { queue, count }) =>
    h("li", {}, h("div", { class: "grow" }, code(queue)), muted(plural(count, "message")));
  const count = waits.length + omitted;
  return [
    count > 0 &&
      panel("Waiting for", muted(number(count)), shortList({ name: "waits", first: 5, omitted }, waits, waitRow)),
    unread.length > 0 && panel("Unread", null, shortList({ name: "unread", first: 5, omitted: 0 }, unread, unreadRow)),
  ];
}
