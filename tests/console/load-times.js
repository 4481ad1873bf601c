// Prints how long each page of the console takes to open, and exits with 1 if one takes a second or more.
//
//   node tests/console/load-times.js [URL]      the default is http://127.0.0.1:7700; TASSEL_TOKEN gives an admin's token
//
// It adds two instances to the node: `console-long`, with 100,000 history entries, and `console-wide`, with 10,000
// live rounds. A time runs from the start of the navigation, with an empty cache, until every part has its data.

import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "./api.js";
import { launch, link } from "./browser.js";
import { LONG, WIDE } from "./workflows.js";

const ENTRIES = 100_000;
const ROUNDS = 10_000;
const RUNS = 3;
const LIMIT_MS = 1000;

const PAGES = [
  [""],
  ["instances"],
  ["instances", { status: "incident" }],
  ["instances", { workflow: "console-wide" }],
  ["instances", { prefix: "console-" }],
  ["incidents"],
  ["workflows"],
  ["workflow", { name: "console-wide" }],
  ["tasks"],
  ["cluster"],
  ["instance", { id: "console-long" }],
  ["instance", { id: "console-long", upto: ENTRIES / 2 }],
  ["instance", { id: "console-wide" }],
];

const url = (process.argv[2] ?? "http://127.0.0.1:7700").replace(/\/$/, "");
const token = process.env.TASSEL_TOKEN ?? "";
const api = connect(url, token);

async function grow(definition, size) {
  const { name } = (await api.deploy(definition)).workflow;
  await api.start(name, name, size);
  while (Number((await api("Instance/GetHistory", { instance_id: name, page_size: 1 })).last_number) <= size)
    await sleep(200);
}

/** Runs in the page, before its own scripts. */
function stopwatch(token) {
  sessionStorage.setItem("tassel.token", token);
  window.opened = new Promise((resolve) => {
    new MutationObserver(() => {
      if (!document.querySelector(".page, .gate") || document.querySelector("[aria-busy]")) return;
      // The next frame has been laid out and painted by the task that follows it.
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    }).observe(document, { subtree: true, childList: true, attributes: true });
  });
}

async function measure(page, address) {
  await page.goto("about:blank");
  await page.goto(address);
  const ms = await page.evaluate(() => window.opened);
  const [problem] = await page.locator("[role=alert], .gate").allInnerTexts();
  if (problem) throw new Error(`${address}: ${problem}`);
  return Math.round(ms);
}

await grow(LONG, ENTRIES);
await grow(WIDE, ROUNDS);
const { groups } = await api("Instance/CountInstances");
console.log(`${groups.reduce((sum, group) => sum + Number(group.count), 0)} instances; ms for each of ${RUNS} loads`);

const browser = await launch();
try {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Network.enable");
  await devtools.send("Network.setCacheDisabled", { cacheDisabled: true });
  await page.addInitScript(stopwatch, token);
  for (const [path, query] of PAGES) {
    const address = link(url, path, query);
    const times = [];
    while (times.length < RUNS) times.push(await measure(page, address));
    if (Math.max(...times) >= LIMIT_MS) process.exitCode = 1;
    console.log(times.map((ms) => String(ms).padStart(6)).join(""), " ", new URL(address).hash.replace(/\?$/, ""));
  }
} finally {
  await browser.close();
}
