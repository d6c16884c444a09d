// What must differ between queries, as a server sees it.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { KeyCache } from "../src/client/keys.js";
import type { Policy } from "../src/verifier/policy.js";
import { connectFor, mapStore } from "./support/package.js";
import { isQuery, problem, startProxy } from "./support/proxy.js";
import { names, staff, withFlags } from "./support/samples.js";
import { startServer } from "./support/server.js";

const server = await startServer({ datasets: { staff, names, scanned: withFlags(staff, "--scheme", "scan") } });
const proxy = await startProxy(server.url);
after(() => Promise.all([proxy.stop(), server.stop()]));
const { auditor } = server;

test("no two attempts at one question send the same bytes", async (t) => {
  const client = await connectFor(t, proxy.url, { auditor });
  const questions = [
    () => client.match("names", ["ada"]),
    ...["staff", "scanned"].map((name) => () => client.get(name, ["ada"])),
  ];
  for (const ask of questions) {
    let refusals = 1;
    proxy.requests.length = 0;
    proxy.intercept = (request, forward) => (isQuery(request) && refusals-- > 0 ? problem(410, "gone") : forward());
    await ask();
    await ask();
    const bodies = proxy.requests.filter(isQuery).map(({ body }) => body.toString("base64"));
    assert.ok(bodies.length >= 3);
    assert.equal(new Set(bodies).size, bodies.length);
  }
});

test("fresh keys are not the cached ones", async (t) => {
  const client = await connectFor(t, proxy.url, { auditor });
  const keysOf = async (freshKeys: boolean) => {
    await client.get("staff", ["ada"], { freshKeys });
    return /keys=\w+/.exec(proxy.requests.findLast(isQuery)?.path ?? "")?.[0];
  };
  const used = [await keysOf(false), await keysOf(true), await keysOf(true), await keysOf(false)];
  assert.equal(new Set(used).size, 3);
  assert.equal(used[3], used[0]);
});

const anchors = { level: "host", "allow-sha1": false, references: [{ name: "a" }], machines: [{ name: "b" }] };

test("each trust anchor has its own cached key", async () => {
  const cache = new KeyCache(mapStore(), "");
  const seedOf = (change: object) => cache.seed({ ...anchors, ...change } as unknown as Policy);
  const seed = await seedOf({});
  assert.deepEqual(await seedOf({ serial: 2n }), seed);
  for (const change of [{ level: "development" }, { "allow-sha1": true }, { references: [] }, { machines: [] }]) {
    assert.notDeepEqual(await seedOf(change), seed);
  }
});

test("a server cannot claim more shards than a dataset can have", async (t) => {
  proxy.intercept = async (request, forward) => {
    const reply = await forward();
    if (request.path !== "/v1/services/names") return reply;
    const { statements } = JSON.parse(reply.body.toString()) as { statements: string[] };
    const statement = Buffer.from(statements[0], "base64");
    statement.writeUInt32BE(1025, statement.length - 4);
    return { ...reply, body: Buffer.from(JSON.stringify({ statements: [statement.toString("base64")] })) };
  };
  const client = await connectFor(t, proxy.url, { auditor });
  await assert.rejects(client.match("names", ["ada"]), { code: "statement", message: /number of shards/ });
});
