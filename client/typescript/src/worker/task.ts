// What a task's function is given, and what it gives back.

import type * as api from "../api.js";
import { parse, stringify } from "../json.js";
import { Failure, flattenError } from "./failure.js";

/** A node's limit for one value. A result far past it would break the stream each time it was sent. */
const PAYLOAD_BYTES = 16 << 20;

/** Serves a task. Nothing checks that the input has the type `Input`. */
export type TaskFunction<Input = never> = (input: Input, context: Context) => unknown;

export type Log = (message: string, error: unknown) => void;

/** The attempt that a task's function is running. */
export class Context {
  /** The task's name. */
  readonly name: string;
  /**
   * The same for every attempt of this run of the step, and for no other. A task can run more than once: pass this
   * key to the systems that it changes.
   */
  readonly idempotencyKey: string;
  /** Counts from 1. */
  readonly attempt: number;
  readonly instanceId: string;
  /** The W3C trace context to continue, or empty if the instance is not traced. */
  readonly traceparent: string;
  // Made on first use: it costs more than the rest of a short task.
  #cancellation?: AbortController;

  /** @internal */
  constructor(task: api.Task) {
    this.name = task.name;
    this.idempotencyKey = task.idempotencyKey;
    this.attempt = task.attempt;
    this.instanceId = task.instanceId;
    this.traceparent = task.traceparent;
  }

  /** Aborts once the result is no longer wanted. The function keeps its slot until it returns. */
  get signal(): AbortSignal {
    return (this.#cancellation ??= new AbortController()).signal;
  }

  /** @internal */
  cancel(): void {
    (this.#cancellation ??= new AbortController()).abort();
  }
}

/** Runs one attempt. It never rejects. */
export async function attempt(run: TaskFunction, task: api.Task, context: Context, log: Log): Promise<api.TaskResult> {
  const { token } = task;
  let result: api.TaskResult;
  try {
    result = { token, outputJson: write("the output", await run(parse(task.inputJson) as never, context)) };
  } catch (error) {
    const failure = flattenError(error);
    result = { token, failure: encodeFailure(failure) };
    try {
      const isExpected = failure.type || error instanceof Failure || context.signal.aborted;
      if (!isExpected) log(`attempt ${task.attempt} of task ${JSON.stringify(task.name)} failed`, error);
    } catch {
      // Printing the thrown value can throw too. The history has its description.
    }
  }
  const bytes = size(result);
  return bytes <= PAYLOAD_BYTES ? result : untyped(token, `the result has ${bytes} bytes; the limit is 16 MiB`);
}

export function untyped(token: string, message: string): api.TaskResult {
  return { token, failure: { type: "", message, dataJson: "" } };
}

export function size({ outputJson = "", failure }: api.TaskResult): number {
  return Buffer.byteLength(failure ? failure.type + failure.message + failure.dataJson : outputJson);
}

function encodeFailure({ type, message, data }: Failure): api.TaskResult_Failure {
  try {
    return { type, message, dataJson: data === undefined ? "" : write("the failure's data", data) };
  } catch (unwritable) {
    return encodeFailure(unwritable as Failure);
  }
}

function write(what: string, value: unknown): string {
  try {
    return stringify(value);
  } catch (error) {
    throw new Failure("", `cannot write ${what}: ${flattenError(error).message}`);
  }
}
