// The binary receipt and its digests: docs/spec/protocol.md, "Encoding" and "Digests".
import { type Bytes, concat, equal, fromInteger, toText } from "../base/bytes.js";
import { digest, sha256 } from "../base/hash.js";
import { Reader } from "../base/reader.js";
import { type Check, checker } from "./check.js";

const check: Check = checker("malformed");

export interface Statement {
  encoded: Bytes;
  application: string;
  scheme: string;
  layout: Bytes;
  header: Bytes;
  root: Bytes;
  shard: number;
  shards: number;
}

/** The SHA-256 of a call's two messages. */
export interface Call {
  input: Bytes;
  output: Bytes;
}

export interface Launch {
  encoded: Bytes;
  program: Bytes;
  args: Bytes[];
}

export interface Head {
  encoded: Bytes;
  size: bigint;
  root: Bytes;
}

export interface Quote {
  key: Bytes;
  attest: Bytes;
  signature: Bytes;
  bank: number;
  pcrs: Map<number, Bytes>;
}

export interface Receipt {
  statement: Statement;
  nonce: Bytes;
  calls: Call[];
  launch: Launch;
  index: bigint;
  proof: Bytes[];
  head: Head;
  quote: Quote;
}

/** Joins the client's own record of an exchange to the server's evidence. */
export function encodeReceipt(statement: Statement, nonce: Bytes, calls: Call[], evidence: Bytes): Bytes {
  const hashes = calls.flatMap((call) => [call.input, call.output]);
  return concat(["ARGR", [1], statement.encoded, nonce, fromInteger(calls.length, 4), ...hashes, evidence]);
}

export function decodeReceipt(bytes: Bytes): Receipt {
  const reader = new Reader(bytes);
  const magic = toText(reader.take(4));
  check("receipt-magic", magic === "ARGR");
  const version = reader.uint(1);
  check("receipt-version", version === 1);

  const receipt = {
    statement: readStatement(reader),
    nonce: reader.take(32),
    calls: reader.list(4, () => ({ input: reader.take(32), output: reader.take(32) })),
    launch: readLaunch(reader),
    index: reader.u64(),
    proof: reader.list(4, () => reader.take(32)),
    head: readHead(reader),
    quote: readQuote(reader),
  };
  check("receipt-whole", reader.whole);
  check("receipt-end", reader.left === 0);
  check("limit-calls", receipt.calls.length <= 16384);
  check("limit-proof", receipt.proof.length <= 64);
  return receipt;
}

export function decodeStatement(bytes: Bytes): Statement {
  const reader = new Reader(bytes);
  const statement = readStatement(reader);
  check("statement-length", reader.exact);
  return statement;
}

function readStatement(reader: Reader): Statement {
  const start = reader.offset;
  const application = toText(reader.prefixed(4));
  const scheme = toText(reader.prefixed(4));
  const layout = reader.prefixed(4);
  const header = reader.prefixed(4);
  const root = reader.take(32);
  const shard = reader.uint(4);
  const shards = reader.uint(4);

  const name = /^[!-~]{1,64}$/;
  check("limit-names", name.test(application) && name.test(scheme));
  check("limit-blobs", Math.max(layout.length, header.length) <= 2 ** 20);
  check("limit-shards", shard < shards && shards <= 65536);
  check("limit-no-dataset", header.length > 0 || (shards === 1 && !root.some(Boolean)));
  return { encoded: reader.since(start), application, scheme, layout, header, root, shard, shards };
}

function readLaunch(reader: Reader): Launch {
  const start = reader.offset;
  const program = reader.take(32);
  const args = reader.list(4, () => reader.prefixed(4));
  check("limit-args", args.length <= 32 && args.every((arg) => arg.length <= 1024 && !arg.includes(0)));
  return { encoded: reader.since(start), program, args };
}

function readHead(reader: Reader): Head {
  const start = reader.offset;
  reader.take(16 + 8 + 32); // start, sequence and previous concern only an audit of the log
  const size = reader.u64();
  const root = reader.take(32);
  return { encoded: reader.since(start), size, root };
}

function readQuote(reader: Reader): Quote {
  const key = reader.take(32);
  const attest = reader.prefixed(4);
  const signature = reader.prefixed(4);
  const bank = reader.uint(2);
  const pcrs = reader.list(4, () => [reader.uint(1), reader.prefixed(4)] as const);

  const bounded = pcrs.every(([index, value]) => index < 24 && value.length <= 64);
  const rising = pcrs.every(([index], i) => i === 0 || index > pcrs[i - 1][0]);
  check("limit-quote", Math.max(attest.length, signature.length) <= 1024);
  check("limit-pcrs", bounded);
  check("pcr-order", rising);
  return { key, attest, signature, bank, pcrs: new Map(pcrs) };
}

export async function exchangeDigest({ launch, statement, nonce, calls }: Receipt): Promise<Bytes> {
  const launched = await digest("launch", launch.encoded);
  const stated = await digest("statement", statement.encoded);
  let chain = await digest("begin", launched, stated, nonce);
  for (const { input, output } of calls) {
    chain = await digest("message", chain, [0], input);
    chain = await digest("message", chain, [1], output);
  }
  return chain;
}

/** The digest of the evaluation keys that these messages upload. */
export async function keysDigest(messages: Bytes[]): Promise<Bytes> {
  const inputs = await Promise.all(messages.map((message) => sha256(message)));
  return digest("keys", fromInteger(inputs.length, 4), ...inputs);
}

/** RFC 9162, section 2.1.3.2. */
export async function isIncluded(receipt: Receipt): Promise<boolean> {
  let index = receipt.index;
  let last = receipt.head.size - 1n;
  if (index > last) return false;

  let node = await sha256([0], await exchangeDigest(receipt));
  for (const sibling of receipt.proof) {
    if (last === 0n) return false;
    if (index % 2n === 1n || index === last) {
      node = await sha256([1], sibling, node);
      while (index % 2n === 0n && index !== 0n) {
        index >>= 1n;
        last >>= 1n;
      }
    } else {
      node = await sha256([1], node, sibling);
    }
    index >>= 1n;
    last >>= 1n;
  }
  return last === 0n && equal(node, receipt.head.root);
}
