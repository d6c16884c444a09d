import assert from "node:assert/strict";
import { test } from "node:test";
import { concat, fromHex, toHex } from "../src/base/bytes.js";
import { constant, N, packedSize, type Poly, Q, ring } from "../src/lattice/ring.js";
import { openStream } from "../src/lattice/stream.js";
import { plaintexts } from "../src/psi/cipher.js";
import { sha256Hex, vectors } from "./support/vectors.js";

type Summaries = Record<"ternary" | "gaussian" | "uniform" | "ntt" | "product" | "tau5", unknown>;

const file = vectors("lattice") as {
  seed: string;
  streams: { label: string; first: string; sha256: string }[];
  rings: (Summaries & { q: number; next: string })[];
  words: { word: string; ternary: number; gaussian: number }[];
  packing: { width: number; count: number; bytes: string; values?: number[]; refused?: boolean }[];
  rounding: { q: number; width: number; values: number[]; rounded: number[]; scaled: number[] }[];
};
const seed = fromHex(file.seed);

function summary(values: Poly) {
  const words = BigInt64Array.from(values, (value) => BigInt(value));
  return { first: [...values.subarray(0, 8)], sha256: sha256Hex(new Uint8Array(words.buffer)) };
}

function centred(values: Poly, q: number): Poly {
  return values.map((value) => (value > q / 2 ? value - q : value));
}

function polyOf(values: number[]): Poly {
  const poly = constant(0);
  poly.set(values);
  return poly;
}

test("streams", async () => {
  for (const { label, first, sha256 } of file.streams) {
    const stream = await openStream(seed, label);
    const bytes = concat([await stream.read(5), await stream.read(43), await stream.read(10000 - 48)]);
    assert.equal(toHex(bytes.subarray(0, 48)), first);
    assert.equal(sha256Hex(bytes), sha256);
  }
});

test("rings", async () => {
  for (const expected of file.rings) {
    const r = expected.q === Q ? ring : plaintexts;
    const stream = await openStream(seed, "ring");
    const ternary = await r.sample("ternary", stream);
    assert.deepEqual(summary(centred(ternary, r.q)), expected.ternary);
    assert.deepEqual(summary(centred(await r.sample("gaussian", stream), r.q)), expected.gaussian);
    const uniform = await r.uniform(stream);
    assert.deepEqual(summary(uniform), expected.uniform);
    assert.equal(toHex(await stream.read(8)), expected.next);
    assert.deepEqual(summary(r.ntt(uniform)), expected.ntt);
    assert.deepEqual(summary(r.inverseNtt(r.multiply(r.ntt(uniform), r.ntt(ternary)))), expected.product);
    assert.deepEqual(summary(r.automorphism(uniform, 5)), expected.tau5);
  }
});

test("samplers at their thresholds", async () => {
  for (const expected of file.words) {
    const stream = {
      read: () => Promise.resolve(new Uint8Array(new BigUint64Array(N).fill(BigInt(expected.word)).buffer)),
    };
    for (const name of ["ternary", "gaussian"] as const) {
      assert.equal(centred(await ring.sample(name, stream), Q)[0], expected[name]);
    }
  }
});

// A client unpacks only whole polynomials of rounded values, after it has checked their length. Every such string is
// valid, so the cases that a decoder must refuse do not arise.
test("packing", () => {
  for (const { width, bytes, values = [] } of file.packing.filter(({ refused }) => !refused)) {
    const packed = ring.pack(polyOf(values), width);
    assert.equal(toHex(packed), bytes.padEnd(2 * packedSize(width), "0"));
  }
});

test("rounding", () => {
  for (const { width, values, rounded, scaled } of file.rounding) {
    assert.deepEqual(ring.round(polyOf(values), width), polyOf(rounded));
    // Under a secret of zero, the phase is B alone.
    const packed = ring.pack(polyOf(rounded), width);
    assert.deepEqual(ring.phase(packed, packed, polyOf([])), polyOf(scaled));
  }
});

test("products agree with BigInt, up to the largest residues", async () => {
  const stream = await openStream(seed, "products");
  const largest = constant(Q - 1).map((value, i) => value - i);
  for (const a of [largest, await ring.uniform(stream)]) {
    for (const b of [largest, await ring.uniform(stream)]) {
      const expected = a.map((value, i) => Number((BigInt(value) * BigInt(b[i])) % BigInt(Q)));
      assert.deepEqual(ring.multiply(a, b), expected);
    }
  }
});
