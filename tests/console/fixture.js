// One node and one browser for all the cases, and a fresh tab for each test.

import assert from "node:assert/strict";
import { after, afterEach } from "node:test";
import { launch, link, loaded } from "./browser.js";
import { startNode, TOKENS } from "./node.js";
import * as workflows from "./workflows.js";

const browser = await launch();
const context = await browser.newContext({ colorScheme: "light", reducedMotion: "reduce" });
export const node = await startNode();
export const { api } = node;
for (const definition of Object.values(workflows)) await api.deploy(definition);

/** Script errors, breaches of the security policy, and requests to anywhere but the node. */
const mishaps = [];

afterEach(async () => {
  for (const page of context.pages()) {
    await page.evaluate(() => localStorage.clear());
    await page.close();
  }
  assert.deepEqual(mishaps.splice(0), []);
});

after(() => Promise.all([browser.close(), node.stop()]));

export async function newTab() {
  const page = await context.newPage();
  page.on("pageerror", (error) => mishaps.push(error.message));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && mishaps.push(message.text()));
  page.on("request", (request) => new URL(request.url()).hostname !== "127.0.0.1" && mishaps.push(request.url()));
  return page;
}

/** Follows a link, and signs in on the way. */
export async function open(path, query = {}, role = "admin") {
  const page = await newTab();
  await page.goto(link(node.url, path, query));
  await page.getByLabel("Token").fill(TOKENS[role]);
  await page.keyboard.press("Enter");
  await loaded(page);
  return page;
}

/** Goes to another page, as a link inside the console does. */
export async function visit(page, path, query) {
  const before = await page.$(".page");
  await page.goto(link(node.url, path, query));
  await before.waitForElementState("hidden");
  await loaded(page);
}

export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const status = (page, text) => page.locator("h1 .badge", { hasText: text }).waitFor();
export const step = (page, text, state) => page.locator(`.card[data-tone=${state}]`, { hasText: text }).waitFor();

/** Presses a button, fills in the dialog that it opens, and confirms. */
export async function act(page, opener, verb, fields = {}) {
  await opener.click();
  const dialog = page.getByRole("dialog");
  for (const [name, text] of Object.entries(fields)) await dialog.getByRole("textbox", { name }).fill(text);
  await button(dialog, verb).click();
  await dialog.waitFor({ state: "detached" });
}
