// Each kind of dataset, against an honest server.
import assert from "node:assert/strict";
import { after, test, type TestContext } from "node:test";
import { range } from "../src/base/bytes.js";
import type { Progress } from "../src/index.js";
import { argos, connectFor } from "./support/package.js";
import { breached, names, staff, withFlags } from "./support/samples.js";
import { type Source, startServer } from "./support/server.js";

const records: Source = {
  application: "pir",
  content: range(3000)
    .map((i) => String(i).padStart(8, "0"))
    .join(""),
  extension: "bin",
  flags: ["--record-size", "8"],
};

const server = await startServer({
  datasets: {
    staff,
    scanned: withFlags(staff, "--scheme", "scan"),
    records,
    "scanned-records": withFlags(records, "--scheme", "scan"),
    mail: {
      application: "pir",
      content: "email,__proto__\nZoë@Bücher.example,one\nzoë@bücher.example,two\n",
      flags: ["--key", "email", "--normalize", "email", "--duplicates", "all"],
    },
    networks: {
      application: "pir",
      content: "network,reason\n203.0.113.0/24,spam\n203.0.113.128/25,scans\n2001:db8::/32,docs\n",
      flags: ["--key", "network", "--match", "ip"],
    },
    hosts: {
      application: "pir",
      content: "host,why\nexample.com,ads\n",
      flags: ["--key", "host", "--match", "domain"],
    },
    breached: withFlags(breached, "--min-count", "10"),
    "breached-set": { ...breached, application: "psi" },
    names,
    contacts: {
      application: "psi",
      content: "phone,Name\n07700 900123,Ann\n07700 900123,Annie\n+1 202 555 0100,Bob\n",
      flags: ["--key", "phone", "--label", "Name", "--normalize", "phone", "--region", "GB", "--duplicates", "all"],
    },
  },
});
after(() => server.stop());

const connect = (t: TestContext) => connectFor(t, server.url, { auditor: server.auditor });

test("entries are those of argos pir get --json, and receipts pass argos verify", async (t) => {
  const client = await connect(t);
  const asked = {
    staff: [" Grace ", "ada", "ada"],
    scanned: ["edsger", ...range(9).map(() => "ada")],
    mail: ["Z <ZOË@BÜCHER.example>"],
    networks: ["203.0.113.7", "203.0.113.200:80", "2001:DB8::1"],
    hosts: ["https://www.Example.com/a"],
  };
  for (const [name, keys] of Object.entries(asked)) {
    const { entries, receipt } = await client.get(name, keys);
    assert.deepEqual(entries, JSON.parse(await server.argos("pir", "get", name, ...keys, "--json")), name);
    await server.verify(receipt);
  }
});

test("a result says what was verified, and what the server saw", async (t) => {
  const client = await connect(t);
  const phases = new Set<Progress["phase"]>();
  const result = await client.get("staff", ["nobody", "ada", "grace"], {
    onProgress: ({ phase }) => phases.add(phase),
  });
  assert.deepEqual(result.entries[0], { key: "nobody", found: false, value: null });
  assert.deepEqual(result.disclosed, { count: 4, linkable: true });
  assert.deepEqual([...phases], ["connecting", "encrypting", "querying", "decrypting"]);

  const { level, tpm, machine, machines, dataset, exceptions } = result.verdict;
  assert.deepEqual(
    [level, tpm, machines, dataset.name, exceptions],
    ["development", "virtual", [machine], "staff", []],
  );
  assert.equal((await client.get("staff", ["ada"], { freshKeys: true })).disclosed.linkable, false);
  assert.equal((await client.get("scanned", ["ada"])).disclosed.linkable, false);
});

test("records by index", async (t) => {
  const client = await connect(t);
  for (const name of ["records", "scanned-records"]) {
    const { entries } = await client.getIndex(name, [2999, 0, 3000]);
    const texts = entries.map(({ value }) => value && new TextDecoder().decode(value));
    assert.deepEqual(texts, ["00002999", "00000000", null]);
  }
});

test("a list shows its match, and skips invalid keys without showing that", async (t) => {
  const client = await connect(t);
  const keys = ["203.0.113.200", "no address", "192.0.2.1"];
  const { entries, skipped, disclosed } = await client.get("networks", keys, { showMatch: true, skipInvalid: true });
  assert.deepEqual(entries, [
    { key: "203.0.113.200", found: true, value: { reason: "scans" }, match: "203.0.113.128/25" },
    { key: "192.0.2.1", found: false, value: null },
  ]);
  assert.deepEqual([skipped.map(({ index }) => index), disclosed.count], [[1], 4]);
});

