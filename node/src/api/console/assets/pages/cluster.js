// The nodes, and their shares of the partitions.

import { getCluster } from "../api/client.js";
import { h } from "../ui/dom.js";
import { number, plural } from "../ui/format.js";
import { liveView } from "../ui/live.js";
import { code, muted, pageHeader, panel, problem, table, tiles } from "../ui/parts.js";

/** @type {import("../ui/route.js").Page} */
export function clusterPage(_query, signal) {
  const view = liveView(signal, 2000, async () => {
    const { cluster_id, partitions, nodes } = await getCluster();
    const unowned = partitions - nodes.reduce((sum, node) => sum + node.partitions, 0);
    const rows = nodes.map((node) => ({
      key: node.address,
      cells: [
        code(node.address),
        h("progress", { max: partitions, value: node.partitions, "aria-label": "Share of the partitions" }),
        number(node.partitions),
      ],
    }));
    return [
      tiles([
        { label: "Nodes", figure: number(nodes.length) },
        { label: "Partitions", figure: number(partitions) },
        { label: "Without an owner", figure: number(unowned), tone: unowned ? "incident" : "completed" },
      ]),
      unowned > 0 && problem(`The instances of ${plural(unowned, "partition")} stand still until a node claims them.`),
      panel("Nodes", muted("Cluster ", code(cluster_id)), table(["Address", "Share", "#Partitions"], rows)),
    ];
  });
  return {
    title: "Cluster",
    content: [pageHeader("Cluster", "Each instance belongs to a partition, and each partition to one node"), view],
  };
}
