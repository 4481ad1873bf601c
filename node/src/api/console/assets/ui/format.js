// Numbers, times and long text, for people.

import { h } from "./dom.js";

const NUMBER = new Intl.NumberFormat("en");
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const CLOCK = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
  hourCycle: "h23",
});

/** @param {number | string} count */
export function number(count) {
  return NUMBER.format(Number(count));
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} text such as `task_completed` */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1).replaceAll("_", " ");
}

/**
 * @param {string} text
 * @param {number} length
 */
export function clip(text, length) {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

/** @param {number} ms */
function span(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 24) return `${Math.floor(hours / 24)}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m` : `${seconds}s`;
}

/**
 * @param {string} time
 * @param {string} text
 */
function timeElement(time, text) {
  return h("time", { datetime: time, title: DATE.format(new Date(time)) }, text);
}

/** @type {(time: string) => HTMLElement} */
export const age = (time) => timeElement(time, span(Date.now() - Date.parse(time)));

/** @type {(time: string) => HTMLElement} */
export const ago = (time) => timeElement(time, `${span(Date.now() - Date.parse(time))} ago`);

/** @type {(time: string) => HTMLElement} */
export const due = (time) =>
  timeElement(time, Date.parse(time) > Date.now() ? `in ${span(Date.parse(time) - Date.now())}` : "now");

/** @type {(time: string) => HTMLElement} */
export const clock = (time) => timeElement(time, CLOCK.format(new Date(time)));
