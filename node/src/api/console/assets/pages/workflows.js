// The deployed workflows.

import { listWorkflows } from "../api/client.js";
import { h } from "../ui/dom.js";
import { ago, clip } from "../ui/format.js";
import { liveView } from "../ui/live.js";
import { code, empty, muted, pageHeader, table, workflowLink } from "../ui/parts.js";

/** @type {import("../ui/route.js").Page} */
export function workflowsPage(_query, signal) {
  const list = liveView(signal, 5000, async () => {
    const rows = (await listWorkflows()).map(({ name, version, description, deploy_time }) => ({
      key: name,
      cells: [
        h("span", { class: "name" }, workflowLink(name)),
        muted(clip(description, 240)),
        `v${version}`,
        ago(deploy_time),
      ],
    }));
    if (!rows.length) return empty("No workflows yet", "Deploy one with ", code("tassel deploy FILE"), ".");
    return table(["Workflow", "Description", "#Version", "#Deployed"], rows);
  });
  const header = pageHeader("Workflows", "The newest version of each definition");
  return { title: "Workflows", content: [header, h("div", { class: "panel" }, list)] };
}
