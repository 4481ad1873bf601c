// Serves the task of `tassel bench steps --no-worker`.

import { Worker } from "@tassel/client";

await new Worker({ slots: 8192 }).task("bench-step", (number: number) => number + 1).run();
