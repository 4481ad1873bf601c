/** The TypeScript client and worker for Tassel. A `Client` starts and steers instances; a `Worker` runs their tasks. */

export * as api from "./api.js";
export { Status } from "./api.js";
export { Client, type Filter, type PublishOptions, type StartOptions } from "./client.js";
export { NotCompleted, Refused, TasselError, Unavailable, type Code } from "./errors.js";
export { Instance, type RequestOptions, type SendOptions, type WaitOptions } from "./instance.js";
export { parse, stringify } from "./json.js";
export type { ClientOptions } from "./settings.js";
export { Failure } from "./worker/failure.js";
export { Context, type TaskFunction } from "./worker/task.js";
export { Worker, type WorkerOptions } from "./worker/worker.js";
