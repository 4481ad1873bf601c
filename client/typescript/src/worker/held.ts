import type * as api from "../api.js";
import { Context, type Log, type TaskFunction, attempt, size, untyped } from "./task.js";

/** A batch of results ends once it passes this. */
const BATCH_BYTES = 1 << 20;

/** The tasks that a worker holds, from their arrival until their results are settled. They outlive a stream. */
export class Held {
  readonly #functions: ReadonlyMap<string, TaskFunction>;
  readonly #log: Log;
  readonly #running = new Map<string, Context>();
  readonly #ended = new Map<string, api.TaskResult>();
  /** The results that the current stream has not carried yet. */
  #unsent: api.TaskResult[] = [];
  #send?: (results: api.TaskResult[]) => void;

  constructor(functions: ReadonlyMap<string, TaskFunction>, log: Log) {
    this.#functions = functions;
    this.#log = log;
  }

  get isEmpty(): boolean {
    return this.#running.size === 0 && this.#ended.size === 0;
  }

  get running(): string[] {
    return [...this.#running.keys()];
  }

  /** Gives a new stream every unsettled result, and those to come. */
  sendTo(send: (results: api.TaskResult[]) => void): void {
    this.#send = send;
    this.#unsent = [...this.#ended.values()];
    this.#flush();
  }

  take({ tasks, cancelled, settled }: api.WorkResponse): void {
    for (const task of tasks) this.#begin(task);
    for (const token of cancelled) this.#running.get(token)?.cancel();
    for (const token of settled) this.#ended.delete(token);
  }

  abandon(): void {
    for (const context of this.#running.values()) context.cancel();
  }

  #begin(task: api.Task): void {
    if (this.#running.has(task.token)) return;
    const ended = this.#ended.get(task.token);
    const run = this.#functions.get(task.name);
    if (ended || !run) return this.#end(ended ?? untyped(task.token, `this worker does not serve \`${task.name}\``));
    const context = new Context(task);
    this.#running.set(task.token, context);
    void attempt(run, task, context, this.#log).then(this.#end);
  }

  readonly #end = (result: api.TaskResult): void => {
    this.#running.delete(result.token);
    this.#ended.set(result.token, result);
    // All that end in this turn of the event loop go together, so there is no linger.
    if (this.#unsent.push(result) === 1) setImmediate(this.#flush);
  };

  readonly #flush = (): void => {
    let batch: api.TaskResult[] = [];
    let bytes = 0;
    for (const result of this.#unsent.splice(0)) {
      batch.push(result);
      bytes += result.token.length + size(result);
      if (bytes < BATCH_BYTES) continue;
      this.#send?.(batch);
      [batch, bytes] = [[], 0];
    }
    if (batch.length > 0) this.#send?.(batch);
  };
}
