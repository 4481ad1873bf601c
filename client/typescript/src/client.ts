import type * as api from "./api.js";
import { Instance, PAGE_SIZE, type RequestOptions, type WaitOptions, orNew, output } from "./instance.js";
import { stringify } from "./json.js";
import type { Request, Response } from "./methods.js";
import { Nodes } from "./nodes.js";
import type { ClientOptions } from "./settings.js";

export interface StartOptions {
  /** By default a new UUID. Starting an id again with the same workflow and input starts nothing. */
  id?: string;
  /** By default the newest. */
  version?: number;
}

export interface PublishOptions extends RequestOptions {
  /** How long the message waits for a receiver. The default is 24 hours. */
  ttlMs?: number;
}

/** Selects instances. What is left out selects all. */
export type Filter = Partial<api.InstanceFilter>;

/**
 * A connection to one or several nodes of a cluster. It connects at the first call.
 *
 * A call that meets a broken connection is repeated on the next node with the same ids, so it takes effect once.
 */
export class Client {
  /** @internal */
  readonly nodes: Nodes;

  constructor(options: ClientOptions = {}) {
    this.nodes = new Nodes(options);
  }

  /** Closes the connections. Idle ones do not keep the process alive. */
  close(): void {
    this.nodes.close();
  }

  /** Stores a definition, YAML or JSON, as its workflow's newest version. Error messages call it `fileName`. */
  deploy(definition: string, { fileName }: { fileName?: string } = {}): Promise<api.DeployResponse> {
    return this.nodes.call("deploy", { definition, fileName });
  }

  /** Starts an instance. */
  async start<Output = unknown>(
    workflow: string,
    input?: unknown,
    options: StartOptions = {},
  ): Promise<Instance<Output>> {
    const { instanceId } = await this.nodes.call("start", startRequest(workflow, input, options));
    return this.instance(instanceId);
  }

  /** Starts an instance and waits for its output, in one round trip. */
  async run<Output = unknown>(
    workflow: string,
    input?: unknown,
    options: StartOptions & WaitOptions = {},
  ): Promise<Output> {
    const request = { ...startRequest(workflow, input, options), wait: true };
    const { instanceId, outcome } = await this.nodes.wait("start", request, options.signal);
    return output(instanceId, outcome) as Output;
  }

  /** A handle on the instance with this id. It makes no call. */
  instance<Output = unknown>(id: string): Instance<Output> {
    return new Instance(this.nodes, id);
  }

  /** Publishes a message for the one `receive` that has this queue and key, now or later. */
  async publish(queue: string, key: string, data?: unknown, { ttlMs, requestId }: PublishOptions = {}): Promise<void> {
    const ttl =
      ttlMs === undefined
        ? undefined
        : { seconds: BigInt(Math.trunc(ttlMs / 1000)), nanos: Math.trunc((ttlMs % 1000) * 1e6) };
    await this.nodes.call("publish", { queue, key, dataJson: stringify(data), ttl, requestId: orNew(requestId) });
  }

  /** The instances that match, newest first, or by id if the filter has an `idPrefix`. */
  async *list(filter: Filter = {}): AsyncGenerator<api.InstanceSummary> {
    for await (const page of this.#pages("listInstances", { filter })) yield* page.instances;
  }

  /** How many instances match, by workflow, status and cause. */
  async count(filter: Filter = {}): Promise<api.CountInstancesResponse_Group[]> {
    return (await this.nodes.call("countInstances", { filter })).groups;
  }

  /** One version of a workflow, by default the newest, with its text and its steps. */
  workflow(name: string, version?: number): Promise<api.GetWorkflowResponse> {
    return this.nodes.call("getWorkflow", { name, version });
  }

  /** The newest version of each workflow, by name. */
  async *workflows(): AsyncGenerator<api.Workflow> {
    for await (const page of this.#pages("listWorkflows", {})) yield* page.workflows;
  }

  /** Each task name that has work or workers. */
  async *taskQueues(): AsyncGenerator<api.TaskQueue> {
    for await (const page of this.#pages("listTaskQueues", {})) yield* page.queues;
  }

  /** The nodes, and how many partitions each owns. */
  cluster(): Promise<api.GetClusterResponse> {
    return this.nodes.call("getCluster", {});
  }

  async *#pages<N extends "listInstances" | "listWorkflows" | "listTaskQueues">(
    name: N,
    request: Request<N>,
  ): AsyncGenerator<Response<N>> {
    let pageToken = "";
    do {
      const page = await this.nodes.call(name, { ...request, pageSize: PAGE_SIZE, pageToken });
      pageToken = page.nextPageToken;
      yield page;
    } while (pageToken);
  }
}

function startRequest(workflow: string, input: unknown, { id, version }: StartOptions): Request<"start"> {
  return { workflow, instanceId: orNew(id), inputJson: stringify(input), version };
}
