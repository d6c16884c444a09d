import assert from "node:assert/strict";
import { test } from "node:test";
import { parse, stringify } from "yaml";
import { concat, fromHex, fromInteger, toHex } from "../src/base/bytes.js";
import { digest } from "../src/base/hash.js";
import { parsePolicy } from "../src/verifier/policy.js";
import { decodeReceipt, exchangeDigest } from "../src/verifier/receipt.js";
import { parseYaml } from "../src/verifier/yaml.js";
import { vectors, vectorText } from "./support/vectors.js";
import { cases, expectedOf, outcomeOf } from "./support/verifier-cases.js";
import * as verifier from "./support/verifier-exports.js";

test("verifier.json", async () => {
  const named = (name: string, outcome: unknown) => ({ name, outcome });
  for (const example of cases) {
    const name = [example.check, example.level, example.name].join(" ");
    assert.deepEqual(named(name, await outcomeOf(verifier, example)), named(name, expectedOf(example)));
  }
});

const { digests, receipts } = vectors("receipts") as {
  digests: Record<string, string>;
  receipts: { name: string; dataset: string; result: string; receipt: string }[];
};

test("receipts.json", async () => {
  // This policy is an auditor's own file, with comments. A client only ever meets the signed form, which has none.
  const policy = await parsePolicy(vectorText("policy.yaml").replace(/^#.*\n/gm, ""));
  for (const { name, dataset, result, receipt } of receipts) {
    const outcome = await verifier.verifyReceipt(fromHex(receipt), { policy, time: 0, dataset, publication: "" }).then(
      () => "ok",
      (error: unknown) => (error instanceof verifier.VerificationError ? error.code : error),
    );
    assert.equal(outcome, result, name);
  }
});

test("the digests of receipts.json", async () => {
  const receipt = decodeReceipt(fromHex(receipts[0].receipt));
  const launch = await digest("launch", receipt.launch.encoded);
  const statement = await digest("statement", receipt.statement.encoded);
  const computed = {
    launch,
    statement,
    begin: await digest("begin", launch, statement, receipt.nonce),
    commitment: await digest("commitment", receipt.statement.root, receipt.statement.header),
    exchange: await exchangeDigest(receipt),
    head: await digest("head", receipt.head.encoded),
    keys: await digest("keys", fromInteger(2, 4), concat(receipt.calls.map((call) => call.input))),
  };
  for (const [name, value] of Object.entries(computed)) assert.equal(toHex(value), digests[name], name);
});

test("the YAML reader agrees with a whole parser", () => {
  const texts = ["", "a b", "a: b", "a #b", " a", "it's", '"q"', "a\\b", "a, b", "[a]", "- a", "é😀", "\t\x01\x85"];
  const blocks = ["a\nb", "a\nb\n", "a\n\nb\n\n", " a\nb"];
  const documents = [
    ...[...texts, ...blocks].map((text) =>
      stringify({ list: [{ text, next: {} }, text], "a:b": [] }, { lineWidth: 0 }),
    ),
    `args: [pir, '', 'a, b', "c\\e\\x41\\u00e9\\U0001F600\\_", --x=1, a b]\n`,
  ];
  for (const document of documents) {
    assert.deepEqual(parseYaml(document), parse(document, { schema: "failsafe", mapAsMap: true }), document);
  }
  assert.deepEqual(parseYaml("a: [!!binary /w==]\n"), new Map([["a", [Uint8Array.of(255)]]]));
});

test("the YAML reader refuses what it would misread", () => {
  const documents = [
    "a: &x b",
    "a: *x",
    "a: b # c",
    "a: {b: c}",
    "a: [b,c]",
    "a: >\n  b",
    "a: b\n  c",
    "a:\n- b",
    'a: "b',
  ];
  for (const document of documents) assert.throws(() => parseYaml(`${document}\n`), SyntaxError, document);
});
