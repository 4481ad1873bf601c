import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";
import { URLSearchParams } from "node:url";
import { runInNewContext } from "node:vm";

import { parse, stringify } from "../dist/index.js";

test("integers are exact, and are bigint only where a number would not be", () => {
  const text = '{"a":[9007199254740991,9007199254740992,-9223372036854775808,9223372036854775807]}';
  const value = { a: [2 ** 53 - 1, 2n ** 53n, -(2n ** 63n), 2n ** 63n - 1n] };
  assert.deepEqual(parse(text), value);
  assert.equal(stringify(value), text);
});

test("doubles stay doubles", () => {
  for (const number of [1e20, 2 ** 53, -(2 ** 60), 0.1234567890123456, 1e-7, 1e300]) {
    assert.equal(parse(stringify(number)), number);
  }
  assert.equal(stringify(1e20), "1e+20");
});

test("text stays text", () => {
  const pieces = ['"', "\\", "9223372036854775807", "n", "$1", "\0", "\n", "é😀", ":", ","];
  let seed = 1;
  const piece = () => pieces[(seed = (seed * 48271) % 2147483647) % pieces.length];
  for (let round = 0; round < 2000; round++) {
    const text = Array.from({ length: round % 9 }, piece).join("");
    const value = { [text]: [text, 2n ** 62n], ["__proto__"]: text };
    assert.deepEqual(parse(stringify(value)), value);
  }
  const escapes = ['"'.repeat(2e6), 2n ** 62n];
  assert.deepEqual(parse(stringify(escapes)), escapes);
});

test("undefined is null, or an omitted property", () => {
  assert.equal(stringify(undefined), "null");
  assert.equal(stringify({ a: undefined, b: [undefined] }), '{"b":[null]}');
  assert.equal(parse(""), null);
});

class Point {
  x = 1;
  getLength() {
    return this.x;
  }
}

class Account extends Point {
  #balance = 5;
  get balance() {
    return this.#balance;
  }
}

test("public fields and toJSON results are written", () => {
  const withToJson = Object.assign(new Account(), { toJSON: () => 2n ** 62n });
  const withNullPrototype = Object.assign(Object.create(null), { a: 1 });
  assert.equal(
    stringify([new Point(), withToJson, withNullPrototype, runInNewContext("({})"), new Date(0)]),
    '[{"x":1},4611686018427387904,{"a":1},{},"1970-01-01T00:00:00.000Z"]',
  );
});

test("a value whose content JSON would lose is refused, and the error names its key", () => {
  class Secret {
    #text = "x";
    reveal = undefined;
    get text() {
      return this.#text;
    }
  }
  const values = [
    ...[NaN, Infinity, new Number(NaN), new Date(NaN), () => 1, Symbol("s")],
    ...[new Map([[1, 2]]), new Set([1]), new WeakMap(), [1].values(), Promise.resolve(), /a/],
    ...[Buffer.from("a"), new Uint8Array(1), new Float64Array(1), new ArrayBuffer(1), new URLSearchParams("a=1")],
    ...[Object.assign(new Error("a"), { code: 1 }), new Account(), new Secret(), runInNewContext("new Map()")],
  ];
  for (const value of values) {
    assert.throws(() => stringify(value), /JSON cannot hold/);
    assert.throws(() => stringify([{ field: value }]), /JSON cannot hold .*\(at key "field"\)$/);
  }
});
