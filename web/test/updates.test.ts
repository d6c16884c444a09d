// New versions of datasets and of the policy, and servers that go back to old ones.
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { argos, connectFor, mapStore } from "./support/package.js";
import { type Interceptor, isQuery, type Reply, startProxy } from "./support/proxy.js";
import { names, staff } from "./support/samples.js";
import { startServer } from "./support/server.js";

const server = await startServer({ datasets: { pinned: staff, a: staff, b: staff }, published: ["staff", "names"] });
const proxy = await startProxy(server.url);
after(async () => {
  await proxy.stop();
  await server.stop();
});
const { auditor } = server;

/** Answers a route from now on as the server does now. */
async function freeze(path: string): Promise<Interceptor> {
  const body = Buffer.from(await (await fetch(server.url + path)).arrayBuffer());
  const reply: Reply = { status: 200, headers: {}, body };
  return (request, forward) => (request.path === path ? reply : forward());
}

test("a client follows deltas, and refuses an older version from then on", async (t) => {
  await server.publish("staff", staff);
  await server.publish("names", names);
  const store = mapStore();
  const client = await connectFor(t, server.url, { auditor, store });
  const first = await client.get("staff", ["alan"]);
  assert.deepEqual([first.entries[0].found, first.verdict.dataset.version], [false, 1]);
  const old = await freeze("/v1/services/staff");

  await server.publish("staff", { ...staff, content: `${String(staff.content)}alan,machines,4900\n` });
  await server.publish("names", { ...names, content: "ada\nedsger\n" });
  await sleep(2000); // for so long, the client may reuse its offer
  const second = await client.get("staff", ["alan"]);
  assert.deepEqual([second.entries[0].value, second.verdict.dataset.version], [{ Team: "machines", Pay: "4900" }, 2]);
  assert.deepEqual(
    (await client.match("names", ["alan", "edsger"])).matches.map(({ item }) => item),
    ["edsger"],
  );
  await server.verify(second.receipt);

  proxy.intercept = old;
  const later = await connectFor(t, proxy.url, { auditor, store });
  await assert.rejects(later.get("staff", ["alan"]), { name: "VerificationError", code: "rollback" });
});

test("a client renews its policy, keeps its keys, and refuses an older policy from then on", async (t) => {
  proxy.intercept = undefined;
  const store = mapStore();
  const client = await connectFor(t, proxy.url, { auditor, store });
  await client.get("pinned", ["ada"]);
  const keys = () => /keys=\w+/.exec(proxy.requests.findLast(isQuery)?.path ?? "")?.[0];
  const firstKeys = keys();
  const old = await freeze("/v1/policy");

  const renewed = await server.signPolicy();
  const policyOf = (receipt: string) => (JSON.parse(receipt) as { signed_policy: string }).signed_policy;
  assert.equal(policyOf((await client.get("a", ["ada"])).receipt), renewed);
  assert.equal(keys(), firstKeys);

  proxy.intercept = old;
  assert.equal(policyOf((await client.get("b", ["ada"])).receipt), renewed, "a renewal ignores an older policy");
  await assert.rejects(argos.connect(proxy.url, { auditor, store }), { name: "VerificationError", code: "policy" });

  proxy.intercept = undefined;
  await server.argos("policy", "set", "--allow-sha1");
  await server.signPolicy();
  await (await connectFor(t, proxy.url, { auditor, store })).get("pinned", ["ada"]);
  assert.notEqual(keys(), firstKeys, "other anchors have other keys");
});

test("an expired policy fails, and still supersedes older ones", async (t) => {
  const store = mapStore();
  const sign = ["policy", "sign", "--key", "auditor.key", "--expires", "2s", "-o", "-"];
  const body = Buffer.from(`${await server.argos(...sign)}\n`);
  await sleep(2000);
  proxy.intercept = () => ({ status: 200, headers: {}, body });
  await assert.rejects(connectFor(t, proxy.url, { auditor, store }), { code: "expired" });
  await assert.rejects(connectFor(t, server.url, { auditor, store }), { code: "policy" });
});

test("one serial has one policy, and one version one commitment", async (t) => {
  proxy.intercept = undefined;
  const path = (name: string) => join(server.folder, name);
  const draft = await readFile(path("home/policy.yaml"));
  const sign = async (expires: string) => {
    await writeFile(path("twin.yaml"), draft);
    return server.argos(
      "policy",
      "sign",
      "--policy",
      "twin.yaml",
      "--key",
      "auditor.key",
      "--expires",
      expires,
      "-o",
      "-",
    );
  };
  const store = mapStore();
  const connectUnder = async (expires: string) => {
    const body = Buffer.from(`${await sign(expires)}\n`);
    proxy.intercept = () => ({ status: 200, headers: {}, body });
    return connectFor(t, proxy.url, { auditor, store });
  };
  await connectUnder("2d");
  await assert.rejects(connectUnder("3d"), { code: "policy", message: /one policy for each serial/ });

  const values = new Map<string, string>();
  await (await connectFor(t, server.url, { auditor, store: mapStore(values) })).describe("staff");
  const seen = values.get("v1/versions/staff") ?? "";
  values.set("v1/versions/staff", seen.replace(/ \w{64}/, ` ${"0".repeat(64)}`));
  const later = await connectFor(t, server.url, { auditor, store: mapStore(values) });
  await assert.rejects(later.describe("staff"), { code: "rollback", message: /one commitment for each version/ });
});

test("a revocation reaches a connected client, even if its store is damaged", async (t) => {
  const values = new Map<string, string>();
  const client = await connectFor(t, server.url, { auditor, store: mapStore(values) });
  values.set(`v1/policy/${auditor}`, "cut sh");
  await server.argos("policy", "revoke", (await client.get("a", ["ada"])).verdict.machine);
  await server.signPolicy();
  await assert.rejects(client.get("b", ["ada"]), { code: "revoked" });
});
