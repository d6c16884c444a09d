// Datasets in two shards, on a fleet of two workers.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { range } from "../src/base/bytes.js";
import { argos, connectFor } from "./support/package.js";
import { flipLastBit, isQuery, problem, startProxy } from "./support/proxy.js";
import { breached, hashLines, withFlags } from "./support/samples.js";
import { type Source, startServer } from "./support/server.js";

const keys = range(12).map((i) => `key${i}`);
const table: Source = {
  application: "pir",
  content: `key,n\n${keys.map((key, i) => `${key},${i}\n`).join("")}`,
  flags: ["--key", "key"],
};
const sources: Record<string, Source> = {
  fold: table,
  scan: withFlags(table, "--scheme", "scan"),
  set: { ...withFlags(table, "--label", "n"), application: "psi" },
  breached: { ...breached, content: hashLines(...keys) },
};

const server = await startServer({ workers: 2, published: Object.keys(sources) });
const proxy = await startProxy(server.url);
after(async () => {
  await proxy.stop();
  await server.stop();
});
const { auditor } = server;

test("every shard is asked, and the answers are joined", async (t) => {
  for (const [name, source] of Object.entries(sources)) await server.publish(name, source, "--shards", "2");
  const client = await connectFor(t, server.url, { auditor });
  const rows = keys.map((_, i) => ({ n: String(i) }));
  for (const name of ["fold", "scan"]) {
    const { entries, verdict, receipt } = await client.get(name, [...keys, "absent"]);
    assert.deepEqual(
      entries.map(({ value }) => value),
      [...rows, null],
    );
    assert.equal(verdict.machines.length, 2);
    await server.verify(receipt);
  }
  const { matches, receipt } = await client.match("set", [...keys, "absent"]);
  assert.deepEqual(
    matches.map(({ label }) => label),
    rows,
  );
  await server.verify(receipt);
  for (const password of keys.slice(0, 6)) assert((await client.checkPassword("breached", password)).breached);
});

test("one shard's failed check outranks the other's refusal", async (t) => {
  const client = await connectFor(t, proxy.url, { auditor });
  let queries = 0;
  proxy.intercept = async (request, forward) => {
    if (!isQuery(request)) return forward();
    return queries++ === 0 ? problem(503, "busy") : flipLastBit(await forward());
  };
  await assert.rejects(client.get("scan", ["key1"]), argos.VerificationError);
  assert.equal(queries, 2);
});

test("a repeated shard fails, and a missing one is waited for", async (t) => {
  const client = await connectFor(t, proxy.url, { auditor });
  const offers = [[0, 0], [1, 0], [0], [0, 1]];
  proxy.intercept = async (request, forward) => {
    const reply = await forward();
    if (request.path !== "/v1/services/scan") return reply;
    const service = JSON.parse(reply.body.toString()) as { statements: string[] };
    const statements = offers.shift()?.map((shard) => service.statements[shard]);
    return { ...reply, body: Buffer.from(JSON.stringify({ ...service, statements })) };
  };
  await assert.rejects(client.describe("scan"), { code: "statement" });
  await assert.rejects(client.describe("scan"), { code: "statement" });
  await client.describe("scan");
  assert.deepEqual(offers, []);
});
