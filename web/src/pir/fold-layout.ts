// docs/spec/pir.md, "The scheme fold": "Layout".
import { bitLength, type Bytes, range, toInteger } from "../base/bytes.js";
import { sha256 } from "../base/hash.js";
import { Reader } from "../base/reader.js";
import { INDEXED, KEYED } from "../data/header.js";
import { type Check, checker } from "../verifier/check.js";
import { type Layout, offsetIn, type Question, type Shard } from "./shard.js";

const check: Check = checker("statement");

export const PLANE_REPLY_SIZE = 8448;

export interface FoldTable {
  bins: number;
  planes: number;
  rows: number;
  columns: number;
}

export function foldLayout(shard: Shard): Layout<FoldTable> {
  const { header, statement } = shard;
  const reader = new Reader(statement.layout);
  const bins = reader.uint(4);
  const planes = reader.uint(1);
  const attempt = reader.uint(1);
  const spelling = reader.take(reader.left);
  check("scheme", statement.scheme === "rlwe-fold/1" && (header.kind === KEYED || header.kind === INDEXED));
  check("layout", reader.whole && bins * planes <= 2 ** 24);

  const indexed = header.kind === INDEXED;
  check("layout", (indexed ? suitsIndexes : suitsKeys)(shard, bins, planes, attempt));
  const tables = range(indexed ? 1 : 2).map(() => shape(bins, planes));

  async function locate(question: Question) {
    if (!indexed) return { at: await binsOfKey(question.hash, statement.root, attempt, bins), start: 0 };
    const offset = offsetIn(shard, question);
    const perBin = recordsPerBin(planes, header.longest);
    return { at: [Math.floor(offset / perBin)], start: (offset % perBin) * header.longest };
  }
  return { shard, tables, replySize: tables.length * planes * PLANE_REPLY_SIZE, spelling, locate };
}

function room(planes: number): number {
  return 2304 * planes - 8;
}

function planesFor(size: number): number {
  return Math.ceil((size + 8) / 2304);
}

function recordsPerBin(planes: number, size: number): number {
  return Math.floor(room(planes) / size);
}

/** Rounds up to six significant bits. */
function up(bins: number): number {
  const step = 2 ** Math.max(0, bitLength(bins) - 6);
  return Math.ceil(Math.max(bins, 1) / step) * step;
}

function suitsIndexes({ header, length }: Shard, bins: number, planes: number, attempt: number): boolean {
  const perBin = (count: number) => recordsPerBin(count, header.longest);
  const least = planesFor(header.longest);
  const expected = 10 * least * perBin(least + 1) > 11 * (least + 1) * perBin(least) ? least + 1 : least;
  return planes === expected && bins === up(Math.ceil(length / perBin(planes))) && attempt === 0;
}

function suitsKeys({ header, statement }: Shard, bins: number, planes: number, attempt: number): boolean {
  const planesForEntry = (size: number) => (size <= 287 ? 1 : planesFor(size) + 1);
  const base = Number((BigInt(header.records) * 2496609n) >> 21n) + 1;
  const mostBins = up(base + (Math.floor(base / 8) + 1) * (attempt % 16));
  const bounded = planes >= 1 && planes <= planesForEntry(header.longest + 4101) && attempt < 32 && bins <= mostBins;
  const roomy =
    planes >= planesForEntry(header.longest + 3) &&
    2 * bins * room(planes) >= Number(header.bytes) + 3 * header.records;
  return bounded && bins === up(bins) && (statement.shards > 1 || roomy);
}

function shape(bins: number, planes: number): FoldTable {
  const mostRows = Math.min(bins, 256, Math.floor(Math.sqrt(bins * planes)) + 1);
  const leastColumns = Math.ceil(bins / mostRows);
  const columns = leastColumns > 4 ? 4 * Math.ceil(leastColumns / 4) : leastColumns;
  return { bins, planes, rows: Math.ceil(bins / columns), columns };
}

/** SplitMix64, for each of the two tables. */
async function binsOfKey(keyHash: Bytes, root: Bytes, attempt: number, bins: number): Promise<number[]> {
  const hash = attempt < 16 ? keyHash : await sha256("argos/pir/salt/1", root, keyHash.subarray(8, 24));
  return [8, 16].map((start) => {
    let x = BigInt.asUintN(64, toInteger(hash.subarray(start, start + 8)) + BigInt(attempt) * 0x9e3779b97f4a7c15n);
    x = BigInt.asUintN(64, (x ^ (x >> 30n)) * 0xbf58476d1ce4e5b9n);
    x = BigInt.asUintN(64, (x ^ (x >> 27n)) * 0x94d049bb133111ebn);
    return Number(((x ^ (x >> 31n)) * BigInt(bins)) >> 64n);
  });
}
