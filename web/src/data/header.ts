// A dataset's header: docs/spec/formats.md.
import { type Bytes, EMPTY, isUtf8, toText } from "../base/bytes.js";
import { Reader } from "../base/reader.js";
import { ArgosError } from "../errors.js";
import { failure } from "../verifier/check.js";
import { lowerCase } from "./text.js";

export const KEYED = 1;
export const INDEXED = 2;
export const SET = 3;
export const HASHES = 7;

export interface Names {
  key: string;
  columns: string[];
}

export interface Header extends Names {
  kind: number;
  records: number;
  bytes: bigint;
  longest: number;
  repeats: boolean;
  scan: boolean;
  rule: string;
  region: string;
  details: Bytes;
}

/** The policy has vouched for a header, so one that cannot be read is no fault of the server's. */
export function unsupported(what: string): ArgosError {
  return new ArgosError("unsupported", `this client cannot read the dataset's ${what}`);
}

/** Reads the header of a dataset for PIR or PSI. */
export function decodeHeader(encoded: Bytes): Header {
  const reader = new Reader(encoded);
  const version = reader.uint(1);
  const kind = reader.uint(1);
  const records = reader.uint(8);
  const bytes = reader.u64();
  const longest = reader.uint(4);
  const flags = reader.uint(1);
  const rule = readText(reader);
  const region = readText(reader);
  const key = readText(reader);
  const columns = reader.list(2, () => readText(reader));
  const details = version === 3 ? reader.prefixed(4) : EMPTY;

  const repeats = (flags & 1) !== 0;
  const scan = (flags & 2) !== 0;
  const header = { kind, records, bytes, longest, repeats, scan, rule, region, key, columns, details };
  const lowestVersion = kind > 4 || details.length > 0 ? 3 : scan ? 2 : 1;
  const canonical = reader.exact && version === lowestVersion && flags < 4;
  if (!canonical || !isBounded(header) || !suitsKind(header) || !hasValidNames(header)) throw unsupported("header");
  return header;
}

function readText(reader: Reader): string {
  const bytes = reader.prefixed(1);
  if (bytes.length > 200 || !isUtf8(bytes)) reader.whole = false;
  return toText(bytes);
}

function isBounded({ records, bytes, longest, columns }: Header): boolean {
  return (
    records <= 2 ** 40 && longest <= 68 * 1024 && bytes <= BigInt(records) * BigInt(longest) && columns.length <= 4096
  );
}

function suitsKind({ kind, records, bytes, longest, repeats, scan, rule, region, key, columns, details }: Header) {
  const bare = columns.length === 0;
  const detailed = details.length > 0;
  if ((bare && repeats) || (detailed && !scan)) return false;
  if (kind === INDEXED) {
    const even = longest > 0 && bytes === BigInt(records) * BigInt(longest);
    return even && !rule && !region && (detailed || (bare && !key));
  }
  if (bare && longest > 0) return false;
  if (kind === SET) return !scan && !key && bytes === 0n;
  if (kind === HASHES) return scan && bare && !key && !rule && !region;
  return kind === KEYED;
}

function hasValidNames({ key, columns }: Header): boolean {
  const names = [key, ...columns];
  return !columns.includes("") && new Set(names).size === names.length && names.every((n) => n === lowerCase(n));
}

/** Gives the names as the publisher wrote them. The spelling is the server's word, and may change only their case. */
export function applySpelling(header: Header, spelling: Bytes): Names {
  const committed = [header.key, ...header.columns];
  const reader = new Reader(spelling);
  const names = spelling.length > 0 ? committed.map(() => readText(reader)) : committed;
  const same = names.every((name, i) => lowerCase(name) === committed[i]);
  const needed = names.some((name, i) => name !== committed[i]);
  if (spelling.length > 0 && !(reader.exact && same && needed)) throw failure("statement", "spelling");
  return { key: names[0], columns: names.slice(1) };
}
