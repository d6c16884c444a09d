// A server that cheats, refuses or fails, played by a proxy in front of a real one.
import assert from "node:assert/strict";
import { after, test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { checkSettings } from "../src/client/settings.js";
import type { Progress } from "../src/index.js";
import { argos, connectFor, mapStore } from "./support/package.js";
import { flipLastBit, type Interceptor, isQuery, problem, type Reply, startProxy } from "./support/proxy.js";
import { names, staff } from "./support/samples.js";
import { freePort, startServer } from "./support/server.js";

const server = await startServer({
  datasets: { staff, names, other: { ...staff, content: "Name,Team,Pay\nada,sales,1\n" }, rationed: names },
  flags: ["--public", "staff", "--psi-quota", "200"],
});
after(() => server.stop());
const { auditor } = server;

/** A client behind a proxy of its own, whose record starts after connecting. */
async function watch(t: TestContext, intercept?: Interceptor) {
  const proxy = await startProxy(server.url);
  t.after(() => proxy.stop());
  const client = await connectFor(t, proxy.url, { auditor });
  proxy.requests.length = 0;
  proxy.intercept = intercept;
  return { client, proxy, queries: () => proxy.requests.filter(isQuery) };
}

function onQueries(change: (reply: Reply) => Reply): Interceptor {
  return async (request, forward) => (isQuery(request) ? change(await forward()) : forward());
}

function refuseQueries(refusals: Reply[]): Interceptor {
  return (request, forward) => (isQuery(request) ? refusals.shift() : undefined) ?? forward();
}

const cheats: Record<string, [code: string, change: (reply: Reply) => Reply]> = {
  "a changed reply": ["inclusion", flipLastBit],
  "a short reply": ["malformed", (reply) => ({ ...reply, body: reply.body.subarray(0, -1) })],
  "an empty reply": ["malformed", (reply) => ({ ...reply, body: Buffer.alloc(0) })],
  "no evidence": [
    "malformed",
    (reply) => ({
      ...reply,
      body: Buffer.concat([Buffer.alloc(4), reply.body.subarray(4 + reply.body.readUInt32BE())]),
    }),
  ],
};
for (const [name, [code, change]] of Object.entries(cheats)) {
  test(`${name} fails, with no decryption and no retry`, async (t) => {
    const { client, queries } = await watch(t, onQueries(change));
    const phases: Progress["phase"][] = [];
    const lookup = client.get("staff", ["ada"], { onProgress: ({ phase }) => phases.push(phase) });
    await assert.rejects(lookup, argos.VerificationError);
    await assert.rejects(lookup, { code });
    assert.equal(queries().length, 1);
    assert(!phases.includes("decrypting"));
  });
}

test("a replayed reply fails", async (t) => {
  let first: Reply | undefined;
  const { client } = await watch(
    t,
    onQueries((reply) => (first ??= reply)),
  );
  await client.get("staff", ["ada"]);
  await assert.rejects(client.get("staff", ["ada"]), { code: "inclusion" });
});

test("a changed OPRF reply fails only at the end", async (t) => {
  let replies = 0;
  const { client, queries } = await watch(
    t,
    onQueries((reply) => (replies++ === 0 ? flipLastBit(reply) : reply)),
  );
  await assert.rejects(client.match("names", ["ada", "bob"]), argos.VerificationError);
  assert.equal(queries().length, 4);
});

test("after a failed check nothing is sent, not even a DELETE", async (t) => {
  let replies = 0;
  const tooLong = (reply: Reply) => ({ ...reply, body: Buffer.concat([reply.body, Buffer.alloc(2 ** 20)]) });
  const { client, proxy } = await watch(
    t,
    onQueries((reply) => (replies++ === 1 ? tooLong(reply) : reply)),
  );
  await assert.rejects(client.match("names", ["ada", "bob"]), { code: "malformed" });
  await client.describe("names");
  assert.deepEqual(
    proxy.requests.map(({ method }) => method),
    ["GET", "GET", "POST", "POST", "GET", "GET"],
  );
});

test("a swapped dataset fails before any query", async (t) => {
  const { client, proxy } = await watch(t, (request, forward) =>
    forward({ ...request, path: request.path.replace("staff", "other") }),
  );
  await assert.rejects(client.get("staff", ["ada"]), { name: "VerificationError", code: "dataset" });
  await assert.rejects(client.describe("staff"), { code: "dataset" });
  assert(proxy.requests.every(({ method }) => method === "GET"));
});

test("another auditor's key fails", async () => {
  const stranger = await server.argos("key", "create", "-o", "stranger.key");
  await assert.rejects(argos.connect(server.url, { auditor: stranger }), { name: "VerificationError", code: "policy" });
});

test("a refusal that may pass is retried, with a new nonce and ciphertext", async (t) => {
  const gateway = { status: 502, headers: {}, body: Buffer.from("<html>") };
  const { client, queries } = await watch(t, refuseQueries([problem(503, "busy", 0), problem(410, "gone"), gateway]));
  assert((await client.get("staff", ["ada"])).entries[0].found);
  assert.equal(new Set(queries().map(({ path }) => path)).size, 4);
  assert.equal(new Set(queries().map(({ body }) => body.toString("hex"))).size, 4);
});

test("keys go up once, and again when the server has lost them", async (t) => {
  const { client, proxy } = await watch(t);
  const uploads = () => proxy.requests.filter(({ path }) => path.includes("upload=true")).length;
  await client.get("staff", ["ada"]);
  await client.get("staff", ["ada"]);
  assert.equal(uploads(), 1);
  proxy.intercept = refuseQueries([problem(412, "keys-missing")]);
  await client.get("staff", ["ada"]);
  assert.equal(uploads(), 2);
  assert(proxy.requests.every(({ headers }) => !headers["content-type"] && !headers.cookie));
});

test("retries stop after eight attempts", async (t) => {
  const { client, proxy } = await watch(t, () => problem(429, "rate-limited"));
  await assert.rejects(client.describe("staff"), argos.BusyError);
  assert.equal(proxy.requests.length, 8);
});

test("a final refusal is reported at once", async (t) => {
  const { client, proxy } = await watch(t);
  const redirect = { status: 307, headers: { location: `${proxy.url}/elsewhere` }, body: Buffer.alloc(0) };
  const finals: [Reply, object][] = [
    [problem(503, "busy", 61), { name: "BusyError", retryAfter: 61 }],
    [problem(500, "failed"), { name: "UnavailableError", code: "refused" }],
    [{ status: 200, headers: {}, body: Buffer.from("<html>") }, { code: "refused" }],
    [redirect, { code: "refused" }],
  ];
  for (const [reply, expected] of finals) {
    proxy.requests.length = 0;
    proxy.intercept = () => reply;
    await assert.rejects(client.describe("staff"), expected);
    assert.equal(proxy.requests.length, 1);
  }
  proxy.intercept = () => problem(404, "not-found");
  await assert.rejects(argos.connect(proxy.url, { auditor }), { code: "no-policy" });
});

test("the client moves on from a gateway that does not answer", async (t) => {
  const client = await connectFor(t, `http://127.0.0.1:${await freePort()}, ${server.url}`, { auditor });
  assert((await client.get("staff", ["ada"])).entries[0].found);
});

test("an abort ends the call and its exchange, and the connection goes on", async (t) => {
  const controller = new AbortController();
  const reason = new Error("enough");
  const { client, proxy } = await watch(t, (request, forward) => {
    if (request.method !== "POST" || !request.path.startsWith("/v1/exchanges/")) return forward();
    controller.abort(reason);
    return new Promise<Reply>(() => undefined);
  });
  await assert.rejects(client.match("names", ["ada"], { signal: controller.signal }), reason);
  while (!proxy.requests.some(({ method }) => method === "DELETE")) await sleep(10, null, { signal: t.signal });

  proxy.intercept = undefined;
  await assert.rejects(client.describe("names", { signal: controller.signal }), reason);
  assert.equal((await client.match("names", ["ada"])).matches.length, 1);
});

test("a store that fails, or is damaged, is no fault of the server's", async (t) => {
  const broken = { ...mapStore(), compareAndSet: () => Promise.reject(new Error("disk full")) };
  await assert.rejects(argos.connect(server.url, { auditor, store: broken }), {
    code: "storage",
    message: /disk full/,
  });

  const values = new Map<string, string>();
  await connectFor(t, server.url, { auditor, store: mapStore(values) });
  for (const key of values.keys()) values.set(key, "rubbish");
  await assert.rejects(argos.connect(server.url, { auditor, store: mapStore(values) }), { code: "storage" });
});

test("a spent quota says how long to wait", async (t) => {
  const { client } = await watch(t);
  const items = Array.from({ length: 100 }, (_, i) => String(i));
  await client.match("rationed", items);
  await assert.rejects(
    client.match("rationed", items),
    (error) => error instanceof argos.QuotaError && error.retryAfter > 0,
  );
});

test("the settings refuse a token for plain HTTP beyond loopback", async () => {
  await assert.rejects(checkSettings({ server: "http://argos.invalid", auditor, token: "t" }), { code: "input" });
});

// This comes last, because the first token closes the server.
test("a public dataset needs no token, and the others do", async (t) => {
  const token = await server.createToken();
  const visitor = await connectFor(t, server.url, { auditor });
  assert((await visitor.get("staff", ["ada"])).entries[0].found);
  await assert.rejects(visitor.get("other", ["ada"]), argos.UnauthorizedError);
  const member = await connectFor(t, server.url, { auditor, token });
  assert((await member.get("other", ["ada"])).entries[0].found);
});