test("passwords, in a list and in a set", async (t) => {
  const client = await connect(t);
  for (const name of ["breached", "breached-set"]) {
    for (const [password, expected] of Object.entries({ hunter2: true, "pässword ": true, pässword: false })) {
      assert.equal((await client.checkPassword(name, password)).breached, expected, `${name}: ${password}`);
    }
  }
  const { notes } = await client.checkPassword("breached", "");
  assert.deepEqual(
    notes.map(({ code }) => code),
    ["gaps", "rare-passwords"],
  );
});

test("matches, with and without labels", async (t) => {
  const client = await connect(t);
  const plain = await client.match("names", ["alan", "edsger", " ada", "alan"]);
  assert.deepEqual(plain.matches, [{ item: "alan", index: 0, repeats: [3] }]);
  assert.deepEqual(plain.disclosed, { count: 16, linkable: false });
  await server.verify(plain.receipt);

  const { matches, skipped } = await client.match("contacts", ["x", "+447700900123", "07700 900999"], {
    skipInvalid: true,
  });
  assert.deepEqual(
    matches.map(({ index, label }) => [index, label]),
    [
      [1, { Name: "Ann" }],
      [1, { Name: "Annie" }],
    ],
  );
  assert.deepEqual(skipped, [{ index: 0, reason: "not a phone number" }]);
});

test("a match of more than one run", async (t) => {
  const items = ["ada", ...range(4000).map(String), "grace"];
  const { matches, disclosed } = await (await connect(t)).match("names", items);
  assert.deepEqual([matches.map(({ index }) => index), disclosed.count], [[0, 4001], 8000]);
});

test("describe", async (t) => {
  const client = await connect(t);
  const expected = {
    staff: ["keys", "Name", ["Team", "Pay"], "lower", 3],
    records: ["index", "", [], "none", 3000],
    networks: ["ip", "network", ["reason"], "none", 3],
    hosts: ["domain", "host", ["why"], "none", 1],
    breached: ["passwords", "", [], "none", 2],
    contacts: ["set", "", ["Name"], "phone", 2],
  };
  for (const [name, fields] of Object.entries(expected)) {
    const { kind, key, columns, rule, records } = await client.describe(name);
    assert.deepEqual([kind, key, columns, rule, records], fields);
  }
  assert.equal((await client.describe("breached-set")).kind, "passwords");
});

test("bad input is the caller's mistake, and its error quotes no key", async (t) => {
  const client = await connect(t);
  const mistakes = [
    () => client.get("staff", []),
    () => client.get("staff", "ada" as unknown as string[]),
    () => client.get("staff", [7 as unknown as string]),
    () => client.get("staff", ["\ud800"]),
    () => client.get("staff", range(16385).map(String)),
    () => client.get("../policy", ["ada"]),
    () => client.get("names", ["ada"]),
    () => client.get("records", ["ada"]),
    () => client.getIndex("networks", [0]),
    () => client.getIndex("records", [-1]),
    () => client.match("staff", ["ada"]),
    () => client.checkPassword("names", "ada"),
    () => argos.connect(server.url, { auditor: "nobody" }),
    () => argos.connect("argos", { auditor: server.auditor }),
  ];
  for (const mistake of mistakes) await assert.rejects(mistake, argos.InputError, String(mistake));
  await assert.rejects(client.get("mail", ["a@b.example", "secret"]), { index: 1, message: /^(?!.*secret)/ });
  await assert.rejects(client.get("absent", ["ada"]), argos.UnknownDatasetError);
});

test("an invitation, parsed or as text", async () => {
  const invitation = { format: "argos-invitation/1", server: ` ${server.url}/ `, auditor: `${server.auditor}\n` };
  const text = JSON.stringify(invitation);
  for (const given of [invitation, `\ufeff${text}`]) {
    const client = await argos.connect(given);
    assert.equal((await client.describe("names")).kind, "set");
    client.close();
    await assert.rejects(client.describe("names"), { code: "closed" });
  }
  for (const member of ['"server":"x"', '"Token":"x"', '"token":7']) {
    await assert.rejects(argos.connect(text.replace("{", `{${member},`)), argos.InputError);
  }
});
