// JSON whose numbers keep their digits. A double would turn 9007199254740993 into 9007199254740992.

/** TypeScript does not declare `rawJSON` yet. */
const { rawJSON } = /** @type {JSON & { rawJSON(text: string): unknown }} */ (JSON);

/**
 * Parses JSON. A number that would not print as it was written becomes a raw value, which `JSON.stringify` prints
 * unchanged.
 * @param {string} text
 * @returns {any}
 */
export function parseExact(text) {
  return JSON.parse(text, (_key, value, /** @type {{ source: string } | void} */ context) =>
    typeof value === "number" && context && String(value) !== context.source ? rawJSON(context.source) : value,
  );
}

/** @param {unknown} value */
export function pretty(value) {
  return JSON.stringify(value ?? null, null, 2);
}
