// What a shard holds, and what is asked of it: docs/spec/pir.md, "A request".
import { type Bytes, concat, EMPTY, fromInteger } from "../base/bytes.js";
import { digest } from "../base/hash.js";
import { type Header, INDEXED } from "../data/header.js";
import type { Statement } from "../verifier/receipt.js";

export interface Shard {
  statement: Statement;
  header: Header;
  firstBucket: number;
  buckets: number;
  /** Of an indexed dataset's positions. */
  first: number;
  length: number;
}

/** A key and its hash, or an index. The other is empty or 0. */
export interface Question {
  encoded: Bytes;
  hash: Bytes;
  index: bigint;
}

/** Where a question's answer would lie in one shard. */
export interface Place {
  /** The bin or row in each table. */
  at: number[];
  /** The byte at which a record starts, or the number of a password's filter. */
  start: number;
}

/** A shard's layout, once it has been checked against the header. */
export interface Layout<Table> {
  shard: Shard;
  tables: Table[];
  /** The bytes of one lookup's reply. */
  replySize: number;
  spelling: Bytes;
  locate(question: Question): Promise<Place>;
}

export function shardOf(statement: Statement, header: Header): Shard {
  const { shard, shards } = statement;
  let bucketSize = 1;
  while (header.records > 65536 * bucketSize) bucketSize *= 2;
  const used = header.kind === INDEXED ? Math.ceil(header.records / bucketSize) : 65536;
  const firstBucket = Math.floor((shard * used) / shards);
  const endBucket = Math.floor(((shard + 1) * used) / shards);
  const [first, end] = [firstBucket, endBucket].map((bucket) => Math.min(bucket * bucketSize, header.records));
  return { statement, header, firstBucket, buckets: endBucket - firstBucket, first, length: end - first };
}

export async function keyQuestion(key: Bytes): Promise<Question> {
  return { encoded: key, hash: await digest("dataset/key", key), index: 0n };
}

/** A list's question also has its point. */
export function indexQuestion(index: bigint, point = EMPTY): Question {
  return { encoded: concat([fromInteger(index, 8), point]), hash: EMPTY, index };
}

/** The index's distance from the shard's first position, or the bucket's from its first, with wrapping. */
function distance(shard: Shard, { hash, index }: Question): bigint {
  if (shard.header.kind === INDEXED) return BigInt.asUintN(64, index - BigInt(shard.first));
  return BigInt((256 * hash[0] + hash[1] - shard.firstBucket) & 0xffff);
}

function extent(shard: Shard): number {
  return shard.header.kind === INDEXED ? shard.length : shard.buckets;
}

/** The number of a position or a bucket within the shard. A question for another shard gets one too. */
export function offsetIn(shard: Shard, question: Question): number {
  return Number(distance(shard, question) % BigInt(Math.max(1, extent(shard))));
}

export function holds(shard: Shard, question: Question): boolean {
  return distance(shard, question) < extent(shard);
}
