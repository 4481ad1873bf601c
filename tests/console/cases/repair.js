import assert from "node:assert/strict";
import { test } from "node:test";
import { act, api, button, open, region, status, step, visit } from "../fixture.js";

const startSplits = (prefix, count) =>
  Promise.all(Array.from({ length: count }, (_, index) => api.start("split", `${prefix}${index}`, 0)));

async function counts(id_prefix) {
  const { groups } = await api("Instance/CountInstances", { filter: { id_prefix } });
  return Object.fromEntries(groups.map((group) => [group.status, Number(group.count)]));
}

test("find an incident, edit the variable, retry, and watch it complete", async () => {
  await api.start("split", "bill-1", 0);
  const page = await open("");
  await page.getByRole("link", { name: "Incidents" }).click();
  await region(page, "tassel.expression").getByRole("link", { name: "1 instance" }).click();
  await page.getByRole("link", { name: "bill-1" }).click();
  await status(page, "Incident");
  await step(page, "splitting", "finished");
  await step(page, "share", "failed");

  const people = region(page, "Variables").getByRole("listitem").filter({ hasText: "people" });
  await act(page, button(people, "Edit"), "Set variable", { Value: "4" });
  await act(page, button(page, "Retry"), "Retry");

  await status(page, "Completed");
  await step(page, "share", "finished");
  assert.match(await region(page, "Output").innerText(), /Output\s+30/);
  await region(page, "Timeline")
    .getByRole("listitem")
    .filter({ hasText: /Incident retried.*by the-admin/ })
    .waitFor();
});

test("skip a failed task with a value", async () => {
  await api.deploy("{name: fragile, do: [{task: crack, into: got, retry: {attempts: 1}}], output: '${got}'}");
  await api.start("fragile", "fragile-1");
  await api.answer("crack", { failure: { message: "it broke" } });
  const page = await open("instance", { id: "fragile-1" });
  await region(page, "Incidents").getByText("it broke").waitFor();
  await act(page, button(page, "Skip"), "Skip", { Result: '"by hand"' });
  await status(page, "Completed");
  assert.match(await region(page, "Output").innerText(), /"by hand"/);
});

test("pause, unpause, cancel, terminate and delete", async () => {
  await Promise.all([api.start("gate", "steered-1"), api.start("gate", "steered-2")]);
  const page = await open("instance", { id: "steered-1" });
  await act(page, button(page, "Pause"), "Pause");
  await status(page, "Paused");
  await act(page, button(page, "Unpause"), "Unpause");
  await status(page, "Running");
  await act(page, button(page, "Cancel"), "Cancel instance");
  await status(page, "Cancelled");
  await act(page, button(page, "Delete"), "Delete instance");
  await assert.rejects(api.status("steered-1"), { status: 404 });

  await page.getByRole("link", { name: "steered-2" }).click();
  await act(page, button(page, "Terminate"), "Terminate instance");
  await status(page, "Terminated");
});

test("a bulk repair counts first, and changes only what the filter selects", async () => {
  await Promise.all([startSplits("many-", 12), startSplits("other-", 1), api.start("split", "many-fine", 2)]);
  const page = await open("instances", { prefix: "many-" });
  const dialog = page.getByRole("dialog");

  await button(page, "Repair all…").click();
  await dialog.getByLabel("Action").selectOption("Set variable");
  await dialog.getByRole("textbox", { name: "Variable" }).fill("people");
  await dialog.getByRole("textbox", { name: "Value" }).fill("3");
  await button(dialog, "Set in 12 instances").click();
  await dialog.getByText("Finished. Variable set: 12 of 12").waitFor();
  await button(dialog, "Close").click();

  await button(page, "Repair all…").click();
  await button(dialog, "Retry 12 instances").waitFor();
  await api("Instance/Terminate", { instance_id: "many-0" });
  await button(dialog, "Retry 12 instances").click();
  await dialog.getByText("Finished. Retried: 11 of 12, 1 no longer matched").waitFor();
  assert.deepEqual(await counts("many-"), { STATUS_COMPLETED: 12, STATUS_TERMINATED: 1 });
  assert.deepEqual(await counts("other-"), { STATUS_INCIDENT: 1 });
});

