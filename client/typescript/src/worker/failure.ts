// Why an attempt failed, and how nested errors become one failure.

import { inspect } from "node:util";

const MAX_VISITED_ERRORS = 1000;
const MAX_DESCRIBED_ERRORS = 16;
const MAX_DESCRIPTION_LENGTH = 4096;

/**
 * Throw it for a fault of the workflow's own, which `catch` matches by `type`. It keeps its type and data inside
 * another error. Any other error is `tassel.task` in the workflow, which is retried by default.
 */
export class Failure extends Error {
  override readonly name = "Failure";

  constructor(
    readonly type: string,
    message = "",
    readonly data?: unknown,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Returns a failure whose message describes `thrown` and the errors inside it. It never throws. */
export function flattenError(thrown: unknown): Failure {
  const errors = listErrors(thrown);
  const typed = errors.find((error): error is Failure => readOr(false, () => error instanceof Failure));
  const descriptions = errors.map(describeError);
  if (typed && typed === thrown) descriptions[0] = readOr("", () => String(typed.message));
  const omittedCount = descriptions.length - MAX_DESCRIBED_ERRORS;
  // The last is the root cause.
  if (omittedCount > 0) descriptions.splice(MAX_DESCRIBED_ERRORS - 1, omittedCount, `(${omittedCount} more)`);
  const message = descriptions.filter(Boolean).join("; caused by ");
  return readOr(new Failure("", message), () => new Failure(String(typed?.type ?? ""), message, typed?.data));
}

/** Lists `thrown` and the errors inside it, depth first, each once. */
function listErrors(thrown: unknown): unknown[] {
  const visited = new Set<unknown>();
  const stack = [thrown];
  while (stack.length > 0 && visited.size < MAX_VISITED_ERRORS) {
    const error = stack.pop();
    if (visited.has(error)) continue;
    visited.add(error);
    stack.push(...readOr([], () => listInnerErrors(error)).reverse());
  }
  return [...visited];
}

function listInnerErrors(error: unknown): unknown[] {
  const { cause, errors } = error as Partial<AggregateError>;
  const aggregated: unknown[] = Array.isArray(errors) ? errors.slice(0, MAX_VISITED_ERRORS) : [];
  const suppressed: unknown[] = error instanceof SuppressedError ? [error.error, error.suppressed] : [];
  return [...aggregated, ...suppressed, cause].filter((inner) => inner !== undefined && inner !== null);
}

function describeError(error: unknown): string {
  return readOr("(a value that cannot be printed)", () => {
    if (error instanceof Failure) return ["Failure", error.type, error.message].filter(Boolean).join(": ");
    const hasOwnText = Error.isError(error) || error instanceof Error || typeof error === "string";
    return hasOwnText ? String(error) : inspect(error, { breakLength: Infinity });
  }).slice(0, MAX_DESCRIPTION_LENGTH);
}

/** Any value can be thrown, and its getters, proxy traps and `toString` can throw in turn. */
function readOr<Value>(fallback: Value, read: () => Value): Value {
  try {
    return read();
  } catch {
    return fallback;
  }
}
