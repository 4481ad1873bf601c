// Task backlogs, and the workers that serve them.

import { listTaskQueues } from "../api/client.js";
import { h } from "../ui/dom.js";
import { age, number } from "../ui/format.js";
import { liveView } from "../ui/live.js";
import { code, empty, muted, pageHeader, panel, table, warning } from "../ui/parts.js";

/** @import { TaskQueue } from "../api/types.js" */

/** @param {TaskQueue[]} queues */
function backlogs(queues) {
  if (!queues.length) return empty("No tasks", "No task is open, and no worker is connected.");
  const rows = queues.map(({ task, waiting, running, oldest_time, workers }) => ({
    key: task,
    cells: [
      h("span", { class: "name" }, task),
      workers.length ? `${number(workers.length)} connected` : warning("No worker serves this task"),
      number(waiting),
      number(running),
      oldest_time ? age(oldest_time) : h("span", { class: "none" }, "–"),
    ],
  }));
  return table(["Task", "Workers", "#Waiting", "#Running", "#Longest wait"], rows);
}

/** @param {TaskQueue[]} queues */
function workers(queues) {
  const served = queues.flatMap(({ task, workers }) => workers.map((worker) => ({ ...worker, task })));
  if (!served.length) return empty("No workers", "Serve a task with ", code("tassel worker TASK -- COMMAND"), ".");
  const alike = Map.groupBy(served, ({ name, node, slots }) => JSON.stringify([name, node, slots]));
  const rows = [...alike].map(([key, entries]) => {
    const [{ name, node, slots }] = entries;
    const tasks = [...new Set(entries.map(({ task }) => task))].join(", ");
    return {
      key,
      cells: [name ? h("span", { class: "name" }, name) : muted("Unnamed"), tasks, code(node), number(slots)],
    };
  });
  return table(["Worker", "Tasks", "Node", "#Slots"], rows);
}

/** @type {import("../ui/route.js").Page} */
export function tasksPage(_query, signal) {
  const view = liveView(signal, 2000, async () => {
    const queues = await listTaskQueues();
    return [panel("Backlogs", null, backlogs(queues)), panel("Workers", null, workers(queues))];
  });
  return { title: "Tasks", content: [pageHeader("Tasks", "Work that waits for workers, across all nodes"), view] };
}
