// Payloads, with exact 64-bit integers.

// TypeScript 6, which the linter uses, does not declare it.
const { rawJSON } = JSON as unknown as { rawJSON: (text: string) => unknown };

const LONG_DIGITS = /\d{16}/;
const INTEGER = /^-?\d+$/;

/** Reads a payload, where empty text means null. An integer that `number` cannot hold safely becomes a `bigint`. */
export function parse(text: string): unknown {
  // A reviver makes parsing several times slower.
  return LONG_DIGITS.test(text) ? JSON.parse(text, reviveBigInt) : JSON.parse(text || "null");
}

function reviveBigInt(_key: string, value: unknown, { source = "" }: { source?: string } = {}): unknown {
  return typeof value === "number" && !Number.isSafeInteger(value) && INTEGER.test(source) ? BigInt(source) : value;
}

/** Writes a payload. A `bigint` becomes a JSON integer. It throws for what `JSON.stringify` would silently lose. */
export function stringify(value: unknown): string {
  if (Number.isSafeInteger(value)) return String(value);
  return JSON.stringify(value, replaceValue) ?? "null";
}

/** `value` is the result of the original's `toJSON`, if it has one. */
function replaceValue(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = this[key];
  // Programs often add a `BigInt.prototype.toJSON` that returns text.
  if (typeof original === "bigint") return rawJSON(String(original));
  if (typeof value === "bigint") return rawJSON(String(value));
  const description = describeUnsupported(original, value);
  if (description) throw new TypeError(`JSON cannot hold ${description}${key && ` (at key ${JSON.stringify(key)})`}`);
  // Written out in digits, it would be read as an exact integer.
  if (typeof value === "number" && Math.abs(value) >= 2 ** 53) return rawJSON(value.toExponential());
  return value;
}

function describeUnsupported(original: unknown, value: unknown): string | undefined {
  if (ArrayBuffer.isView(original)) return `a ${original.constructor.name}: encode it as base64 text or an array`;
  if (value === null && original instanceof Date) return "an invalid Date";
  if (typeof value === "number") return Number.isFinite(value) ? undefined : String(value);
  if (typeof value === "function" || typeof value === "symbol") return `a ${typeof value}`;
  if (typeof value !== "object" || value === null || Array.isArray(value)) return undefined;
  const loss = describeClassLoss(value);
  return loss && `an instance of ${value.constructor.name}, ${loss}: convert it to a plain object, or define toJSON`;
}

/** Only own enumerable properties are written, so an instance's state must be in those. */
function describeClassLoss(instance: object): string | undefined {
  let prototype = Reflect.getPrototypeOf(instance);
  // The root is found by its position, since each realm has its own `Object.prototype`.
  if (!prototype || !Reflect.getPrototypeOf(prototype)) return undefined;
  if (Object.prototype.toString.call(instance) !== "[object Object]" || Object.keys(instance).length === 0) {
    return "whose state is not in its properties";
  }
  for (let parent; (parent = Reflect.getPrototypeOf(prototype)); prototype = parent) {
    for (const [name, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
      if (descriptor.get) return `whose getter \`${name}\` would be omitted`;
    }
  }
  return undefined;
}
