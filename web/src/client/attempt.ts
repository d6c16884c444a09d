// The exchanges of one attempt at a job: docs/spec/client.md, "The exchanges".
import { type Bytes, equal, random, sum, toHex } from "../base/bytes.js";
import { digest, sha256 } from "../base/hash.js";
import { Reader } from "../base/reader.js";
import { VerificationError } from "../errors.js";
import { type Check, checker } from "../verifier/check.js";
import { type Call, encodeReceipt, type Statement } from "../verifier/receipt.js";
import { type Verified, verifyReceipt } from "../verifier/verify.js";
import type { Offer } from "./offer.js";
import type { Conversation, EvaluationKeys, Step } from "./plan.js";
import type { Task } from "./retry.js";
import { NAME, type Transport } from "./transport.js";

const check: Check = checker("malformed");

const MOST_EVIDENCE = 2 ** 16;
const MOST_OUTPUT = 2 ** 26;

/** An exchange that has passed. */
export interface Exchange {
  outputs: Bytes[];
  receipt: Bytes;
  verified: Verified;
  time: number;
}

type Parameters = Record<string, string>;

export class Attempt {
  /** A failed check aborts this, so that nothing more is sent to any shard. */
  readonly #failed = new AbortController();
  readonly #signal: AbortSignal;
  /** The ID of each shard's open exchange. */
  readonly #open = new Map<Statement, string>();
  readonly #step: Step;

  constructor(
    private readonly transport: Transport,
    private readonly offer: Offer,
    task: Task,
  ) {
    this.#signal = AbortSignal.any([task.signal, this.#failed.signal]);
    this.#step = (...progress) => {
      this.#signal.throwIfAborted();
      task.step(...progress);
    };
  }

  /** Sends evaluation keys to the first shard, or to all. */
  async upload(keys: EvaluationKeys, everywhere: boolean): Promise<void> {
    const conversation: Conversation = {
      calls: 1,
      input: () => Promise.resolve(keys.upload),
      receive(_, output) {
        check("digest of the keys", equal(output, keys.digest));
      },
    };
    const shards = this.offer.statements.slice(0, everywhere ? undefined : 1);
    await this.#converse(
      shards.map(() => conversation),
      { keys: toHex(keys.digest), upload: "true" },
    );
  }

  query(conversations: Conversation[], keys: EvaluationKeys | undefined): Promise<Exchange[]> {
    return this.#converse(conversations, keys ? { keys: toHex(keys.digest) } : {});
  }

  /** Runs conversation i with shard i. It waits for them all, because a failed check outranks a refusal. */
  async #converse(conversations: Conversation[], hints: Parameters): Promise<Exchange[]> {
    const total = sum(conversations.map(({ calls }) => calls));
    let done = 0;
    const report = (answered: number) => {
      done += answered;
      this.#step("querying", done, total);
    };
    const exchanges = conversations.map((conversation, shard) =>
      this.#exchange(this.offer.statements[shard], conversation, hints, report).catch((error: unknown) => {
        if (error instanceof VerificationError) this.#failed.abort(error);
        throw error;
      }),
    );
    await Promise.allSettled(exchanges);
    this.#failed.signal.throwIfAborted();

    for (const id of this.#open.values()) {
      this.transport
        .send({ method: "DELETE", path: `/v1/exchanges/${id}`, seconds: 5, limit: 0 })
        .catch(() => undefined);
    }
    this.#open.clear();
    return Promise.all(exchanges);
  }

  async #exchange(
    statement: Statement,
    conversation: Conversation,
    hints: Parameters,
    report: (answered: number) => void,
  ): Promise<Exchange> {
    const { policy, dataset, publication } = this.offer;
    const nonce = random(32);
    const opening = { statement: toHex(await digest("statement", statement.encoded)), nonce: toHex(nonce), ...hints };
    const calls: Call[] = [];
    const outputs: Bytes[] = [];
    for (let call = 0; ; call++) {
      const more = call < conversation.calls - 1;
      const input = await conversation.input(call, this.#step);
      report(0);
      const { evidence, output } = await this.#call(statement, call === 0 ? opening : {}, input, more);
      calls.push({ input: await sha256(input), output: await sha256(output) });
      outputs.push(output);
      await conversation.receive(call, output, this.#step);
      report(1);
      if (more) continue;

      const receipt = encodeReceipt(statement, nonce, calls, evidence);
      const time = Date.now();
      const verified = await verifyReceipt(receipt, { policy, time, dataset: dataset.name, publication });
      return { outputs, receipt, verified, time };
    }
  }

  async #call(statement: Statement, parameters: Parameters, input: Bytes, more: boolean) {
    const id = this.#open.get(statement);
    const route = id ? `exchanges/${id}` : `services/${this.offer.dataset.name}/exchanges`;
    const query = new URLSearchParams({ ...parameters, more: String(more) }).toString();
    const { body, headers } = await this.transport.send({
      method: "POST",
      path: `/v1/${route}?${query}`,
      body: input,
      signal: this.#signal,
      seconds: 15 * 60,
      limit: 4 + MOST_EVIDENCE + MOST_OUTPUT,
    });

    const reader = new Reader(body);
    const evidence = reader.prefixed(4);
    const output = reader.take(reader.left);
    check("framing of a reply", reader.whole && evidence.length <= MOST_EVIDENCE && output.length <= MOST_OUTPUT);
    if (more) {
      const next = headers.get("Argos-Exchange") ?? "";
      check("an exchange that stays open", evidence.length === 0 && NAME.test(next));
      this.#open.set(statement, next);
    } else {
      this.#open.delete(statement);
    }
    return { evidence, output };
  }
}