test("a bulk repair goes on after a lost response, and acts once on each", async () => {
  await startSplits("lost-", 110);
  const page = await open("instances", { prefix: "lost-" });
  const dialog = page.getByRole("dialog");
  const loseAnswer = (route) => route.fetch().then(() => route.abort());
  await page.route("**/v1/Instance/RepairInstances", loseAnswer);
  await button(page, "Repair all…").click();
  await button(dialog, "Retry 110 instances").click();
  await dialog.getByText("Stopped. Retried: 0 of 110").waitFor();

  await page.unrouteAll();
  await button(dialog, "Continue").click();
  await dialog.getByText("Finished. Retried: 110 of 110").waitFor();
  for (const instance_id of ["lost-0", "lost-1", "lost-99"]) {
    const { entries } = await api("Instance/GetHistory", { instance_id });
    assert.equal(entries.filter((entry) => entry.kind === "incident_retried").length, 1, instance_id);
  }
});

test("a bulk repair changes only the instances that it counted", async () => {
  await Promise.all([0, 1, 2].map((index) => api.start("gate", `counted-${index}`)));
  const page = await open("instances", { prefix: "counted-" });
  const dialog = page.getByRole("dialog");
  await button(page, "Repair all…").click();
  await dialog.getByLabel("Action").selectOption("Terminate");
  await button(dialog, "Terminate 3 instances").waitFor();
  for (const method of ["Terminate", "Delete"]) await api(`Instance/${method}`, { instance_id: "counted-0" });
  for (const suffix of ["0", "00", "01", "02"]) await api.start("gate", `counted-${suffix}`);
  await button(dialog, "Terminate 3 instances").click();
  await dialog.getByText("Finished. Terminated: 2 of 3, 1 no longer matched").waitFor();
  assert.deepEqual(await counts("counted-"), { STATUS_RUNNING: 4, STATUS_TERMINATED: 2 });
  assert.equal(await api.status("counted-2"), "STATUS_TERMINATED");
});

test("the incidents page shows a paused instance's second cause, and skips only that cause", async () => {
  await api.deploy("{name: two-causes, vars: {by: 0}, do: {parallel: [{log: '${1 / by}'}, {call: missing}]}}");
  for (const instance_id of ["causes-open", "causes-paused", "causes-queued"]) {
    await api.start("two-causes", instance_id);
    if (instance_id !== "causes-open") await api("Instance/Pause", { instance_id });
  }
  await api("Instance/Retry", { instance_id: "causes-queued" });
  const page = await open("incidents");
  const row = region(page, "tassel.child").getByRole("listitem").filter({ hasText: "two-causes" });
  await row.getByRole("link", { name: "3 instances" }).waitFor();
  await button(row, "Repair all…").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Action").selectOption("Skip");
  await button(dialog, "Skip 3 instances").click();
  await dialog.getByText("Finished. Skipped: 2 of 3, 1 refused").waitFor();
  await dialog.getByText("an earlier retry or skip").waitFor();
  const { instance } = await api("Instance/GetInstance", { instance_id: "causes-open" });
  assert.deepEqual(instance.causes, ["tassel.expression"]);

  await visit(page, "instances", { prefix: "causes-" });
  await button(page, "Incident 3").waitFor();
});

test("editing a variable keeps the timestamps and durations in it", async () => {
  await api.deploy(`
name: with-times
vars: {plan: "\${{'due': now(), 'delays': [duration('90s')], 'attempts': 1}}"}
do: {bookmark: open}
output: ["\${type(plan.due)}", "\${type(plan.delays[0])}", "\${plan.attempts}"]
`);
  await api.start("with-times", "with-times-1");
  const page = await open("instance", { id: "with-times-1" });
  await button(region(page, "Variables"), "Edit").click();
  const dialog = page.getByRole("dialog");
  const editor = dialog.getByRole("textbox", { name: "Value" });
  await editor.fill((await editor.inputValue()).replace('"attempts": 1', '"attempts": 2'));
  await button(dialog, "Set variable").click();
  await dialog.waitFor({ state: "detached" });
  await api("Instance/Resume", { instance_id: "with-times-1", bookmark: "open" });
  const { outcome } = await api("Instance/GetResult", { instance_id: "with-times-1" });
  assert.deepEqual(outcome.output, ["timestamp", "duration", 2]);
});
