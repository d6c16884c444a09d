// Lists of breached passwords: docs/spec/passwords.md.
import { type Bytes, toInteger } from "../base/bytes.js";
import { hash } from "../base/hash.js";
import { Reader } from "../base/reader.js";
import { mapPlan, type Plan } from "../client/plan.js";
import { unsupported } from "../data/header.js";
import type { Note } from "../types.js";
import { failure } from "../verifier/check.js";
import { ntlm } from "./md4.js";
import type { Source } from "./queries.js";
import { planLookups } from "./request.js";
import { keyQuestion } from "./shard.js";

export interface PasswordList {
  /** 1 for SHA-1, or 2 for NTLM. */
  algorithm: number;
  gaps: boolean;
  leastCount: bigint;
}

const LOW_BITS = 41;

export async function planPasswords(
  { header, layouts, secrets }: Source,
  passwords: string[],
): Promise<Plan<boolean[]>> {
  const { filtersPerRow } = await import("./scan.js");
  const { algorithm } = decodePasswordList(header.details);
  if (layouts.scheme !== "scan") throw failure("statement", "scheme");
  const keys = await Promise.all(passwords.map((password) => passwordKey(password, algorithm)));
  const questions = await Promise.all(keys.map(keyQuestion));

  return mapPlan(await planLookups(layouts, questions, secrets), (replies) =>
    replies.map((fetched, i) => {
      if (!fetched) return false;
      const { shard, tables } = layouts.shards[fetched.shard];
      return searchFilters(fetched.contents[0], filtersPerRow(shard, tables[0]), fetched.start, questions[i].hash);
    }),
  );
}

export function decodePasswordList(details: Bytes): PasswordList {
  const reader = new Reader(details);
  const version = reader.uint(1);
  const algorithm = reader.uint(1);
  const flags = reader.uint(1);
  const leastCount = reader.u64();
  const known = version === 1 && (algorithm === 1 || algorithm === 2) && flags <= 1;
  if (!reader.exact || !known || leastCount === 0n) throw unsupported("list of passwords");
  return { algorithm, gaps: flags === 1, leastCount };
}

export function notesOn({ gaps, leastCount }: PasswordList): Note[] {
  const notes: Note[] = [];
  if (gaps) {
    notes.push({ code: "gaps", message: "The list was built from a source with gaps, so it may lack some passwords." });
  }
  if (leastCount > 1n) {
    const message = `The list has only the passwords that were seen at least ${leastCount.toString()} times.`;
    notes.push({ code: "rare-passwords", message });
  }
  return notes;
}

export async function passwordKey(password: string, algorithm: number): Promise<Bytes> {
  return algorithm === 1 ? hash("SHA-1", password) : ntlm(password);
}

/** Whether filter number `own` of the row has the key of that hash. It reads all `count` filters alike. */
export function searchFilters(row: Bytes, count: number, own: number, keyHash: Bytes): boolean {
  const tail = toInteger(keyHash.subarray(2, 10));
  const reader = new Reader(row);
  let found = 0;
  for (let filter = 0; filter < count; filter++) {
    const n = reader.varint();
    const high = reader.take(Math.ceil((2 * n) / 8));
    const low = reader.take(Math.ceil((LOW_BITS * n) / 8));
    if (!reader.whole) break;
    found |= searchFilter(n, high, low, tail) & Number(filter === own);
  }
  return found === 1;
}

function searchFilter(n: number, high: Bytes, low: Bytes, tail: bigint): number {
  const fingerprint = (tail * BigInt(n)) >> BigInt(64 - LOW_BITS);
  const wantedHigh = Number(fingerprint >> BigInt(LOW_BITS));
  const wantedLow = Number(BigInt.asUintN(LOW_BITS, fingerprint));
  let found = 0;
  for (let place = 0, i = 0; place < 8 * high.length && i < n; place++) {
    if (!bit(high, place)) continue;
    let value = 0;
    for (let j = LOW_BITS - 1; j >= 0; j--) value = 2 * value + bit(low, LOW_BITS * i + j);
    found |= Number(place - i === wantedHigh) & Number(value === wantedLow);
    i++;
  }
  return found;
}

function bit(bytes: Bytes, place: number): number {
  return (bytes[place >> 3] >> (place & 7)) & 1;
}
