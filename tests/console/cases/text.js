import assert from "node:assert/strict";
import { test } from "node:test";

import { act, api, button, open, region, status, visit } from "../fixture.js";

const MARKUP = "<img src=x onerror=alert(1)>";

test("markup in ids, names, logs, errors and payloads shows as text", async () => {
  const text = `${MARKUP}</pre><script>alert(2)</script>&amp;`;
  await api.start("echo", MARKUP, text);
  await api.answer(MARKUP, { failure: { message: text, data: [text] } });
  await api.start("echo", "waits-for-markup", text);

  const page = await open("instance", { id: MARKUP });
  await status(page, "Incident");
  assert.equal(await page.locator("h1 .id").innerText(), MARKUP);
  assert.equal(await page.title(), `${MARKUP} · Tassel`);
  for (const name of ["Incidents", "Variables", "Input", "Timeline"]) {
    assert.ok((await region(page, name).innerText()).includes(text), name);
  }
  const pages = [
    ["instances", { prefix: MARKUP }],
    ["instance", { id: MARKUP }],
    ["workflows"],
    ["workflow", { name: "echo" }],
    ["tasks"],
    ["instance", { id: `missing ${MARKUP}` }],
  ];
  for (const [path, query] of pages) {
    await visit(page, path, query);
    assert.ok((await page.locator("main").innerText()).includes(MARKUP), path);
    assert.equal(await page.locator("main :is(img, script, b)").count(), 0, path);
  }
});

test("9007199254740993 keeps its digits when shown, edited and sent", async () => {
  await api("Instance/Start", '{"workflow": "gate", "instance_id": "exact", "input": {"n": 9007199254740993}}');
  const page = await open("instance", { id: "exact" });
  for (const name of ["Variables", "Input", "Timeline"]) {
    assert.match(await region(page, name).innerText(), /{"n": 9007199254740993}/, name);
  }

  const kept = region(page, "Variables").getByRole("listitem").filter({ hasText: "kept" });
  await button(kept, "Edit").click();
  const editor = page.getByRole("textbox", { name: "Value" });
  assert.equal(await editor.inputValue(), '{\n  "n": 9007199254740993\n}');
  await editor.fill((await editor.inputValue()).replace("{", '{"min": -9223372036854775808,'));
  await editor.press("Control+Enter");
  await kept.getByText("-9223372036854775808").waitFor();

  await act(page, button(page, "Resume"), "Resume", { Data: "9007199254740995" });
  const result = await api.text("Instance/GetResult", { instance_id: "exact" });
  assert.ok(result.includes('[{"min":-9223372036854775808,"n":9007199254740993},9007199254740995]'), result);
});

test("the link to any id can be shared", async () => {
  const page = await open("instances");
  for (const id of ["a/b#c?d=e&f", "100% + %2F", " two  spaces ", "🧶 тест", ".."]) {
    await api.start("gate", id);
    await page.getByLabel("Find by id").fill(id);
    await page.keyboard.press("Enter");
    await page.waitForFunction((id) => document.querySelector("tbody a")?.textContent === id, id);
    await page.locator("tbody a").first().click();
    await page.reload();
    assert.equal(await page.locator("h1 .id").textContent(), id);
  }
});
