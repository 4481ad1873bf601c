// The connections to the nodes, and the repeating of calls.

import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import * as grpc from "@grpc/grpc-js";

import { type Code, Refused, Unavailable } from "./errors.js";
import { type Name, type Request, type Response, methods } from "./methods.js";
import * as settings from "./settings.js";

/** How long a refused first connection is tried again, for nodes that are just starting. */
const STARTUP_GRACE_MS = 2000;
/** A process that is starting on a busy machine can miss the deadline of its first tries. */
const SPARE_TRIES = 2;
const TRANSIENT = new Set<Code>(["UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED"]);

export type CallStatus = Pick<grpc.StatusObject, "code" | "details">;

const unchanged = (bytes: Buffer): Buffer => bytes;

/** Calls go to one node, chosen at random, until it fails; then to the next. */
export class Nodes {
  readonly timeoutMs: number;
  readonly endpoints: settings.Endpoint[];
  readonly #addresses: string[];
  readonly #channels: grpc.Client[];
  readonly #authorization: Record<string, string>;
  readonly #furtherMetadata: settings.ClientOptions["metadata"];
  #current: number;
  #wasReached = false;

  constructor(options: settings.ClientOptions) {
    this.timeoutMs = options.timeoutMs ?? 30_000;
    this.#addresses = settings.addresses(options);
    this.#authorization = settings.authorization(options);
    this.#furtherMetadata = options.metadata;
    this.endpoints = settings.listEndpoints(this.#addresses, options);
    this.#channels = this.endpoints.map(settings.createChannel);
    this.#current = randomInt(this.#channels.length);
  }

  get currentIndex(): number {
    return this.#current;
  }

  getMetadata(): Record<string, string> {
    return { ...this.#furtherMetadata?.(), ...this.#authorization };
  }

  close(): void {
    for (const channel of this.#channels) channel.close();
  }

  /** Says why a call to this node failed. If that may pass on another node, the next call goes there. */
  failure(nodeIndex: number, status: CallStatus): Unavailable | Refused {
    const code = grpc.status[status.code] as Code;
    // gRPC reports a broken stream as INTERNAL.
    if (!TRANSIENT.has(code) && !status.details.startsWith("Received RST_STREAM")) {
      return new Refused(code, status.details);
    }
    if (nodeIndex === this.#current) this.#current = (this.#current + 1) % this.#channels.length;
    return new Unavailable(`cannot reach Tassel at ${this.#addresses.join(", ")}: ${status.details || code}`);
  }

  /** Fails within seconds if no node has ever answered, since that is more likely a wrong setting. */
  async reach(signal?: AbortSignal): Promise<void> {
    const graceEnd = Date.now() + STARTUP_GRACE_MS;
    for (let tries = 1; !this.#wasReached; tries++) {
      const deadline = Date.now() + settings.SILENCE_MS;
      const answer = await this.#attempt("/grpc.health.v1.Health/Check", Buffer.alloc(0), deadline, signal);
      // A refusal is an answer too.
      if (!(answer instanceof Unavailable)) this.#wasReached = true;
      else if (tries >= this.#channels.length + SPARE_TRIES && Date.now() > graceEnd) throw answer;
      else await sleep(pauseMs(tries));
    }
  }

  /** Makes a call that a node answers at once. */
  call<N extends Name>(name: N, request: Request<N>): Promise<Response<N>> {
    return this.#repeat(name, request, this.timeoutMs);
  }

  /** Makes a call whose answer may rightly take for ever. */
  wait<N extends Name>(name: N, request: Request<N>, signal?: AbortSignal): Promise<Response<N>> {
    return this.#repeat(name, request, Infinity, signal);
  }

  /** Sends the same bytes until a node answers, or for so long. */
  async #repeat<N extends Name>(name: N, request: Request<N>, ms: number, signal?: AbortSignal): Promise<Response<N>> {
    const { path, encode, decode } = methods[name];
    const body = encode(request);
    await this.reach(signal);
    const deadline = Date.now() + ms;
    for (let tries = 1; ; tries++) {
      const answer = await this.#attempt(path, body, deadline, signal);
      if (!(answer instanceof Error)) return decode(answer);
      // An earlier try may have taken effect, and a full node refuses before it looks.
      if (answer instanceof Refused && (tries === 1 || answer.code !== "RESOURCE_EXHAUSTED")) throw answer;
      if (Date.now() + pauseMs(tries) >= deadline) {
        throw answer instanceof Refused ? new Unavailable(answer.message) : answer;
      }
      await sleep(pauseMs(tries));
    }
  }

  #attempt(
    path: string,
    body: Buffer,
    deadline: number,
    signal?: AbortSignal,
  ): Promise<Buffer | Unavailable | Refused> {
    signal?.throwIfAborted();
    const nodeIndex = this.#current;
    const channel = this.#channels[nodeIndex] as grpc.Client;
    const metadata = createMetadata(this.getMetadata());
    return new Promise((resolve, reject) => {
      const answered = (error: grpc.ServiceError | null, bytes?: Buffer): void => {
        clearTimeout(watch);
        signal?.removeEventListener("abort", cancel);
        if (signal?.aborted) reject(signal.reason as Error);
        else resolve(error ? this.failure(nodeIndex, error) : (bytes as Buffer));
      };
      const call = channel.makeUnaryRequest(path, unchanged, unchanged, body, metadata, { deadline }, answered);
      const watch = watchConnecting(channel, call);
      const cancel = (): void => call.cancel();
      signal?.addEventListener("abort", cancel);
    });
  }
}

export function createMetadata(entries: Record<string, string>): grpc.Metadata {
  const metadata = new grpc.Metadata();
  for (const [key, value] of Object.entries(entries)) metadata.set(key, value);
  return metadata;
}

/** grpc-js would wait for ever for a node that accepts the connection and says nothing, so this cancels the call. */
export function watchConnecting(channel: grpc.Client, call: { cancel(): void }): NodeJS.Timeout {
  return setTimeout(() => {
    if (channel.getChannel().getConnectivityState(false) !== grpc.connectivityState.READY) call.cancel();
  }, settings.SILENCE_MS);
}

/** Pauses double from 10 ms up to half a second. */
export function pauseMs(tries: number): number {
  return Math.min(5 * 2 ** tries, 500);
}
