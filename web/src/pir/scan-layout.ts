// docs/spec/pir.md, "The scheme scan", from "Shapes" on, and passwords.md, "Layout".
import { range, sum, toInteger } from "../base/bytes.js";
import { sha256 } from "../base/hash.js";
import { Reader } from "../base/reader.js";
import { HASHES, INDEXED, KEYED } from "../data/header.js";
import { N } from "../lattice/ring.js";
import { type Check, checker } from "../verifier/check.js";
import { type Layout, offsetIn, type Place, type Question, type Shard } from "./shard.js";

const check: Check = checker("statement");

const BLOCK_SIZE = 4096;
const BLOCK_REPLY_SIZE = 16 + 11264;

export interface ScanTable {
  bands: number;
  blocks: number;
}

type Locate = (question: Question) => Place | Promise<Place>;

export function scanLayout(shard: Shard): Layout<ScanTable> {
  const { header, statement } = shard;
  const reader = new Reader(statement.layout);
  const tables = range(header.kind === KEYED ? 2 : 1).map(() => ({ bands: reader.uint(2), blocks: reader.uint(2) }));
  const spelling = reader.take(reader.left);
  check("scheme", statement.scheme === "rlwe-scan/1");
  check("layout", reader.whole && tables.every(({ bands, blocks }) => bands >= 1 && blocks >= 1 && blocks <= 256));

  const locate = (header.kind === INDEXED ? byIndex : header.kind === HASHES ? byHash : byKey)(shard, tables);
  const replySize = BLOCK_REPLY_SIZE * sum(tables.map(({ blocks }) => blocks));
  return { shard, tables, replySize, spelling, locate: async (question) => locate(question) };
}

function isAllowed({ bands, blocks }: ScanTable): boolean {
  return bands <= Math.min(128, Math.max(20, blocks));
}

function cost({ bands, blocks }: ScanTable): number {
  return 3 * blocks * (bands + 3) + bands + blocks;
}

function capacity({ bands, blocks }: ScanTable): number {
  return BLOCK_SIZE * blocks * N * bands;
}

function byIndex(shard: Shard, [table]: ScanTable[]): Locate {
  const size = shard.header.longest;
  const run = Math.max(1, Math.floor(64 / size));
  const shapes = range(256).map((i) => {
    const blocks = i + 1;
    const perBand = N * run * Math.floor((BLOCK_SIZE * blocks) / (run * size));
    return { bands: Math.ceil(Math.max(1, shard.length) / perBand), blocks };
  });
  // The sort is stable, so of two that cost the same the one with fewer blocks is first.
  const cheapest = shapes
    .filter(isAllowed)
    .sort((a, b) => cost(a) - cost(b))
    .at(0);
  check("layout", cheapest?.bands === table.bands && cheapest.blocks === table.blocks);

  const rows = N * table.bands;
  return (question) => {
    const offset = offsetIn(shard, question);
    const number = Math.floor(offset / run);
    return { at: [number % rows], start: (Math.floor(number / rows) * run + (offset % run)) * size };
  };
}

function byKey(shard: Shard, tables: ScanTable[]): Locate {
  const { header, statement } = shard;
  const roomy = capacity(tables[0]) >= Number(header.bytes) + 3 * header.records;
  check("layout", tables.every(isAllowed) && (statement.shards > 1 || roomy));

  const [mainRows, sideRows] = tables.map(({ bands }) => BigInt(N * bands));
  return async (question) => {
    const position = (BigInt(offsetIn(shard, question)) << 32n) + toInteger(question.hash.subarray(2, 6));
    const main = (position * mainRows) / (BigInt(shard.buckets) << 32n);
    const salted = await sha256("argos/pir/side/1", statement.root, question.hash.subarray(0, 12));
    const side = (toInteger(salted.subarray(0, 8)) * sideRows) >> 64n;
    return { at: [Number(main), Number(side)], start: 0 };
  };
}

export function filtersPerRow({ buckets }: Shard, { bands }: ScanTable): number {
  return Math.ceil(buckets / (N * bands));
}

function byHash(shard: Shard, [table]: ScanTable[]): Locate {
  const roomy = 8 * capacity(table) >= 43 * shard.header.records;
  check("layout", table.bands <= Math.ceil(shard.buckets / N) && (shard.statement.shards > 1 || roomy));

  const perRow = filtersPerRow(shard, table);
  return (question) => {
    const bucket = offsetIn(shard, question);
    return { at: [Math.floor(bucket / perRow)], start: bucket % perRow };
  };
}
