import assert from "node:assert/strict";
import { test } from "node:test";
import { connect } from "../api.js";

import { api, button, newTab, node, open, region, visit } from "../fixture.js";
import { startNode, TOKENS } from "../node.js";

const actions = (page) => page.locator("main button.button:not([aria-label^=Zoom])").allInnerTexts();

test("a viewer sees everything, and cannot act", async () => {
  await Promise.all([api.start("split", "watched", 0), api.start("gate", "watched-gate")]);
  const page = await open("instance", { id: "watched" }, "viewer");
  await region(page, "Incidents").getByText("tassel.expression").waitFor();
  const pages = [
    ["instance", { id: "watched-gate" }],
    ["instance", { id: "watched" }],
    [""],
    ["instances", { prefix: "watched" }],
    ["incidents"],
    ["workflow", { name: "split" }],
    ["tasks"],
    ["cluster"],
  ];
  for (const [path, query] of pages) {
    await visit(page, path, query);
    assert.deepEqual(await actions(page), [], path);
    assert.deepEqual(await page.getByRole("alert").allInnerTexts(), [], path);
  }
  await assert.rejects(connect(node.url, TOKENS.viewer)("Instance/Retry", { instance_id: "watched" }), { status: 403 });
});

test("a client is offered exactly the actions that the node allows it", async () => {
  const page = await open("", {}, "client");
  const methods = [
    "Start",
    "Send",
    "Resume",
    "Cancel",
    "Terminate",
    "Retry",
    "Skip",
    "Pause",
    "Unpause",
    "SetVariable",
    "Delete",
  ];
  for (const method of methods) {
    const offered = await page.evaluate(
      async (method) => (await import("/console/api/session.js")).may(method),
      method,
    );
    const { status } = await connect(node.url, TOKENS.client)(`Instance/${method}`, { instance_id: "nobody" }).catch(
      (error) => error,
    );
    assert.equal(offered, status !== 403, method);
  }
});

test("a wrong token is refused, and signing out forgets the right one", async () => {
  const page = await newTab();
  await page.goto(node.url);
  await page.getByLabel("Token").fill("wrong");
  await button(page, "Sign in").click();
  await page.getByRole("alert").waitFor();
  await page.getByLabel("Token").fill(` ${TOKENS.admin} `);
  await page.getByLabel("Stay signed in").check();
  await button(page, "Sign in").click();
  await page.getByText("the-admin").waitFor();

  const second = await page.context().newPage();
  await second.goto(node.url);
  await button(second, "Sign out").click();
  await second.getByLabel("Token").waitFor();
  assert.equal(await second.evaluate(() => localStorage.length + sessionStorage.length), 0);
  await page.getByLabel("Token").waitFor();
});

test("signing out reaches tabs with their own tokens, and a tab that is restored later", async () => {
  const [first, second, away] = [await open(""), await open("", {}, "viewer"), await open("")];
  await away.goto(`${node.url}/console/logo.svg`);
  await button(first, "Sign out").click();
  await second.getByLabel("Token").waitFor();

  // A new sign-in must not revive the tokens of the session before it.
  await open("", {}, "client");
  await away.goto(node.url);
  await away.getByLabel("Token").waitFor();
  for (const page of [first, second, away]) assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("a node without tokens needs no sign-in, and the page says when it is gone", async (t) => {
  const open = await startNode({ tokens: false });
  t.after(open.stop);
  const page = await newTab();
  await page.goto(`${open.url}/console`);
  await page.getByText("No instances yet").waitFor();
  await button(page, "Start instance").waitFor();
  await open.stop();
  await page.getByRole("alert").getByText("The node does not answer").waitFor();
});

test("the files need no token, and come with a policy and a tag", async () => {
  for (const [path, type] of [
    ["/", "text/html"],
    ["/console/main.js", "text/javascript"],
    ["/console/styles/base.css", "text/css"],
  ]) {
    const { headers } = await fetch(node.url + path);
    assert.equal(headers.get("content-type"), type);
    assert.equal(headers.get("x-content-type-options"), "nosniff");
    assert.match(headers.get("content-security-policy"), /^default-src 'none'; script-src 'self';/);
    const again = (tags) => fetch(node.url + path, { headers: { "if-none-match": tags } });
    assert.equal((await again(`"old", W/${headers.get("etag")}`)).status, 304);
    assert.equal((await again('"old"')).status, 200);
  }
  assert.equal((await fetch(`${node.url}/console/missing.js`)).status, 404);
});
