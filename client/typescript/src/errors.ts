import type { status } from "@grpc/grpc-js";

import { type Outcome, Status } from "./api.js";
import { parse } from "./json.js";

/** The name of a gRPC code, such as `NOT_FOUND`. */
export type Code = keyof typeof status;

/** The base of the errors that calls throw. */
export class TasselError extends Error {}

/**
 * No node answered in time. A call that changes something may have taken effect all the same: repeat it with the
 * same instance id and request id.
 */
export class Unavailable extends TasselError {
  override readonly name = "Unavailable";
}

/** A node refused the call. */
export class Refused extends TasselError {
  override readonly name = "Refused";

  constructor(
    readonly code: Code,
    message: string,
  ) {
    super(message || code);
  }
}

/** The awaited instance failed, or was cancelled or terminated. */
export class NotCompleted extends TasselError {
  override readonly name = "NotCompleted";
  readonly status: Status;
  /** Set if it failed. */
  readonly fault?: { type: string; message: string; data: unknown };

  constructor(
    readonly id: string,
    { status, error }: Outcome,
  ) {
    const ending = status === Status.FAILED ? "failed" : `was ${status.replace("STATUS_", "").toLowerCase()}`;
    super([`instance ${id} ${ending}`, error?.type, error?.message].filter(Boolean).join(": "));
    this.status = status;
    this.fault = error && { type: error.type, message: error.message, data: parse(error.dataJson) };
  }
}
