// Runs in a worker thread. It holds the stream's connection and sends the heartbeats, so that a task which blocks
// the main event loop does not make the worker look frozen.

import { type MessagePort, parentPort, workerData } from "node:worker_threads";

import * as grpc from "@grpc/grpc-js";

import type * as api from "../api.js";
import { type Request, methods } from "../methods.js";
import { type CallStatus, createMetadata, watchConnecting } from "../nodes.js";
import { type Endpoint, createChannel } from "../settings.js";

/** Opens a stream. `port` carries its requests and its events, and closing the port cancels it. */
export interface OpenStream {
  nodeIndex: number;
  metadata: Record<string, string>;
  port: MessagePort;
}

export type StreamEvent = { isOpen: true } | { response: api.WorkResponse } | { ending: CallStatus };

/** A proxy accepts a stream even if its node is frozen. */
const OPEN_TIMEOUT_MS = 10_000;
const HEARTBEAT_INTERVAL_MS = 1000;
const HEARTBEAT_TIMEOUT_MS = 2000;
/** This many consecutive failures take less time than a task's lease. */
const MAX_HEARTBEAT_FAILURES = 3;

const channels = (workerData as Endpoint[]).map(createChannel);

parentPort?.on("message", ({ nodeIndex, metadata, port }: OpenStream) => {
  relayStream(channels[nodeIndex] as grpc.Client, createMetadata(metadata), port);
});

function relayStream(channel: grpc.Client, metadata: grpc.Metadata, port: MessagePort): void {
  const post = (event: StreamEvent): void => port.postMessage(event);
  const fail = (details: string): void => post({ ending: { code: grpc.status.UNAVAILABLE, details } });

  const { path, encode, decode } = methods.work;
  const call = channel.makeBidiStreamRequest(path, encode, decode, metadata);
  const openTimer = setTimeout(fail, OPEN_TIMEOUT_MS, `opening the stream timed out after ${OPEN_TIMEOUT_MS} ms`);
  const timers = [openTimer, watchConnecting(channel, call)];
  call.on("metadata", () => {
    clearTimeout(openTimer);
    post({ isOpen: true });
  });
  call.on("data", (response: api.WorkResponse) => {
    if (response.sessionId) timers.push(startHeartbeats(channel, metadata, response.sessionId, fail));
    post({ response });
  });
  call.on("error", ({ code = grpc.status.INTERNAL, message, details = message }: Error & Partial<CallStatus>) =>
    post({ ending: { code, details } }),
  );
  call.on("end", () => fail("the node ended the stream"));
  port.on("message", (request: Request<"work">) => call.write(request));
  port.on("close", () => {
    call.removeAllListeners("data").cancel();
    timers.forEach(clearTimeout);
  });
}

/** Calls `fail` when heartbeats keep failing, as they do when the node is frozen behind a proxy. */
function startHeartbeats(
  channel: grpc.Client,
  metadata: grpc.Metadata,
  sessionId: string,
  fail: (details: string) => void,
): NodeJS.Timeout {
  const { path, encode, decode } = methods.heartbeatSession;
  let failureCount = 0;
  // Calls overlap, since a load balancer may send one of them to another node that is frozen.
  return setInterval(() => {
    const deadline = Date.now() + HEARTBEAT_TIMEOUT_MS;
    channel.makeUnaryRequest(path, encode, decode, { sessionId }, metadata, { deadline }, (error) => {
      failureCount = error ? failureCount + 1 : 0;
      if (failureCount === MAX_HEARTBEAT_FAILURES) fail(`${failureCount} heartbeats failed: ${error?.details}`);
    });
  }, HEARTBEAT_INTERVAL_MS);
}
