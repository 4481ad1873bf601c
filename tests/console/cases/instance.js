import assert from "node:assert/strict";
import { test } from "node:test";
import { loaded } from "../browser.js";
import { act, api, button, open, region, status, step } from "../fixture.js";

test("start a workflow, see why it waits, and answer its approval", async () => {
  const page = await open("workflow", { name: "approval" });
  await act(page, button(page, "Start instance"), "Start", { "Instance id": "leave-1", Input: '{"days": 3}' });
  const waits = region(page, "Waiting for");
  await waits.getByText("No worker serves this task").waitFor();
  await step(page, "prepare", "running");

  await api.answer("prepare", { output: "a draft" });
  await step(page, "prepare", "finished");
  await step(page, "decision", "waiting");
  await waits.getByText("A timer, due in").waitFor();
  await act(page, button(waits, "Send"), "Send", { Message: '{"approved": true}' });

  await status(page, "Completed");
  assert.match(await region(page, "Output").innerText(), /Output\s+{"approved": true}/);
  const timeline = region(page, "Timeline");
  await timeline.getByText("Completed", { exact: true }).waitFor();
  assert.match(
    await timeline.innerText(),
    /Task completed\s+prepare\s+"a draft".*Task scheduled\s+prepare\s+{"days": 3}/s,
  );
});

test("a lost delivery shows its worker, and a cancelled task the end of its wait", async () => {
  await api.deploy("{name: losing, do: {task: console-lost, undo: {log: undo}}}");
  await api.start("losing", "losing-1");
  await api("Worker/PollTasks", { tasks: ["console-lost"], name: "crashed-worker" });
  await api("Instance/Cancel", { instance_id: "losing-1" });
  const page = await open("instance", { id: "losing-1" });
  const timeline = region(page, "Timeline");
  await timeline.getByText("Task lost").waitFor();
  assert.match(await timeline.innerText(), /Task lost\s+console-lost\s+.*"worker": "crashed-worker"/);
  await region(page, "Waiting for").getByText("lost 1 time, cancelled; the wait for its result ends in").waitFor();
  await api("Instance/Terminate", { instance_id: "losing-1" });
});

test("a parent and its child link to each other", async () => {
  await api.start("parent", "mother", "daughter");
  const page = await open("instance", { id: "mother" });
  await region(page, "Waiting for").getByRole("link", { name: "daughter" }).click();
  await act(page, button(page, "Resume"), "Resume");
  await page.locator(".facts").getByRole("link", { name: "mother" }).click();
  await region(page, "Timeline").getByText("Child completed").waitFor();
});

test("a failed instance shows its fault, and the step that raised it", async () => {
  await api.deploy("{name: doomed, do: [{throw: declined, message: No funds}]}");
  await api.start("doomed", "doomed-1");
  const page = await open("instance", { id: "doomed-1" });
  assert.match(await region(page, "Fault").innerText(), /declined\s+No funds/);
  await step(page, "declined", "failed");
});

test("the timeline pages from the newest entry to the oldest, and a link keeps the place", async () => {
  await api.start("console-long", "long-1", 120);
  const page = await open("instance", { id: "long-1" });
  const lines = () => page.locator(".timeline .prose").allInnerTexts();
  const countdown = (from, length) => Array.from({ length }, (_, index) => `line ${from - index}`);
  assert.deepEqual(await lines(), countdown(119, 50));
  await button(page, "Older").click();
  await page.getByText("line 69").waitFor();
  await page.reload();
  await loaded(page);
  assert.deepEqual(await lines(), countdown(69, 50));
  await button(page, "Oldest").click();
  await region(page, "Timeline").getByText("Started").waitFor();
});

test("many live rounds are one step with a count", async () => {
  await api.start("console-wide", "wide-1", 1200);
  const page = await open("instance", { id: "wide-1" });
  await step(page, "×1,200", "running");
  await region(page, "Waiting for").getByText("1,195 more").waitFor();
  await button(region(page, "Waiting for"), "Show more").click();
  await region(page, "Waiting for").getByText("1,095 more").waitFor();
});

test("a refresh keeps the focus, and what was unfolded", async () => {
  await api.start("gate", "steady", { text: "long ".repeat(40) });
  const page = await open("instance", { id: "steady" });
  const summary = region(page, "Variables").locator("summary");
  await summary.press("Enter");
  await api("Instance/Send", { instance_id: "steady", queue: "ignored" });
  await region(page, "Unread").waitFor();
  assert.ok(await summary.evaluate((element) => element.parentElement.open && element === document.activeElement));
});

test("bad input is refused in its dialog, and what was typed stays", async () => {
  const page = await open("");
  const dialog = page.getByRole("dialog");
  await button(page, "Start instance").click();
  await dialog.getByRole("textbox", { name: "Workflow" }).fill("no-such-workflow");
  await dialog.getByRole("textbox", { name: "Input" }).fill("yes");
  await button(dialog, "Start").click();
  await dialog.getByRole("alert").getByText("Input is not JSON").waitFor();
  await dialog.getByRole("textbox", { name: "Input" }).fill('"yes"');
  await button(dialog, "Start").click();
  await dialog.getByRole("alert").getByText("no-such-workflow").waitFor();
  assert.equal(await dialog.getByRole("textbox", { name: "Input" }).inputValue(), '"yes"');
});
