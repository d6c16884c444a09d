import { ristretto255, ristretto255_hasher } from "@noble/curves/ed25519.js";
import { bytesToNumberLE } from "@noble/curves/utils.js";
import assert from "node:assert/strict";
import { test } from "node:test";
import { type Bytes, concat, fromHex, range, toHex } from "../src/base/bytes.js";
import { digest, hash } from "../src/base/hash.js";
import { decodeHeader } from "../src/data/header.js";
import { ArgosError } from "../src/errors.js";
import { openStream } from "../src/lattice/stream.js";
import { checkSetLayouts, paddedItems, queriesFor } from "../src/psi/layout.js";
import { Items, planMatch } from "../src/psi/match.js";
import { blind, finalize, invert } from "../src/psi/oprf.js";
import { place } from "../src/psi/placement.js";
import { binsOf, openLabel, pointOf, valuePlanes } from "../src/psi/token.js";
import { base64, ignoreStep, sha256Hex, statementOf, type StatementVector, vectors } from "./support/vectors.js";

type TokenTexts = Record<"item" | "input" | "blind" | "blinded" | "evaluated" | "output" | "nonce" | "label", string>;

interface ExchangeCase {
  name: string;
  items: string[];
  shards: { statement: StatementVector; seed: string; inputs: string[]; outputs: string[] }[];
  matches?: { index: number; repeats?: number[]; labels?: string[][] }[];
}

const file = vectors("psi") as {
  padding: { items: number; padded: number; queries: number }[];
  layouts: { name: string; statements: StatementVector[]; shapes?: unknown[] }[];
  tokens: (TokenTexts & { malformed: boolean; point: number; bins: number[]; value: number[]; sealed: number[] })[];
  placements: { bins?: number[][]; cells?: number[]; count?: number; sha256?: string }[];
  exchanges: ExchangeCase[];
};

function readSet(shards: StatementVector[]) {
  const statements = shards.map(statementOf);
  const header = decodeHeader(statements[0].header);
  return { header, shapes: checkSetLayouts(statements, header).shapes };
}

test("padding", () => {
  for (const { items, padded, queries } of file.padding) {
    assert.deepEqual([paddedItems(items), queriesFor(padded)], [padded, queries]);
  }
});

test("layouts", () => {
  for (const { name, statements, shapes } of file.layouts) {
    if (shapes) assert.deepEqual(readSet(statements).shapes, shapes, name);
    else assert.throws(() => readSet(statements), ArgosError, name);
  }
});

test("tokens", async () => {
  for (const expected of file.tokens) {
    const input = await digest("dataset/key", expected.item);
    const scalar = fromHex(expected.blind);
    assert.equal(toHex(input), expected.input);
    assert.equal(toHex(await blind(input, scalar)), expected.blinded);

    const { output, malformed } = await finalize(input, invert([scalar])[0], fromHex(expected.evaluated));
    const nonce = fromHex(expected.nonce);
    assert.deepEqual([toHex(output), malformed], [expected.output, expected.malformed]);
    assert.deepEqual([pointOf(output), binsOf(output)], [expected.point, expected.bins]);
    assert.deepEqual(await valuePlanes(output, nonce, 4), expected.value);
    assert.deepEqual(openLabel(output, nonce, expected.sealed, 8), fromHex(expected.label));
    assert.equal(openLabel(output, nonce, expected.sealed.with(0, expected.sealed[0] ^ 1), 8), undefined);
  }
});

test("the group agrees with @noble/curves, on valid and invalid elements", async () => {
  const stream = await openStream(new Uint8Array(32), "group");
  const DST = "HashToGroup-OPRFV1-\0-ristretto255-SHA512";
  // Zero, one, and the encodings on either side of the prime.
  const edges = ["00", "01"].map((low) => fromHex(low.padEnd(64, "0")));
  edges.push(...["ec", "ed", "ee", "ff"].map((low) => fromHex(`${low}${"ff".repeat(30)}7f`)));

  const times = (element: Bytes, scalar: Bytes) => {
    try {
      return Uint8Array.from(ristretto255.Point.fromBytes(element).multiply(bytesToNumberLE(scalar)).toBytes());
    } catch {
      return new Uint8Array(32);
    }
  };
  for (const i of range(100)) {
    const input = await stream.read(32);
    const scalar = concat([await stream.read(31), [i % 16]]);
    const blinded = await blind(input, scalar);
    const point = ristretto255_hasher.hashToCurve(input, { DST });
    assert.equal(toHex(blinded), point.multiply(bytesToNumberLE(scalar)).toHex());

    for (const element of [blinded, edges.at(i) ?? (await stream.read(32))]) {
      const expected = await hash("SHA-512", [0, 32], input, [0, 32], times(element, scalar), "Finalize");
      assert.deepEqual((await finalize(input, scalar, element)).output, expected);
    }
  }
});

test("placements", async () => {
  for (const { bins, cells, count = 0, sha256 } of file.placements) {
    if (bins) {
      assert.deepEqual([...place(bins)], cells);
      continue;
    }
    const words = new Uint16Array((await (await openStream(new Uint8Array(32), "placement")).read(24 * count)).buffer);
    const drawn = range(count).map((token) => range(3).map((table) => words[4 * (3 * token + table)] % 2048));
    assert.equal(sha256Hex(new Uint8Array(Uint16Array.from(place(drawn)).buffer)), sha256);
  }
});

function planOf({ items, shards }: ExchangeCase) {
  const set = readSet(shards.map(({ statement }) => statement));
  return planMatch({ ...set, seed: (shard) => fromHex(shards[shard].seed) }, new Items(items, true));
}

for (const example of file.exchanges) {
  test(`the exchange "${example.name}"`, async () => {
    const plan = await planOf(example);
    const outputs = example.shards.map((shard) => shard.outputs.map(base64));
    for (const [shard, conversation] of plan.conversations.entries()) {
      const inputs: string[] = [];
      for (const call of range(conversation.calls)) {
        inputs.push(sha256Hex(await conversation.input(call, ignoreStep)));
        if (call < outputs[shard].length) await conversation.receive(call, outputs[shard][call], ignoreStep);
      }
      assert.deepEqual(inputs, example.shards[shard].inputs);
    }
    if (outputs[0].length === 1) return;

    const { found } = await plan.decrypt(outputs, ignoreStep);
    const expected = (example.matches ?? []).map(({ index, repeats = [], labels = [[]] }) => ({
      positions: [index, ...repeats],
      rows: labels,
    }));
    assert.deepEqual(found, expected);
  });
}

test("a malformed OPRF reply fails only after the last call", async () => {
  const [example] = file.exchanges;
  const [honest, ...replies] = example.shards[0].outputs.map(base64);
  for (const first of [honest.subarray(1), concat([honest, [0]]), honest.slice().fill(0, 0, 32)]) {
    const [conversation] = (await planOf(example)).conversations;
    for (const [call, output] of [first, ...replies].entries()) {
      await conversation.input(call, ignoreStep);
      const received = Promise.resolve(conversation.receive(call, output, ignoreStep));
      await (call < replies.length ? received : assert.rejects(received, { code: "malformed" }));
    }
  }
});

test("a retry reads the items again only under another rule", async () => {
  const header = decodeHeader(statementOf(file.exchanges[0].shards[0].statement).header);
  const exact = { ...header, rule: "none", region: "" };
  const items = new Items(["Ada"], false);
  const first = await items.under(exact);
  assert.equal(await items.under({ ...exact }), first);
  assert.notDeepEqual(await items.under({ ...exact, rule: "lower" }), first);
});
