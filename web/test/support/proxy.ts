// A reverse proxy on loopback, through which a test watches a client and plays a faulty or cheating server.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";

export interface Request {
  method: string;
  /** With its query. */
  path: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export interface Reply {
  status: number;
  headers: Record<string, string>;
  body: Buffer;
}

/** `forward` gets the real server's reply, to this request or a changed one. Throwing drops the connection. */
export type Interceptor = (request: Request, forward: (changed?: Request) => Promise<Reply>) => Reply | Promise<Reply>;

export interface Proxy {
  url: string;
  /** Every request so far. A test may empty it. */
  requests: Request[];
  /** Without one, requests and replies pass unchanged. */
  intercept: Interceptor | undefined;
  stop(): Promise<void>;
}

export async function startProxy(target: string): Promise<Proxy> {
  const server = createServer((incoming, outgoing) => {
    handle(incoming).then(
      ({ status, headers, body }) =>
        outgoing.writeHead(status, { ...headers, "content-length": body.length }).end(body),
      () => outgoing.destroy(),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  async function handle(incoming: IncomingMessage): Promise<Reply> {
    const { method = "", url: path = "", headers } = incoming;
    const request = { method, path, headers, body: await buffer(incoming) };
    proxy.requests.push(request);
    return proxy.intercept
      ? proxy.intercept(request, (changed) => send(target, changed ?? request))
      : send(target, request);
  }

  const proxy: Proxy = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests: [],
    intercept: undefined,
    async stop() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
  return proxy;
}

async function send(target: string, { method, path, headers, body }: Request): Promise<Reply> {
  const passed = Object.entries(headers).filter(([name]) => /^(authorization|origin|access-control-.*)$/.test(name));
  const response = await fetch(target + path, {
    method,
    headers: passed.map(([name, value]): [string, string] => [name, String(value)]),
    body: method === "POST" ? new Uint8Array(body) : null,
  });
  const kept = [...response.headers].filter(
    ([name]) => !/^(connection|transfer-encoding|content-encoding)$/.test(name),
  );
  return {
    status: response.status,
    headers: Object.fromEntries(kept),
    body: Buffer.from(await response.arrayBuffer()),
  };
}

/** A refusal, as the server would write it. */
export function problem(status: number, type: string, retryAfter?: number): Reply {
  const body = Buffer.from(
    JSON.stringify({ type: `urn:argos:problem:${type}`, title: type, status, detail: "a test" }),
  );
  return { status, headers: retryAfter === undefined ? {} : { "retry-after": String(retryAfter) }, body };
}

/** Whether a request is a call of an exchange, other than an upload of keys. */
export function isQuery({ method, path }: Request): boolean {
  return method === "POST" && !path.includes("upload=true");
}

/** Changes the last bit of a reply, which is in its output. */
export function flipLastBit(reply: Reply): Reply {
  const body = Buffer.from(reply.body);
  body[body.length - 1] ^= 1;
  return { ...reply, body };
}
