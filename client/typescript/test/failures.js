import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

import { Context, Failure } from "../dist/index.js";
import { attempt } from "../dist/worker/task.js";

async function getFailure(thrown) {
  const task = { token: "a", name: "t", inputJson: "" };
  const run = () => {
    throw thrown;
  };
  return (await attempt(run, task, new Context(task), (_, error) => inspect(error))).failure;
}

const throwError = () => {
  throw new Error("unprintable");
};

test("causes, aggregated errors and cycles are described once each", async () => {
  const cyclic = new Error("a", { cause: new Error("b") });
  cyclic.cause.cause = cyclic;
  const aggregate = new AggregateError([new Error("v6"), cyclic]);
  assert.deepEqual(
    (await getFailure(new TypeError("fetch failed", { cause: aggregate }))).message.split("; caused by "),
    ["TypeError: fetch failed", "AggregateError", "Error: v6", "Error: a", "Error: b"],
  );
});

test("a wrapped failure keeps its type and data", async () => {
  const failure = new Failure("declined", "no funds", [1], { cause: "reset" });
  assert.deepEqual(await getFailure(failure), {
    type: "declined",
    message: "no funds; caused by reset",
    dataJson: "[1]",
  });
  for (const wrapper of [new AggregateError([1, failure]), new SuppressedError(new Error("dispose"), failure)]) {
    const { type, dataJson } = await getFailure(wrapper);
    assert.deepEqual([type, dataJson], ["declined", "[1]"]);
  }
});

test("an endless chain of large errors gives a bounded message", async () => {
  const createError = () => Object.defineProperty(new Error("x".repeat(5000)), "cause", { get: createError });
  const { message } = await getFailure(createError());
  assert.ok(message.includes("(984 more)") && message.length < 70_000);
});

test("any thrown value fails the attempt with text fields", async () => {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  const values = [
    ...[undefined, null, 1n, Symbol("s"), Object.create(null), proxy, { [inspect.custom]: throwError }],
    Object.assign(new Error(), { toString: throwError }),
    Object.defineProperty(new Error("a"), "cause", { get: throwError }),
    new Failure(402, "a"),
    new Failure("t", "a", { toJSON: throwError }),
  ];
  for (const value of values) {
    const { type, message } = await getFailure(value);
    assert.ok(typeof type === "string" && typeof message === "string" && message);
  }
});
