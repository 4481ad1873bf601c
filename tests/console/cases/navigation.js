import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { loaded } from "../browser.js";
import { api, button, open, region, visit } from "../fixture.js";

const rows = (page, count) => page.waitForFunction((n) => document.querySelectorAll("tbody tr").length === n, count);

test("counts lead to lists, which filter and page", async () => {
  await api.deploy("{name: listed, do: [{if: input, then: {receive: more}}]}");
  await Promise.all(Array.from({ length: 55 }, (_, index) => api.start("listed", `listed-${index}`, index >= 3)));
  const page = await open("");
  await page.getByRole("row", { name: "listed" }).getByRole("link", { name: "52" }).click();
  await rows(page, 50);
  await button(page, "Next").click();
  await rows(page, 2);
  await button(page, "Previous").click();
  await rows(page, 50);
  await button(page, "Completed 3").click();
  await rows(page, 3);
  await page.getByLabel("Id prefix").fill("listed-1");
  await rows(page, 1);
  await page.reload();
  await loaded(page);
  assert.deepEqual(await page.locator("tbody a.id").allInnerTexts(), ["listed-1"]);
  assert.equal(await page.getByRole("combobox", { name: "Workflow" }).inputValue(), "listed");
});

test("a workflow shows each of its versions", async () => {
  await api.deploy("name: versioned\ndo:\n  - log: first");
  await api.deploy("name: versioned\ndo:\n  - log: second");
  const page = await open("workflows");
  await page.getByRole("link", { name: "versioned" }).click();
  await region(page, "Diagram").getByText("second").waitFor();
  await page.getByLabel("Version").selectOption("1");
  await region(page, "Diagram").getByText("first").click();
  assert.equal(await page.locator(".source mark").evaluate((mark) => mark.style.getPropertyValue("--line")), "3");
});

test("every step of every example is drawn, and none covers another", async () => {
  const folder = new URL("../../../examples/", import.meta.url);
  const page = await open("");
  for (const file of readdirSync(folder).filter((name) => /^[^.]+\.yaml$/.test(name))) {
    const { name } = (await api.deploy(readFileSync(new URL(file, folder), "utf8"))).workflow;
    const { steps } = await api("Workflow/GetWorkflow", { name });
    await visit(page, "workflow", { name });
    const boxes = await page
      .locator(".chart [title]")
      .evaluateAll((all) => all.map((one) => one.getBoundingClientRect().toJSON()));
    assert.equal(boxes.length, steps.length - 1, file);
    const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    assert.ok(!boxes.some((a) => boxes.some((b) => overlap(a, b))), file);
  }
});

test("tasks show their backlog and workers, and the cluster its node", async () => {
  await api.deploy("{name: queued, do: [{parallel: [{task: idle}, {task: idle}]}]}");
  await api.start("queued", "queued-1");
  const polling = api.answer("later", { output: 1 });
  const page = await open("tasks");
  await page.getByRole("row", { name: "idle No worker serves this task 2 0" }).waitFor();
  await region(page, "Workers")
    .getByRole("row", { name: /test-worker.*later/ })
    .waitFor();
  await api.deploy("{name: later, do: [{task: later}]}");
  await Promise.all([api.start("later", "later-1"), polling]);

  await page.getByRole("link", { name: "Cluster" }).click();
  assert.match(await region(page, "Nodes").getByRole("row").last().innerText(), /127\.0\.0\.1:\d+\s+256/);
});

test("the keyboard alone finds an instance and pauses it", async () => {
  await api.start("gate", "typed");
  const page = await open("");
  await page.keyboard.type("gc");
  await page.getByRole("heading", { name: "Cluster" }).waitFor();
  await page.keyboard.type("/typed\n");
  await page.getByRole("link", { name: "typed" }).waitFor();
  await page.keyboard.type("j\n");
  await button(page, "Pause").waitFor();
  // The workflow's link, Send, then Pause; in the dialog, Close and then Pause.
  for (const key of ["Tab", "Tab", "Tab", "Enter", "Tab", "Enter"]) await page.keyboard.press(key);
  await button(page, "Unpause").waitFor();
});

test("the theme follows the system until it is switched", async () => {
  const page = await open("");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await button(page, "Switch theme").click();
  await page.reload();
  await loaded(page);
  assert.equal(await background(), light);
});
