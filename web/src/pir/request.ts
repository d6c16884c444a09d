// A request's lookups, under either scheme: docs/spec/pir.md, "A request".
import { type Bytes, concat, equal, range, sum } from "../base/bytes.js";
import { sha256 } from "../base/hash.js";
import { Reader } from "../base/reader.js";
import type { Conversation, Plan, Step } from "../client/plan.js";
import { applySpelling, type Header, type Names } from "../data/header.js";
import { encodeCell } from "../data/rows.js";
import { InputError } from "../errors.js";
import { failure } from "../verifier/check.js";
import type { Statement } from "../verifier/receipt.js";
import type { FoldTable } from "./fold-layout.js";
import type { ScanTable } from "./scan-layout.js";
import { holds, type Layout, type Place, type Question, shardOf } from "./shard.js";

export const MOST_SHARDS = 1024;
export const MOST_LOOKUPS = 16384;

/** One scheme's encryption, for one shard and attempt. */
export interface Cipher {
  /** Gives the input of a call, whose lookups are for these places. */
  encrypt(call: number, places: Place[]): Promise<Bytes>;
  /** Gives the content of the bin or row in each table. */
  decrypt(reply: Bytes, lookup: number, place: Place): Promise<Bytes[]>;
}

/** The checked layouts of all shards. */
export type Layouts = Names &
  ({ scheme: "fold"; shards: Layout<FoldTable>[] } | { scheme: "scan"; shards: Layout<ScanTable>[] });

/** What the shard that holds a question gave for it. */
export interface Fetched {
  shard: number;
  contents: Bytes[];
  start: number;
}

export interface Secrets {
  /** Drawn for each attempt. */
  nonce: Bytes;
  keySeed: Bytes;
}

export async function checkLayouts(statements: Statement[], header: Header): Promise<Layouts> {
  if (statements.some(({ shards }) => shards > MOST_SHARDS)) throw failure("statement", "number of shards");
  const shards = statements.map((statement) => shardOf(statement, header));
  const layouts = header.scan
    ? { scheme: "scan" as const, shards: shards.map((await import("./scan.js")).scanLayout) }
    : { scheme: "fold" as const, shards: shards.map((await import("./fold.js")).foldLayout) };
  const [names] = layouts.shards.map(({ spelling }) => applySpelling(header, spelling));
  return { ...names, ...layouts };
}

export function paddedLookups(questions: number): number {
  return [1, 2, 4].find((count) => questions <= count) ?? 8 * Math.ceil(questions / 8);
}

function requestSeed({ keySeed, nonce }: Secrets, questions: Question[]): Promise<Bytes> {
  return sha256("argos/pir/request/1", keySeed, nonce, concat(questions.map(({ encoded }) => encodeCell(encoded))));
}

/** The plan gives nothing for an index past the end. */
export async function planLookups(
  layouts: Layouts,
  questions: Question[],
  secrets: Secrets,
): Promise<Plan<(Fetched | undefined)[]>> {
  const lookups = paddedLookups(questions.length);
  const replySize = sum(layouts.shards.map((layout) => layout.replySize));
  const most = Math.min(MOST_LOOKUPS, 8 * Math.max(1, Math.floor(2 ** 27 / replySize)));
  if (lookups > most) throw new InputError(`this dataset takes at most ${most} keys at a time`);

  const { ciphers, keys } = await ciphersOf(layouts, secrets, await requestSeed(secrets, questions));
  const placeOf = (shard: number, lookup: number) => layouts.shards[shard].locate(questions[lookup % questions.length]);
  const perCall = Math.min(lookups, 8);

  const conversations = layouts.shards.map((layout, shard): Conversation => ({
    calls: lookups / perCall,
    async input(call) {
      const places = await Promise.all(range(perCall).map((i) => placeOf(shard, 8 * call + i)));
      return ciphers[shard].encrypt(call, places);
    },
    receive(_, output) {
      if (output.length !== perCall * layout.replySize) throw failure("malformed", "length of a reply");
    },
  }));

  async function decrypt(outputs: Bytes[][], step: Step) {
    const answers: (Fetched | undefined)[] = [];
    for (const [lookup, question] of questions.entries()) {
      let answer: Fetched | undefined;
      // Every shard's reply is decrypted, so that the time does not show which one held the answer.
      for (const [shard, layout] of layouts.shards.entries()) {
        const start = (lookup % 8) * layout.replySize;
        const reply = outputs[shard][lookup >> 3].subarray(start, start + layout.replySize);
        const place = await placeOf(shard, lookup);
        const contents = await ciphers[shard].decrypt(reply, lookup, place);
        if (holds(layout.shard, question)) answer = { shard, contents, start: place.start };
      }
      answers.push(answer);
      step("decrypting", answers.length, questions.length);
    }
    return answers;
  }
  return { conversations, keys, count: lookups, decrypt };
}

async function ciphersOf(layouts: Layouts, secrets: Secrets, seed: Bytes) {
  if (layouts.scheme === "scan") {
    const { scanCipher } = await import("./scan.js");
    return { ciphers: layouts.shards.map((layout) => scanCipher(layout, seed)) };
  }
  const { foldCipher, foldKeys } = await import("./fold.js");
  const keys = await foldKeys(secrets.keySeed);
  return { ciphers: layouts.shards.map((layout) => foldCipher(layout, keys, seed)), keys };
}

/** Finds a key's value. It reads every entry, whether or not there is one. */
export function findValue({ contents }: Fetched, key: Bytes): Bytes | undefined {
  let found: Bytes | undefined;
  for (const content of contents) {
    const reader = new Reader(content);
    for (;;) {
      const candidate = reader.cell();
      const value = reader.cell();
      if (!reader.whole || candidate.length === 0) break;
      if (equal(candidate, key)) found = value;
    }
  }
  return found;
}

export function recordOf({ contents, start }: Fetched, header: Header): Bytes {
  return contents[0].slice(start, start + header.longest);
}
