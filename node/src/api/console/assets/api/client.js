// Calls to the node that served the page.

import { parseExact } from "./json.js";
import { forgetToken, session } from "./session.js";

/** @import { Cluster, Definition, Entry, Filter, Group, Instance, RepairResult, SelectionPage, Summary, TaskQueue, User, Workflow } from "./types.js" */

const TIMEOUT_MS = 30_000;

export class ApiError extends Error {
  /**
   * @param {string} code a gRPC code's name
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/**
 * @param {string} path
 * @param {object} [body]
 */
async function request(path, body) {
  const headers = new Headers({ "content-type": "application/json" });
  if (session.token) headers.set("authorization", `Bearer ${session.token}`);
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers,
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new ApiError("UNAVAILABLE", "The node does not answer.");
  });
  if (!response.headers.get("content-type")?.startsWith("application/json")) {
    throw new ApiError("UNAVAILABLE", `The answer was HTTP ${response.status}, and not JSON.`);
  }
  const answer = parseExact(await response.text());
  if (response.ok) return answer;
  if (response.status === 401 && session.user) forgetToken();
  throw new ApiError(answer.code, answer.message);
}

/**
 * @param {string} path
 * @param {string} field the answer's list
 */
async function allPages(path, field) {
  const items = [];
  let page_token = "";
  do {
    const page = await request(path, { page_size: 1000, page_token });
    items.push(...page[field]);
    page_token = page.next_page_token;
  } while (page_token);
  return items;
}

/** An id that makes a call safe to repeat. `crypto.randomUUID` would need HTTPS. */
export function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @type {() => Promise<User>} */
export const whoami = () => request("whoami");

/** @type {(method: string, body: object) => Promise<unknown>} */
export const change = (method, body) => request(`Instance/${method}`, body);

/** @type {(id: string) => Promise<Instance>} */
export const getInstance = (id) => request("Instance/GetInstance", { instance_id: id });

/** @type {(id: string, after: number, size: number) => Promise<{ entries: Entry[], last_number: string }>} */
export const getHistory = (id, after, size) =>
  request("Instance/GetHistory", { instance_id: id, after: String(after), page_size: size });

/** @type {(filter: Filter, size: number, token: string) => Promise<{ instances: Summary[], next_page_token: string }>} */
export const listInstances = (filter, size, token) =>
  request("Instance/ListInstances", { filter, page_size: size, page_token: token });

/** @type {(filter: Filter) => Promise<Group[]>} */
export const countInstances = async (filter) => (await request("Instance/CountInstances", { filter })).groups;

/** @type {(filter: Filter, action: string, token: string) => Promise<SelectionPage>} */
export const selectInstances = (filter, action, token) =>
  request("Instance/SelectInstances", { filter, action, page_token: token });

/** @type {(body: object) => Promise<RepairResult>} */
export const repairInstances = (body) => request("Instance/RepairInstances", body);

/** @type {(name: string, version: number) => Promise<Definition>} */
export const getWorkflow = async (name, version) => {
  /** @type {Definition} */
  const definition = await request("Workflow/GetWorkflow", { name, version });
  // An event branch is labelled as in `receive approval`. The console shows it as that step.
  for (const step of definition.steps.filter(({ kind }) => kind === "branch")) {
    const [kind, ...words] = step.label.split(" ");
    Object.assign(step, { kind, label: words.join(" "), branch: true });
  }
  return definition;
};

/** @type {() => Promise<Workflow[]>} */
export const listWorkflows = () => allPages("Workflow/ListWorkflows", "workflows");

/** @type {() => Promise<TaskQueue[]>} */
export const listTaskQueues = () => allPages("Cluster/ListTaskQueues", "queues");

/** @type {() => Promise<Cluster>} */
export const getCluster = () => request("Cluster/GetCluster", {});
