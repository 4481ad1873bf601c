import { randomUUID } from "node:crypto";

import * as api from "./api.js";
import { NotCompleted } from "./errors.js";
import { parse, stringify } from "./json.js";
import type { Request } from "./methods.js";
import type { Nodes } from "./nodes.js";

/** The largest page that a node gives. */
export const PAGE_SIZE = 1000;
const LIVE: api.Status[] = [api.Status.RUNNING, api.Status.INCIDENT, api.Status.PAUSED];

export interface RequestOptions {
  /** Makes the call take effect once even if your program restarts and makes it again, within 24 hours. */
  requestId?: string;
}

export interface WaitOptions {
  /** Ends the wait, as `AbortSignal.timeout(ms)` does. The instance goes on. */
  signal?: AbortSignal;
}

export interface SendOptions extends RequestOptions {
  /** What to start if the instance is missing. It starts in the same commit as the message. */
  start?: { workflow: string; input?: unknown };
}

/** An id is chosen before the first attempt, so that a repeated call takes effect once. */
export function orNew(id: string | undefined): string {
  return id || randomUUID();
}

export function output(id: string, outcome = api.Outcome.create()): unknown {
  if (outcome.status !== api.Status.COMPLETED) throw new NotCompleted(id, outcome);
  return parse(outcome.outputJson);
}

/** A handle on one workflow instance, whose output has the type `Output`. */
export class Instance<Output = unknown> {
  readonly id: string;
  readonly #nodes: Nodes;

  /** @internal */
  constructor(nodes: Nodes, id: string) {
    this.id = id;
    this.#nodes = nodes;
  }

  #ids({ requestId }: RequestOptions): { instanceId: string; requestId: string } {
    return { instanceId: this.id, requestId: orNew(requestId) };
  }

  #message(queue: string, data: unknown, options: SendOptions): Request<"send"> {
    const start = options.start && { workflow: options.start.workflow, inputJson: stringify(options.start.input) };
    return { ...this.#ids(options), queue, dataJson: stringify(data), start };
  }

  /** Adds a message to one of its queues. */
  async send(queue: string, data?: unknown, options: SendOptions = {}): Promise<void> {
    await this.#nodes.call("send", this.#message(queue, data, options));
  }

  /** Sends a message and waits for the workflow's `reply`. */
  async ask<Reply = unknown>(queue: string, data?: unknown, options: SendOptions & WaitOptions = {}): Promise<Reply> {
    const request = { ...this.#message(queue, data, options), wait: true };
    return parse((await this.#nodes.wait("send", request, options.signal)).replyJson) as Reply;
  }

  /** Resumes a bookmark that it waits on now. */
  async resume(bookmark: string, data?: unknown, options: RequestOptions = {}): Promise<void> {
    await this.#nodes.call("resume", { ...this.#ids(options), bookmark, dataJson: stringify(data) });
  }

  /** Waits for its output, through any incident. Throws `NotCompleted` if it ends without one. */
  async result({ signal }: WaitOptions = {}): Promise<Output> {
    const { outcome } = await this.#nodes.wait("getResult", { instanceId: this.id }, signal);
    return output(this.id, outcome) as Output;
  }

  /** Waits until it has ended or has an incident. */
  async outcome({ signal }: WaitOptions = {}): Promise<api.Outcome> {
    const { outcome } = await this.#nodes.wait("getResult", { instanceId: this.id, stopAtIncident: true }, signal);
    return outcome ?? api.Outcome.create();
  }

  /** Its committed state: its variables and what it waits for. */
  get(): Promise<api.GetInstanceResponse> {
    return this.#nodes.call("getInstance", { instanceId: this.id });
  }

  /** Its history, oldest first. With `follow`, also each new entry until it has ended. */
  async *history({ follow, signal }: { follow?: boolean } & WaitOptions = {}): AsyncGenerator<api.HistoryEntry> {
    const request = { instanceId: this.id, after: 0n, pageSize: PAGE_SIZE, wait: follow };
    for (;;) {
      const page = await (follow
        ? this.#nodes.wait("getHistory", request, signal)
        : this.#nodes.call("getHistory", request));
      request.after = page.entries.at(-1)?.number ?? request.after;
      yield* page.entries;
      if (request.after >= page.lastNumber && !(follow && LIVE.includes(page.status))) return;
    }
  }

  /** Makes it unwind, undo its completed work and end as cancelled. */
  async cancel(options: RequestOptions = {}): Promise<void> {
    await this.#nodes.call("cancel", this.#ids(options));
  }

  /** Ends it at once, running nothing. */
  async terminate(options: RequestOptions = {}): Promise<void> {
    await this.#nodes.call("terminate", this.#ids(options));
  }

  /** Holds it still. Messages, task results and due timers wait, in order. */
  async pause(options: RequestOptions = {}): Promise<void> {
    await this.#nodes.call("pause", this.#ids(options));
  }

  /** Lets it go on after a pause. */
  async unpause(options: RequestOptions = {}): Promise<void> {
    await this.#nodes.call("unpause", this.#ids(options));
  }

  /** Repeats what failed in one incident, by default in all. */
  async retry(options: RequestOptions & { incident?: bigint } = {}): Promise<void> {
    await this.#nodes.call("retry", { ...this.#ids(options), incidentId: options.incident });
  }

  /** Goes on after the step that failed in one incident, by default in all, giving its `into` this value. */
  async skip(value?: unknown, options: RequestOptions & { incident?: bigint } = {}): Promise<void> {
    await this.#nodes.call("skip", {
      ...this.#ids(options),
      incidentId: options.incident,
      valueJson: stringify(value),
    });
  }

  /** Assigns to one of its variables. `scope` chooses among several live ones of that name. */
  async set(name: string, value: unknown, options: RequestOptions & { scope?: bigint } = {}): Promise<void> {
    const request = { ...this.#ids(options), name, valueJson: stringify(value), scope: options.scope };
    await this.#nodes.call("setVariable", request);
  }

  /** Removes it and its history, once it has ended. */
  async delete(options: RequestOptions = {}): Promise<void> {
    await this.#nodes.call("delete", this.#ids(options));
  }
}
