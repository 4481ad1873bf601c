// The TypeScript driver.

import { existsSync, writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, Failure, NotCompleted, Refused, Status, Unavailable, Worker, parse, stringify } from "@tassel/client";

interface Order {
  op: string;
  id?: string;
  name?: string;
  key?: string;
  data?: unknown;
  version?: number;
  start?: string;
  request_id?: string;
}

const say = (line: unknown): void => console.log(stringify(line));

async function each<Item>(items: AsyncIterable<Item>, field: keyof Item): Promise<unknown[]> {
  const values = [];
  for await (const item of items) values.push(item[field]);
  return values;
}

async function obey(client: Client, order: Order): Promise<unknown> {
  const { id = "", name = "", key = "", data, version, request_id: requestId } = order;
  const instance = client.instance(id);
  const start = order.start ? { workflow: order.start } : undefined;
  const calls: Record<string, () => Promise<unknown>> = {
    deploy: async () => (await client.deploy(data as string)).workflow?.version,
    start: async () => (await client.start(name, data, { id, version })).id,
    run: () => client.run(name, data, { id }),
    send: () => instance.send(name, data, { start, requestId }),
    ask: () => instance.ask(name, data, { start }),
    resume: () => instance.resume(name, data),
    publish: () => client.publish(name, key, data, { ttlMs: 60_000 }),
    result: () => instance.result(),
    outcome: async () => (await instance.outcome()).error?.type ?? "",
    get: async () => Object.fromEntries((await instance.get()).variables.map((one) => [one.name, one.valueJson])),
    history: () => each(instance.history(), "number"),
    follow: () => each(instance.history({ follow: true }), "number"),
    cancel: () => instance.cancel(),
    terminate: () => instance.terminate(),
    pause: () => instance.pause(),
    unpause: () => instance.unpause(),
    retry: () => instance.retry(),
    skip: () => instance.skip(data),
    set: () => instance.set(name, data),
    delete: () => instance.delete(),
    list: () => each(client.list({ workflow: name, statuses: [Status.COMPLETED] }), "id"),
    count: async () => (await client.count({ workflow: name })).reduce((sum, group) => sum + group.count, 0n),
    workflow: async () => (await client.workflow(name)).definition,
    workflows: () => each(client.workflows(), "name"),
    task_queues: () => each(client.taskQueues(), "task"),
    cluster: async () => (await client.cluster()).partitions,
  };
  return calls[order.op]();
}

function describe(error: unknown): object {
  if (error instanceof Refused) return { error: error.name, code: error.code, message: error.message };
  if (error instanceof Unavailable) return { error: error.name, message: error.message };
  if (!(error instanceof NotCompleted)) throw error;
  return { error: error.name, message: error.message, type: error.fault?.type ?? "", data: error.fault?.data ?? null };
}

async function call(client: Client): Promise<void> {
  for await (const line of createInterface(process.stdin)) {
    say(await obey(client, parse(line) as Order).then((answer) => ({ ok: answer ?? null }), describe));
  }
}

function work(slots: number): Promise<void> {
  return new Worker({ slots, name: "driver" })
    .task("echo", (input) => input)
    .task("next", (number: number | bigint) => BigInt(number) + 1n)
    .task("text", (length: number) => "x".repeat(length))
    .task("trace", (_, { traceparent }) => traceparent)
    .task("decline", (data) => Promise.reject(new Failure("declined", "no funds", data)))
    .task("flaky", (_, { name, idempotencyKey, attempt, instanceId }) => {
      say({ name, idempotency_key: idempotencyKey, attempt, instance_id: instanceId });
      if (attempt === 1) throw new Error("out of order");
    })
    .task("wrap", ({ depth, is_typed }: { depth: number; is_typed: boolean }) => {
      let cause = is_typed ? new Failure("declined", "root cause", 7) : new Error("root cause");
      for (let index = 0; index < depth; index++) cause = new Error(`layer ${index}`, { cause });
      throw cause;
    })
    .task("number", (text: string) => [text === "NaN" ? NaN : BigInt(text)])
    .task("block", (seconds: number) => {
      writeSync(1, '"began"\n');
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, seconds * 1000);
    })
    .task("hold", async (file: string, { signal }) => {
      say("began");
      while (!existsSync(file) && !signal.aborted) await sleep(10);
      say(signal.aborted ? "cancelled" : "ended");
    })
    .run();
}

await (process.argv[2] === "work" ? work(Number(process.argv[3])) : call(new Client()));
