/** The API's messages. Their 64-bit integers are `bigint`. */
export * from "./generated/tassel/v1/cluster.js";
export * from "./generated/tassel/v1/instance.js";
export * from "./generated/tassel/v1/worker.js";
export * from "./generated/tassel/v1/workflow.js";
