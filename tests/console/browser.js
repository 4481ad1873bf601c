// Headless Chromium: the one in $CHROMIUM, or on the PATH.

import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

export function launch() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** The address of a page of the console. */
export function link(url, path, query = {}) {
  return `${url}/#/${path}?${new URLSearchParams(query)}`;
}

/** Waits until every part of the page has its data. */
export function loaded(page) {
  return page.waitForFunction(() => document.querySelector(".page") && !document.querySelector("[aria-busy]"));
}
