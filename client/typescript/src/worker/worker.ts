import { hostname } from "node:os";

import { Client } from "../client.js";
import { Held } from "./held.js";
import { work } from "./session.js";
import type { Log, TaskFunction } from "./task.js";

export interface WorkerOptions {
  /** By default, one with the settings in the environment. */
  client?: Client;
  /** How many tasks it runs at once. The default is 100. */
  slots?: number;
  /** What operators see this worker as. */
  name?: string;
  /** The signals that make it `stop`, by default SIGINT and SIGTERM. A second one ends the process. */
  stopSignals?: readonly NodeJS.Signals[];
  /** Is told of lost connections, and of errors that tasks throw. The default is `console.warn`. */
  log?: Log;
}

/**
 * Runs tasks for a cluster, over one stream to any of its nodes.
 *
 * The stream renews the tasks' leases. When it breaks, the worker connects again and keeps its running tasks and
 * unsent results.
 */
export class Worker {
  readonly #options: Required<WorkerOptions>;
  readonly #functions = new Map<string, TaskFunction>();
  readonly #stopping = new AbortController();
  #hasRun = false;

  constructor({
    client = new Client(),
    slots = 100,
    name = `node-${hostname()}-${process.pid}`,
    stopSignals = ["SIGINT", "SIGTERM"],
    log = (message, error) => console.warn("tassel: %s:", message, error),
  }: WorkerOptions = {}) {
    if (!Number.isInteger(slots) || slots < 1) throw new RangeError("a worker needs at least one slot");
    this.#options = { client, slots, name, stopSignals, log };
  }

  /** Serves the task `name` with a function, plain or async. */
  task<Input = unknown>(name: string, run: TaskFunction<Input>): this {
    if (this.#functions.has(name)) throw new Error(`the task \`${name}\` already has a function`);
    if (this.#hasRun) throw new Error("add tasks before the worker runs");
    this.#functions.set(name, run);
    return this;
  }

  /** Serves until it has stopped, or a node refuses it. */
  async run(): Promise<void> {
    if (this.#functions.size === 0) throw new Error("the worker has no tasks");
    if (this.#hasRun) throw new Error("a worker runs only once");
    this.#hasRun = true;
    const { client, slots, name, stopSignals, log } = this.#options;
    const stop = (): void => {
      for (const signal of stopSignals) process.off(signal, stop);
      this.stop();
    };
    for (const signal of stopSignals) process.on(signal, stop);

    const held = new Held(this.#functions, log);
    const hello = { tasks: [...this.#functions.keys()], slots, name, sendsHeartbeats: true, cachesInputs: false };
    try {
      await work({ nodes: client.nodes, hello, held, stopping: this.#stopping.signal, log });
    } finally {
      stop();
      held.abandon();
    }
  }

  /** Takes no more tasks. `run` returns once the results of those it has are committed. */
  stop(): void {
    this.#stopping.abort();
  }

  /** Serves while `job` runs, then stops and returns the job's result. */
  async runUntil<Result>(job: () => Promise<Result>): Promise<Result> {
    const running = this.run();
    const finishing = Promise.resolve().then(job);
    await Promise.all([running, finishing.catch(() => {}).then(() => this.stop())]);
    return finishing;
  }
}
