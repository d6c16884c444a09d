// HTTP, and what a refusal means: docs/spec/client.md, "Refusals".
import { type Bytes, concat, EMPTY, toText } from "../base/bytes.js";
import { type UnavailableCode, UnavailableError } from "../errors.js";
import { failure } from "../verifier/check.js";
import type { Endpoint } from "./settings.js";

/** What a service's name or an exchange's ID must match before it goes in a URL. */
export const NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;

export const POLICY_PATH = "/v1/policy";

interface Request {
  method: "GET" | "POST" | "DELETE";
  path: string;
  body?: Bytes;
  signal?: AbortSignal;
  seconds: number;
  /** The most bytes that the response may have. */
  limit: number;
}

const PROBLEMS = new Map<string, UnavailableCode>([
  ["busy", "busy"],
  ["rate-limited", "busy"],
  ["gone", "gone"],
  ["keys-missing", "keys-missing"],
  ["quota-exceeded", "quota"],
  ["unauthorized", "unauthorized"],
  ["forbidden", "unauthorized"],
  ["not-found", "unknown-dataset"],
  ...["invalid", "wrong-method", "too-slow", "conflict", "too-large", "failed"].map(
    (type) => [type, "refused"] as const,
  ),
]);

export class Transport {
  #gateway = 0;

  constructor(private readonly endpoint: Endpoint) {}

  async document(path: string, signal: AbortSignal, seconds = 60): Promise<Bytes> {
    return (await this.send({ method: "GET", path, signal, seconds, limit: 2 ** 24 })).body;
  }

  async send(request: Request): Promise<{ body: Bytes; headers: Headers }> {
    const gateway = this.#gateway;
    const moveOn = () => (this.#gateway = (gateway + 1) % this.endpoint.gateways.length);
    const { response, body } = await this.#fetch(gateway, request).catch((error: unknown) => {
      request.signal?.throwIfAborted();
      moveOn();
      throw noAnswer(error);
    });
    if (response.status >= 500) moveOn();
    if (!response.ok) throw refusal(response, body ?? EMPTY, request.path);
    if (!body) throw failure("malformed", "size of a response");
    return { body, headers: response.headers };
  }

  async #fetch(gateway: number, { method, path, body, signal, seconds, limit }: Request) {
    const { gateways, token } = this.endpoint;
    const timeout = new AbortController();
    const timer = setTimeout(timeout.abort.bind(timeout), 1000 * seconds);
    try {
      // Without a token there is no header of ours, not even Content-Type, so a browser needs no preflight.
      const response = await fetch(gateways[gateway] + path, {
        method,
        body,
        headers: token ? { Authorization: `Bearer ${token}` } : {},
        credentials: "omit",
        cache: "no-store",
        redirect: "manual",
        referrerPolicy: "no-referrer",
        signal: AbortSignal.any(signal ? [signal, timeout.signal] : [timeout.signal]),
      });
      return { response, body: await readBody(response, response.ok ? limit : 8192) };
    } finally {
      clearTimeout(timer);
    }
  }
}

/** Gives nothing if the body is over the limit. */
async function readBody(response: Response, limit: number): Promise<Bytes | undefined> {
  const reader = response.body?.getReader();
  const chunks: Bytes[] = [];
  for (let size = 0; size <= limit;) {
    const chunk = (await reader?.read())?.value;
    if (!chunk) return concat(chunks);
    chunks.push(chunk);
    size += chunk.length;
  }
  await reader?.cancel().catch(() => undefined);
  return undefined;
}

function noAnswer(error: unknown): UnavailableError {
  // Only Node says why. A browser hides a bad certificate, and a missing permission for the page's origin.
  const code = (error as { cause?: { code?: string } }).cause?.code ?? "";
  if (/CERT|VERIFY/.test(code))
    return new UnavailableError("refused", `the server's certificate is not trusted: ${code}`);
  return new UnavailableError("unreachable", "the server did not answer, or does not allow this origin");
}

function refusal({ status, headers }: Response, body: Bytes, path: string): UnavailableError {
  const { type, detail } = parseObject(body) ?? {};
  const problem = typeof type === "string" ? /^urn:argos:problem:(.*)/.exec(type)?.[1] : undefined;
  const code = PROBLEMS.get(problem ?? "") ?? ([429, 502, 503, 504].includes(status) ? "busy" : "refused");
  const retryAfter = Number(/^\d{1,9}$/.exec(headers.get("Retry-After") ?? "")?.[0] ?? 0);
  const said = typeof detail === "string" ? `: ${detail.replace(/\p{C}/gu, " ").slice(0, 500)}` : "";
  const noPolicy = code === "unknown-dataset" && path === POLICY_PATH;
  return new UnavailableError(
    noPolicy ? "no-policy" : code,
    `the server refused with status ${status}${said}`,
    retryAfter,
  );
}

export function parseObject(body: Bytes): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(toText(body));
    return value instanceof Object ? (value as Record<string, unknown>) : undefined;
  } catch {
    return undefined;
  }
}
