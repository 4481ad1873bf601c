// The API's methods, from the generated definitions of its services.

import * as api from "./api.js";

const services = [
  api.ClusterServiceDefinition,
  api.InstanceServiceDefinition,
  api.WorkerServiceDefinition,
  api.WorkflowServiceDefinition,
] as const;

type Methods = (typeof services)[0]["methods"] &
  (typeof services)[1]["methods"] &
  (typeof services)[2]["methods"] &
  (typeof services)[3]["methods"];

export type Name = keyof Methods;
export type Request<N extends Name> = Parameters<Methods[N]["requestType"]["fromPartial"]>[0];
export type Response<N extends Name> = ReturnType<Methods[N]["responseType"]["decode"]>;

export interface Method<In, Out> {
  path: string;
  encode: (request: In) => Buffer;
  decode: (bytes: Buffer) => Out;
}

interface Definition {
  name: string;
  requestType: { fromPartial(partial: unknown): unknown; encode(message: unknown): { finish(): Uint8Array } };
  responseType: { decode(bytes: Uint8Array): unknown };
}

function method(service: string, { name, requestType, responseType }: Definition): Method<unknown, unknown> {
  return {
    path: `/${service}/${name}`,
    encode(request) {
      const bytes = requestType.encode(requestType.fromPartial(request)).finish();
      return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    },
    decode: (bytes) => responseType.decode(bytes),
  };
}

export const methods = Object.fromEntries(
  services.flatMap((service) =>
    Object.entries<Definition>(service.methods).map(([name, definition]) => [
      name,
      method(service.fullName, definition),
    ]),
  ),
) as { [N in Name]: Method<Request<N>, Response<N>> };
