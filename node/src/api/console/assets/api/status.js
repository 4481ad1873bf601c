// Statuses, and counts of them.

/** @import { Group } from "./types.js" */

export const LIVE = ["STATUS_RUNNING", "STATUS_INCIDENT", "STATUS_PAUSED"];
export const ENDED = ["STATUS_COMPLETED", "STATUS_FAILED", "STATUS_CANCELLED", "STATUS_TERMINATED"];
export const STATUSES = [...LIVE, ...ENDED];

/**
 * The status as links, styles and the command spell it.
 * @param {string} status
 */
export function statusWord(status) {
  return status.replace("STATUS_", "").toLowerCase();
}

/**
 * How many instances a filter of these statuses lists. STATUS_INCIDENT includes paused instances with an incident.
 * @param {Group[]} groups
 * @param {string[]} statuses
 */
export function total(groups, statuses = STATUSES) {
  const isMatch = (/** @type {Group} */ { status, cause }) =>
    statuses.includes(status) || (status === "STATUS_PAUSED" && cause && statuses.includes("STATUS_INCIDENT"));
  return groups.filter(isMatch).reduce((sum, group) => sum + Number(group.count), 0);
}
