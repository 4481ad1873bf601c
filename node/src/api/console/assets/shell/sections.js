/** @type {{ path: string, label: string, symbol: import("../ui/icons.js").Icon, key: string }[]} */
export const SECTIONS = [
  { path: "", label: "Overview", symbol: "overview", key: "o" },
  { path: "instances", label: "Instances", symbol: "list", key: "i" },
  { path: "incidents", label: "Incidents", symbol: "alert", key: "n" },
  { path: "workflows", label: "Workflows", symbol: "child", key: "w" },
  { path: "tasks", label: "Tasks", symbol: "task", key: "t" },
  { path: "cluster", label: "Cluster", symbol: "cluster", key: "c" },
];
