// Fetches the node's selection for a filter, and has the node apply an action to it, a batch at a time.

import { randomId, repairInstances, selectInstances } from "../api/client.js";
import { total } from "../api/status.js";

/**
 * @import { Filter, Refusal } from "../api/types.js"
 * @typedef {{ filter: Filter, batches: string[], count: number }} Selection
 */

const MAX_REFUSALS_KEPT = 20;

/**
 * @param {Filter} filter
 * @param {string} action a `RepairAction`
 * @param {AbortSignal} signal
 * @returns {Promise<Selection>}
 */
export async function fetchSelection(filter, action, signal) {
  /** @type {Selection} */
  const selection = { filter, batches: [], count: 0 };
  let pageToken = "";
  do {
    const page = await selectInstances(filter, action, pageToken);
    signal.throwIfAborted();
    if (page.batch) selection.batches.push(page.batch);
    selection.count += total(page.groups);
    pageToken = page.next_page_token;
  } while (pageToken);
  return selection;
}

export class BulkJob {
  done = 0;
  passed = 0;
  refused = 0;
  /** @type {Refusal[]} the first few */
  refusals = [];
  running = false;
  /** @type {unknown} why the latest run stopped early */
  error;

  #batches;
  #stopping = false;

  /**
   * @param {Selection} selection
   * @param {object} values the action's fields
   */
  constructor({ filter, batches, count }, values) {
    this.filter = filter;
    this.count = count;
    this.#batches = [...batches];
    // A request id is scoped to its instance, so one serves for all, and a repeated batch acts once.
    this.request = { ...values, request_id: randomId() };
  }

  get finished() {
    return this.#batches.length === 0;
  }

  /** Runs until the end, `stop` or an error. Another call goes on from there. */
  async run() {
    this.running = true;
    this.#stopping = false;
    this.error = undefined;
    try {
      while (!this.#stopping && !this.finished) await this.#applyNextBatch();
    } catch (error) {
      this.error = error;
    }
    this.running = false;
  }

  stop() {
    this.#stopping = true;
  }

  async #applyNextBatch() {
    const response = await repairInstances({ ...this.request, batch: this.#batches[0] });
    this.done += response.done;
    this.passed += response.passed;
    this.refused += response.refusals.length;
    this.refusals = [...this.refusals, ...response.refusals].slice(0, MAX_REFUSALS_KEPT);
    if (response.remaining_batch) this.#batches[0] = response.remaining_batch;
    else this.#batches.shift();
  }
}
