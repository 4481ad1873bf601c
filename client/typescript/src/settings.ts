// A client's settings, from its options and the environment.

import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { checkServerIdentity } from "node:tls";

import * as grpc from "@grpc/grpc-js";

/** The address, the token and the files default to TASSEL_ADDRESS, TASSEL_TOKEN, TASSEL_TLS_CA and so on. */
export interface ClientOptions {
  /** `HOST:PORT` or URLs, as a list or separated by commas. The default is 127.0.0.1:7700. */
  address?: string | readonly string[];
  token?: string;
  tokenFile?: string;
  /** The file of the authority to trust, instead of the public ones. */
  tlsCa?: string;
  /** With `tlsKey`, the file of this client's certificate for mutual TLS. */
  tlsCert?: string;
  tlsKey?: string;
  /** How long a call that waits for no workflow may take, with its repeats. The default is 30,000. */
  timeoutMs?: number;
  /** Gives further metadata for each call, such as a `traceparent`. */
  metadata?: () => Record<string, string>;
}

const ADDRESS = /^(?:(https?):\/\/)?([\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?\/?$/;

/** With the interval of pings, this is below a task's lease, so a worker leaves a frozen node and keeps its tasks. */
export const SILENCE_MS = 3000;
const CHANNEL_OPTIONS: grpc.ChannelOptions = {
  "grpc.keepalive_time_ms": 1000,
  "grpc.keepalive_timeout_ms": SILENCE_MS,
  "grpc.initial_reconnect_backoff_ms": 100,
  "grpc.max_reconnect_backoff_ms": 500,
  "grpc.max_receive_message_length": -1,
  "grpc.use_local_subchannel_pool": 1,
  "grpc.enable_channelz": 0,
  // By default `https_proxy` and `grpc_proxy` apply, even to loopback addresses.
  "grpc.enable_http_proxy": 0,
  // The default of 30 s would keep a restarted node's old address for that long.
  "grpc.dns_min_time_between_resolutions_ms": 1000,
  // Its own retries keep a copy of every message, and ours make them needless.
  "grpc.enable_retries": 0,
  "grpc-node.flow_control_window": 16 << 20,
};

export function addresses({ address = process.env.TASSEL_ADDRESS || "127.0.0.1:7700" }: ClientOptions): string[] {
  const listed = (typeof address === "string" ? address.split(",") : address).map((one) => one.trim()).filter(Boolean);
  if (listed.length === 0) throw new TypeError("no node address was given");
  return listed;
}

export function authorization(options: ClientOptions): Record<string, string> {
  const fromEnvironment = { token: process.env.TASSEL_TOKEN, tokenFile: process.env.TASSEL_TOKEN_FILE };
  const { token, tokenFile } = options.token || options.tokenFile ? options : fromEnvironment;
  const text = (token || (tokenFile ? readFileSync(tokenFile, "utf8") : undefined))?.trim();
  if (text === undefined) return {};
  if (!/^[!-~]+$/.test(text)) throw new TypeError("the token is empty, or holds a character that a header cannot");
  return { authorization: `Bearer ${text}` };
}

/** How to connect to one node. It is plain data, so that another thread can have it. */
export interface Endpoint {
  target: string;
  host: string;
  /** The contents of PEM files. */
  tls?: { ca?: string; cert?: string; key?: string };
}

export function listEndpoints(addresses: string[], options: ClientOptions): Endpoint[] {
  const ca = pem(options.tlsCa || process.env.TASSEL_TLS_CA);
  const cert = pem(options.tlsCert || process.env.TASSEL_TLS_CERT);
  const key = pem(options.tlsKey || process.env.TASSEL_TLS_KEY);
  if (!cert !== !key) throw new TypeError("tlsCert and tlsKey must be given together");
  return addresses.map((address) => {
    const { target, host, isSecure } = parseAddress(address, Boolean(ca ?? cert));
    return { target, host, tls: isSecure ? { ca, cert, key } : undefined };
  });
}

/** The channel connects when first used. */
export function createChannel({ target, host, tls }: Endpoint): grpc.Client {
  if (!tls) return new grpc.Client(target, grpc.credentials.createInsecure(), CHANNEL_OPTIONS);
  const [ca, key, cert] = [tls.ca, tls.key, tls.cert].map((text) => (text ? Buffer.from(text) : undefined));
  const credentials = grpc.credentials.createSsl(ca, key, cert, {
    checkServerIdentity: (_, certificate) => checkServerIdentity(host, certificate),
  });
  // grpc-js always sends a TLS server name, and Node.js throws if that is an IP address.
  const serverName = isIP(host) ? { "grpc.ssl_target_name_override": "ip-address.invalid" } : {};
  return new grpc.Client(target, credentials, { ...CHANNEL_OPTIONS, ...serverName });
}

function parseAddress(address: string, hasTlsFiles: boolean): { target: string; host: string; isSecure: boolean } {
  const [, scheme, host, port] = ADDRESS.exec(address) ?? [];
  if (!host || Number(port) > 65535) {
    throw new TypeError(`invalid address \`${address}\`: expected HOST:PORT, http://HOST:PORT or https://HOST:PORT`);
  }
  const defaultPort = scheme === "https" ? 443 : scheme === "http" ? 80 : 7700;
  return {
    target: `dns:${host}:${port ?? defaultPort}`,
    host: host.replace(/^\[|]$/g, ""),
    isSecure: scheme ? scheme === "https" : hasTlsFiles,
  };
}

function pem(file: string | undefined): string | undefined {
  if (!file) return undefined;
  const content = readFileSync(file, "utf8");
  if (!content.includes("-----BEGIN ")) throw new TypeError(`${file} is not a PEM file`);
  return content;
}
