// What can be done to an instance.

import { ENDED, LIVE } from "../api/status.js";

/**
 * @typedef {object} Action
 * @property {string} method of the instance service
 * @property {string} verb
 * @property {string} done
 * @property {string} effect
 * @property {string[]} statuses those that it is offered for
 * @property {import("./fields.js").Field[]} [fields]
 * @property {boolean} [danger]
 */

/** @satisfies {Record<string, Action>} */
export const ACTIONS = {
  retry: {
    method: "Retry",
    verb: "Retry",
    done: "Retried",
    effect: "Repeats the expression or attempt that failed. Finished steps do not run again.",
    statuses: ["STATUS_INCIDENT"],
  },
  skip: {
    method: "Skip",
    verb: "Skip",
    done: "Skipped",
    effect: "Goes on after the step that failed, with this value as its result.",
    statuses: ["STATUS_INCIDENT"],
    fields: [{ name: "value", label: "Result", json: true }],
  },
  set: {
    method: "SetVariable",
    verb: "Set variable",
    done: "Variable set",
    effect: "Steps that run from now on see the new value.",
    statuses: LIVE,
    fields: [
      { name: "name", label: "Variable" },
      { name: "value", label: "Value", json: true },
    ],
  },
  send: {
    method: "Send",
    verb: "Send",
    done: "Message sent",
    effect: "Adds a message to a queue, where it stays until a step receives it.",
    statuses: LIVE,
    fields: [
      { name: "queue", label: "Queue" },
      { name: "data", label: "Message", json: true },
    ],
  },
  resume: {
    method: "Resume",
    verb: "Resume",
    done: "Resumed",
    effect: "Hands this data to the step that waits on the bookmark.",
    statuses: LIVE,
    fields: [
      { name: "bookmark", label: "Bookmark" },
      { name: "data", label: "Data", json: true },
    ],
  },
  pause: {
    method: "Pause",
    verb: "Pause",
    done: "Paused",
    effect: "Nothing runs until it is unpaused. Messages, task results and due timers wait, in order.",
    statuses: ["STATUS_RUNNING", "STATUS_INCIDENT"],
  },
  unpause: {
    method: "Unpause",
    verb: "Unpause",
    done: "Unpaused",
    effect: "Goes on, starting with what arrived or fell due during the pause.",
    statuses: ["STATUS_PAUSED"],
  },
  cancel: {
    method: "Cancel",
    verb: "Cancel",
    done: "Cancellation requested",
    effect: "Stops what is running, undoes the completed work, and ends as cancelled.",
    statuses: LIVE,
    danger: true,
  },
  terminate: {
    method: "Terminate",
    verb: "Terminate",
    done: "Terminated",
    effect: "Ends at once. Nothing is undone, and no clean-up runs.",
    statuses: LIVE,
    danger: true,
  },
  delete: {
    method: "Delete",
    verb: "Delete",
    done: "Deleted",
    effect: "Removes the state and the history for good. The id can then be used again.",
    statuses: ENDED,
    danger: true,
  },
};
