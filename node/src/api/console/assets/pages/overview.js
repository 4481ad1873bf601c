// Counts of instances by workflow and status.

import { startButton } from "../actions/single.js";
import { countInstances } from "../api/client.js";
import { STATUSES, statusWord, total } from "../api/status.js";
import { h } from "../ui/dom.js";
import { number, sentence } from "../ui/format.js";
import { liveView } from "../ui/live.js";
import { code, empty, pageHeader, panel, table, tiles } from "../ui/parts.js";
import { href } from "../ui/route.js";

/** @import { Group } from "../api/types.js" */

/** @param {Group[]} groups */
function byStatus(groups) {
  const figures = STATUSES.map((status) => {
    const word = statusWord(status);
    const figure = number(total(groups, [status]));
    return { label: sentence(word), figure, tone: word, link: href("instances", { status: word }) };
  });
  return tiles(figures);
}

/** @param {Group[]} groups */
function byWorkflow(groups) {
  const workflows = [...Map.groupBy(groups, (group) => group.workflow)].sort(([a], [b]) => a.localeCompare(b));
  const rows = workflows.map(([workflow, own]) => {
    const counts = STATUSES.map((status) => {
      const [count, word] = [total(own, [status]), statusWord(status)];
      if (!count) return h("span", { class: "none" }, "–");
      return h(
        "a",
        { class: "count", "data-tone": word, href: href("instances", { workflow, status: word }) },
        number(count),
      );
    });
    const name = h("a", { class: "name", href: href("instances", { workflow }) }, workflow);
    return { key: workflow, cells: [name, ...counts, number(total(own))] };
  });
  return table(["Workflow", ...STATUSES.map((status) => `#${sentence(statusWord(status))}`), "#Total"], rows);
}

/** @type {import("../ui/route.js").Page} */
export function overviewPage(_query, signal) {
  const counts = liveView(signal, 3000, async () => {
    const groups = await countInstances({});
    const advice = ["Deploy a workflow with ", code("tassel deploy FILE"), ", then start an instance of it."];
    return [
      byStatus(groups),
      panel("By workflow", null, groups.length ? byWorkflow(groups) : empty("No instances yet", advice)),
    ];
  });
  return {
    title: "Overview",
    content: [pageHeader("Overview", "Instances by status and workflow", startButton()), counts],
  };
}
