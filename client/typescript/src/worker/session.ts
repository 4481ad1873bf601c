// A worker's streams, one after another.

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { MessageChannel, Worker as Thread } from "node:worker_threads";

import { status } from "@grpc/grpc-js";

import type * as api from "../api.js";
import { Refused, type Unavailable } from "../errors.js";
import type { Request } from "../methods.js";
import { type CallStatus, type Nodes, pauseMs } from "../nodes.js";
import type { OpenStream, StreamEvent } from "./connection-thread.js";
import type { Held } from "./held.js";
import type { Log } from "./task.js";

export interface Session {
  nodes: Nodes;
  hello: Omit<api.WorkRequest_Hello, "running">;
  held: Held;
  stopping: AbortSignal;
  log: Log;
}

export async function work(session: Session): Promise<void> {
  // The program's own flags, such as `--input-type`, do not apply to the thread's module.
  const options = { workerData: session.nodes.endpoints, execArgv: [], name: "tassel-connection" };
  const thread = new Thread(new URL("./connection-thread.js", import.meta.url), options);
  const crashed = once(thread, "error").then(([cause]) => {
    throw new Error("the worker's connection thread failed; is @tassel/client external to your bundle?", { cause });
  });
  try {
    await Promise.race([openStreams(session, thread), crashed]);
  } finally {
    await thread.terminate();
  }
}

async function openStreams(session: Session, thread: Thread): Promise<void> {
  const { nodes, held, stopping, log } = session;
  await nodes.reach();
  /** Since when no node has taken a stream. */
  let lost: { at: number; tries: number } | undefined;
  for (;;) {
    const error = await stream(session, thread, () => (lost = undefined));
    if (!error) return;
    if (error instanceof Refused) throw error;
    if (!lost) log("the worker lost its node and is connecting again", error.message);
    lost ??= { at: Date.now(), tries: 0 };
    if (stopping.aborted && held.isEmpty) return;
    if (stopping.aborted && Date.now() - lost.at > nodes.timeoutMs) throw error;
    await sleep(pauseMs(++lost.tries));
  }
}

/** Returns why the stream broke, or nothing once the worker has drained. */
function stream(session: Session, thread: Thread, onOpen: () => void): Promise<Unavailable | Refused | undefined> {
  const { nodes, hello, held, stopping } = session;
  const nodeIndex = nodes.currentIndex;
  const { port1: port, port2: threadPort } = new MessageChannel();
  thread.postMessage({ nodeIndex, metadata: nodes.getMetadata(), port: threadPort } satisfies OpenStream, [threadPort]);
  const write = (request: Request<"work">): void => port.postMessage(request);
  const drain = (): void => write({ drain: true });

  write({ hello: { ...hello, running: held.running }, drain: stopping.aborted });
  held.sendTo((results) => write({ results }));
  stopping.addEventListener("abort", drain);

  return new Promise((resolve) => {
    let drained = false;
    const finish = (ending?: CallStatus): void => {
      stopping.removeEventListener("abort", drain);
      held.sendTo(() => {});
      port.removeAllListeners("message").close();
      // A stream that a proxy ends without trailers has one of these codes.
      if (ending?.code === status.UNKNOWN || ending?.code === status.INTERNAL) ending.code = status.UNAVAILABLE;
      resolve(ending && nodes.failure(nodeIndex, ending));
    };
    port.on("message", (event: StreamEvent) => {
      if ("isOpen" in event) return onOpen();
      if ("ending" in event) return finish(event.ending);
      drained ||= event.response.drained;
      held.take(event.response);
      if (drained && held.isEmpty) finish();
    });
    // The thread keeps the process alive.
    port.unref();
  });
}
