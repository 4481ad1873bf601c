// Addresses such as `#/instance?id=a%2Fb`. Names go in the query, where any text is safe.

/**
 * @import { Child } from "./dom.js"
 * @typedef {(query: URLSearchParams, signal: AbortSignal) => { title: string, content: Child }} Page
 * @typedef {Record<string, string | number | undefined>} Query
 */

/**
 * @param {string} path
 * @param {Query} query empty values are left out
 */
export function href(path, query = {}) {
  const search = new URLSearchParams(
    Object.entries(query).flatMap(([name, value]) => (value ? [[name, `${value}`]] : [])),
  );
  return search.size ? `#/${path}?${search}` : `#/${path}`;
}

export function currentRoute() {
  const [path = "", ...rest] = location.hash.replace(/^#\/?/, "").split("?");
  return { path, query: new URLSearchParams(rest.join("?")) };
}

/**
 * Writes a page's state into its address, without loading the page anew.
 * @param {Query} changes
 */
export function remember(changes) {
  const { path, query } = currentRoute();
  history.replaceState(null, "", href(path, { ...Object.fromEntries(query), ...changes }));
}
