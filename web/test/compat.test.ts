// What a release exported and stored must keep working. Add to these records, and never change one.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { argos, connectFor, mapStore } from "./support/package.js";
import { staff } from "./support/samples.js";
import { startServer } from "./support/server.js";

const server = await startServer({ published: ["staff"] });
after(() => server.stop());
const { auditor } = server;

test("the exports and methods of the first release remain", async (t) => {
  const errors = ["Argos", "Busy", "Input", "Quota", "Unauthorized", "Unavailable", "UnknownDataset", "Verification"];
  for (const name of ["connect", ...errors.map((kind) => `${kind}Error`)]) assert.ok(name in argos, name);
  const client = await connectFor(t, server.url, { auditor });
  for (const name of ["get", "getIndex", "match", "checkPassword", "describe", "close"])
    assert.ok(name in client, name);
});

test("a store of version 1 still stops a rollback", async (t) => {
  await server.publish("staff", staff);
  const publisher = await server.argos("key", "show", "publisher.key");
  const versions = new Map([["v1/versions/staff", JSON.stringify({ [publisher]: `2 ${"ab".repeat(32)}` })]]);
  const client = await connectFor(t, server.url, { auditor, store: mapStore(versions) });
  await assert.rejects(client.describe("staff"), { code: "rollback" });

  const newer = await server.argos("policy", "sign", "--key", "auditor.key", "--expires", "1d", "-o", "-");
  const store = mapStore(new Map([[`v1/policy/${auditor}`, `${newer}\n`]]));
  await assert.rejects(connectFor(t, server.url, { auditor, store }), { code: "policy" });
});
