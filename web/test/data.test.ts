import assert from "node:assert/strict";
import { test } from "node:test";
import { fromHex, range, toHex, toText } from "../src/base/bytes.js";
import { applySpelling, decodeHeader } from "../src/data/header.js";
import { lower } from "../src/data/lower.js";
import { loadRule } from "../src/data/normalise.js";
import { lowerCase, trim } from "../src/data/text.js";
import { ArgosError, InputError } from "../src/errors.js";
import { decodeDirectory, pageOf, pointOf, searchPage } from "../src/pir/list.js";
import { sha256Hex, vectors } from "./support/vectors.js";

interface KeyCase {
  key: string;
  normal?: string;
  point?: string;
  may_refuse?: boolean;
  may_accept?: boolean;
}

/** Lists the cases for which `read` gives a form, or a refusal, that the vectors do not allow. */
async function misread(cases: KeyCase[], read: (key: string) => string | Promise<string>) {
  const wrong = [];
  for (const example of cases) {
    let got: string | undefined;
    try {
      got = await read(example.key);
    } catch (error) {
      assert(error instanceof InputError, String(error));
    }
    const excused = got === undefined ? example.may_refuse : example.may_accept;
    if (got !== (example.normal ?? example.point) && !excused) wrong.push({ ...example, got });
  }
  return wrong;
}

test("headers.json", () => {
  const { headers } = vectors("headers") as {
    headers: { name: string; header: string; spelling: string; fields?: unknown }[];
  };
  for (const { name, header, spelling, fields } of headers) {
    const read = () => {
      const decoded = decodeHeader(fromHex(header));
      const names = applySpelling(decoded, fromHex(spelling));
      return { ...decoded, ...names, bytes: decoded.bytes.toString(), details: toHex(decoded.details) };
    };
    if (fields) assert.deepEqual(read(), fields, name);
    else assert.throws(read, ArgosError, name);
  }
});

const normalisation = vectors("normalisation") as {
  rules: { rule: string; region: string; refused?: boolean; cases?: KeyCase[] }[];
  white_space: number[];
  lower_case: string;
};

for (const { rule, region, refused, cases = [] } of normalisation.rules) {
  test(`the rule "${rule}" in the region "${region}"`, async () => {
    if (refused) {
      await assert.rejects(loadRule({ rule, region }), { code: "unsupported" });
      return;
    }
    const normalise = await loadRule({ rule, region });
    assert.deepEqual(await misread(cases, async (key) => toText(await normalise(key))), []);
  });
}

test("white space and lower case are those of Unicode 15.0", () => {
  const points = range(0x110000).filter((point) => point < 0xd800 || point > 0xdfff);
  const spaces = points.filter((point) => trim(String.fromCodePoint(point)) === "");
  assert.deepEqual(spaces, normalisation.white_space);
  const everything = points.map((point) => String.fromCodePoint(point)).join("");
  assert.equal(sha256Hex(lowerCase(everything)), normalisation.lower_case);
});

test("a character newer than Unicode 15.0 is not composed or reordered", () => {
  for (const key of ["\u{105d2}\u0307", "x\u0897\u0323"]) assert.equal(lower(key), key);
});

const lists = vectors("match") as {
  addresses: KeyCase[];
  hosts: KeyCase[];
  directories: {
    name: string;
    details: string;
    records: number;
    refused?: boolean;
    keys?: { key: string; page: number }[];
  }[];
  pages: {
    name: string;
    page: string;
    kind: number;
    columns: number;
    repeats: boolean;
    keys: { key: string; answer: unknown }[];
  }[];
};

test("the points of addresses and hosts", async () => {
  assert.deepEqual(await misread(lists.addresses, (key) => toHex(pointOf("ip", key))), []);
  assert.deepEqual(await misread(lists.hosts, (key) => toHex(pointOf("domain", key))), []);
});

test("directories", () => {
  for (const { name, details, records, refused, keys = [] } of lists.directories) {
    const read = () => decodeDirectory({ details: fromHex(details), records });
    if (refused) assert.throws(read, ArgosError, name);
    for (const { key, page } of keys) assert.equal(pageOf(read(), pointOf(read().kind, key)), page, `${name}: ${key}`);
  }
});

test("pages", () => {
  for (const { name, keys, ...list } of lists.pages) {
    const kind = list.kind === 1 ? "ip" : "domain";
    const page = fromHex(list.page);
    const header = { columns: range(list.columns).map(String), repeats: list.repeats };
    for (const { key, answer } of keys) {
      const found = searchPage(page, pointOf(kind, key), kind, header);
      assert.deepEqual({ found: found !== undefined, ...found }, answer, `${name}: ${key}`);
    }
  }
});
