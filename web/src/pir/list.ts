// Lists of networks and domains: docs/spec/match.md.
import { type Bytes, compare, concat, EMPTY, fromInteger, toInteger, toText } from "../base/bytes.js";
import { Reader } from "../base/reader.js";
import { mapPlan, type Plan } from "../client/plan.js";
import { addressPoint, formatAddress } from "../data/address.js";
import { type Header, unsupported } from "../data/header.js";
import { hostPoint } from "../data/host.js";
import { readEach } from "../data/normalise.js";
import { decodeRows } from "../data/rows.js";
import type { KeyAnswers, Source } from "./queries.js";
import { planLookups, recordOf } from "./request.js";
import { indexQuestion } from "./shard.js";

export interface Directory {
  kind: "ip" | "domain";
  rows: number;
  fences: Bytes[];
}

interface Span {
  first: Bytes;
  end: Bytes;
}

export async function planList(source: Source, keys: readonly string[], skip: boolean): Promise<Plan<KeyAnswers>> {
  const { header, layouts, secrets } = source;
  const directory = decodeDirectory(header);
  const { forms, skipped } = await readEach(keys, skip, (key) => pointOf(directory.kind, key));
  const points = forms.map((point) => point ?? pointOf(directory.kind, "0.0.0.0"));
  const questions = points.map((point) => indexQuestion(BigInt(pageOf(directory, point)), point));

  return mapPlan(await planLookups(layouts, questions, secrets), (replies) => {
    const answers = replies.map((fetched, i) => {
      const answer = fetched && searchPage(recordOf(fetched, header), points[i], directory.kind, header);
      return forms[i] && answer;
    });
    return { answers, skipped };
  });
}

export function decodeDirectory({ details, records }: Pick<Header, "details" | "records">): Directory {
  const reader = new Reader(details);
  const version = reader.uint(1);
  const kind = reader.uint(1);
  const rows = reader.uint(8);
  const fences: Bytes[] = [];
  while (reader.whole && reader.left > 0) {
    const base = fences.at(-1) ?? EMPTY;
    const shared = details[reader.offset];
    const fence = readStep(reader, base);
    const rises = fence.length > shared && (shared === base.length || fence[shared] > base[shared]);
    if (!rises) reader.whole = false;
    fences.push(fence);
  }
  const known = version === 1 && (kind === 1 || kind === 2);
  if (!reader.whole || !known || fences.length !== records - 1) throw unsupported("list");
  return { kind: kind === 1 ? "ip" : "domain", rows, fences };
}

/** An ill-formed step clears the reader's `whole`. */
function readStep(reader: Reader, base: Bytes): Bytes {
  const shared = reader.uint(1);
  const point = concat([base.subarray(0, shared), reader.prefixed(1)]);
  if (shared > base.length || point.length > 255) reader.whole = false;
  return point;
}

export function pointOf(kind: Directory["kind"], key: string): Bytes {
  return kind === "ip" ? addressPoint(key) : hostPoint(key);
}

/** Counts the fences at or below the point. The server can time this, so nothing branches on the point. */
export function pageOf({ fences }: Directory, point: Bytes): number {
  const digits = padded(point, 255);
  let page = 0;
  for (const fence of fences) {
    let borrow = 0;
    for (let i = fence.length - 1; i >= 0; i--) borrow = (digits[i] - fence[i] - borrow) >>> 31;
    page += 1 - borrow;
  }
  return page;
}

function padded(bytes: Bytes, size: number): Bytes {
  const result = new Uint8Array(size);
  result.set(bytes.subarray(0, size));
  return result;
}

/** Every string of bytes is a page. A failure here would show the server which one was fetched. */
export function searchPage(
  page: Bytes,
  point: Bytes,
  kind: Directory["kind"],
  header: Pick<Header, "columns" | "repeats">,
): { rows: string[][]; match: string } | undefined {
  const reader = new Reader(page);
  let winner: (Span & { value: Bytes }) | undefined;
  let first = EMPTY;
  while (reader.left > 0) {
    first = readStep(reader, first);
    const entry = { first, end: readStep(reader, first), value: reader.cell() };
    if (!reader.whole) break;
    const covers = compare(first, point) <= 0 && compare(point, entry.end) < 0;
    if (covers && (!winner || beats(entry, winner))) winner = entry;
  }
  if (!winner) return undefined;
  const rows = decodeRows(winner.value, header);
  return rows && { rows, match: kind === "ip" ? formatNetwork(winner) : formatDomain(winner) };
}

function beats(a: Span, b: Span): boolean {
  const size = ({ first, end }: Span) => toInteger(padded(end, 255)) - toInteger(padded(first, 255));
  const excess = size(a) - size(b);
  return excess === 0n ? compare(a.first, b.first) > 0 : excess < 0n;
}

function formatDomain({ first }: Span): string {
  return toText(first).replace(/\.$/, "").split(".").reverse().join(".");
}

function formatNetwork({ first, end }: Span): string {
  const lowest = addressAt(first);
  const size = 1 + lowest.length;
  const highest = addressAt(fromInteger(toInteger(padded(end, size)) - 1n, size));
  const [from, to] = [lowest, highest].map(formatAddress);
  if (from === to) return from;

  const count = toInteger(highest) - toInteger(lowest) + 1n;
  const isPowerOfTwo = lowest.length === highest.length && count > 0n && (count & (count - 1n)) === 0n;
  const isPrefix = isPowerOfTwo && toInteger(lowest) % count === 0n;
  return isPrefix ? `${from}/${8 * lowest.length + 1 - count.toString(2).length}` : `${from}-${to}`;
}

function addressAt(point: Bytes): Bytes {
  return padded(point.subarray(1), point[0] === 4 ? 4 : 16);
}
