// A real node on SQLite, with a token for each role.

import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { connect } from "./api.js";

export const TOKENS = {
  admin: "admin-token-for-the-console-tests",
  client: "client-token-for-the-console-tests",
  viewer: "viewer-token-for-the-console-tests",
};

/** Below the range that the system hands to outgoing connections. */
async function freePort() {
  const port = randomInt(20_000, 32_768);
  const probe = createServer().listen(port, "127.0.0.1");
  try {
    await once(probe, "listening");
  } catch (error) {
    if (error.code === "EADDRINUSE") return freePort();
    throw error;
  }
  await once(probe.close(), "close");
  return port;
}

export async function startNode({ tokens = true } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "tassel-console-"));
  const lines = Object.entries(TOKENS).map(([role, token]) => `${role} the-${role} ${token}\n`);
  writeFileSync(join(folder, "tokens"), lines.join(""));
  const flags = ["--listen", `127.0.0.1:${await freePort()}`, "--data", join(folder, "data")];
  if (tokens) flags.push("--tokens-file", join(folder, "tokens"));
  const binary = process.env.TASSEL_BIN ?? new URL("../../target/debug/tassel", import.meta.url).pathname;
  const child = spawn(binary, ["serve", ...flags], { stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");

  const log = [];
  const url = await new Promise((resolve, reject) => {
    createInterface(child.stderr).on("line", (line) => {
      log.push(line);
      const [, address] = line.match(/listening on (127\.0\.0\.1:\d+)/) ?? [];
      if (address) resolve(`http://${address}`);
    });
    exited.then(() => reject(new Error(`the node exited:\n${log.join("\n")}`)), reject);
  });
  const stop = async () => {
    child.kill("SIGKILL");
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };
  return { url, api: connect(url, tokens && TOKENS.admin), stop };
}
