// Serves the order's stock tasks. A pause stands in for each call to the warehouse.

import { setTimeout as pause } from "node:timers/promises";

import { Failure, Worker } from "@tassel/client";

await new Worker({ name: "stock" })
  .task("reserve-stock", async (sku: string, { instanceId, signal }) => {
    if (sku === "sold-out") throw new Failure("out-of-stock", `There is no ${sku} left`);
    console.log(`reserving ${sku} for ${instanceId}`);
    await pause(1000, undefined, { signal });
    return `hold-${instanceId}`;
  })
  .task("release-stock", async (hold: string) => {
    console.log(`releasing ${hold}`);
    await pause(1000);
  })
  .run();
