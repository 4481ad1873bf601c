import { ApiError, whoami } from "./api/client.js";
import { session } from "./api/session.js";
import { clusterPage } from "./pages/cluster.js";
import { incidentsPage } from "./pages/incidents.js";
import { instancePage } from "./pages/instance.js";
import { instancesPage } from "./pages/instances.js";
import { overviewPage } from "./pages/overview.js";
import { tasksPage } from "./pages/tasks.js";
import { workflowPage } from "./pages/workflow.js";
import { workflowsPage } from "./pages/workflows.js";
import { frame } from "./shell/frame.js";
import { listenForKeys } from "./shell/keys.js";
import { signIn } from "./shell/sign-in.js";
import { applyTheme } from "./shell/theme.js";
import { h } from "./ui/dom.js";
import { empty, problem } from "./ui/parts.js";
import { currentRoute } from "./ui/route.js";

/** @import { Page } from "./ui/route.js" */

/** @type {Map<string, { section: string, page: Page }>} */
const ROUTES = new Map([
  ["", { section: "", page: overviewPage }],
  ["instances", { section: "instances", page: instancesPage }],
  ["instance", { section: "instances", page: instancePage }],
  ["incidents", { section: "incidents", page: incidentsPage }],
  ["workflows", { section: "workflows", page: workflowsPage }],
  ["workflow", { section: "workflows", page: workflowPage }],
  ["tasks", { section: "tasks", page: tasksPage }],
  ["cluster", { section: "cluster", page: clusterPage }],
]);

/** @type {Page} */
const missingPage = () => ({ title: "Not found", content: empty("There is no such page", "Check the link.") });

/** Shows the page that the address names, now and whenever it changes. */
function openConsole() {
  const shell = frame();
  let visit = new AbortController();
  const show = () => {
    visit.abort();
    visit = new AbortController();
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    const { path, query } = currentRoute();
    const { section, page } = ROUTES.get(path) ?? { section: path, page: missingPage };
    const { title, content } = page(query, visit.signal);
    document.title = `${title} · Tassel`;
    shell.show(section, content);
  };
  document.body.replaceChildren(shell.element);
  addEventListener("hashchange", show);
  listenForKeys();
  show();
}

applyTheme();
try {
  if (!("rawJSON" in JSON)) throw new Error("This browser would round large numbers. Please use a newer one.");
  session.user = await whoami();
  openConsole();
} catch (error) {
  const needsToken = error instanceof ApiError && error.code === "UNAUTHENTICATED";
  document.body.replaceChildren(needsToken ? signIn(openConsole) : h("main", { class: "gate" }, problem(error)));
}
