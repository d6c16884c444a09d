// A connection's state, and the course of a job: docs/spec/client.md.
import { InputError, UnavailableError } from "../errors.js";
import type { Result, Store } from "../types.js";
import { Attempt } from "./attempt.js";
import { type Dataset, openDataset } from "./dataset.js";
import { KeyCache } from "./keys.js";
import { Offers } from "./offer.js";
import type { EvaluationKeys, Plan } from "./plan.js";
import { receiptFile, verdictOf } from "./report.js";
import { type Task, withRetries } from "./retry.js";
import type { Endpoint } from "./settings.js";
import { NAME, Transport } from "./transport.js";
import { Trust } from "./trust.js";

export interface Job extends Task {
  name: string;
  freshKeys: boolean;
}

export class Session {
  readonly keyCache: KeyCache;
  readonly #transport: Transport;
  readonly #trust: Trust;
  readonly #offers: Offers;

  constructor(endpoint: Endpoint, store: Store) {
    this.keyCache = new KeyCache(store, endpoint.gateways.join());
    this.#transport = new Transport(endpoint);
    this.#trust = new Trust(endpoint.auditor, this.#transport, store);
    this.#offers = new Offers(this.#transport, this.#trust, store);
  }

  async connect(task: Task): Promise<void> {
    task.step("connecting", 0, 1);
    await withRetries(task, () => this.#trust.fetch(task.signal));
  }

  /** Runs `use` on the dataset on offer, and starts over after a refusal. */
  withDataset<T>(job: Job, use: (dataset: Dataset) => T | Promise<T>): Promise<T> {
    if (typeof job.name !== "string" || !NAME.test(job.name)) throw new InputError("not a valid name for a dataset");
    return withRetries(job, async () => {
      job.step("connecting", 0, 1);
      try {
        return await use(await openDataset(await this.#offers.get(job.name, job.signal)));
      } catch (error) {
        this.#offers.drop(job.name);
        throw error;
      }
    });
  }

  /** `prepare` runs for each attempt, and must draw fresh randomness. */
  async runJob<T>(job: Job, prepare: (dataset: Dataset) => Promise<Plan<T>>): Promise<T & Result> {
    let keysMissing = false;
    const { dataset, plan, exchanges } = await this.withDataset(job, async (dataset) => {
      job.step("encrypting", 0, 1);
      const plan = await prepare(dataset);
      const attempt = new Attempt(this.#transport, dataset.offer, job);
      try {
        if (plan.keys) await this.#upload(job, attempt, plan.keys, keysMissing);
        return { dataset, plan, exchanges: await attempt.query(plan.conversations, plan.keys) };
      } catch (error) {
        keysMissing ||= error instanceof UnavailableError && error.code === "keys-missing";
        throw error;
      }
    });

    // Every exchange has passed. This is outside the retries, so nothing that is decrypted can cause one.
    const outputs = exchanges.map((exchange) => exchange.outputs);
    const verified = exchanges.map((exchange) => exchange.verified);
    return {
      ...(await plan.decrypt(outputs, job.step)),
      verdict: verdictOf(verified, dataset.offer.dataset),
      receipt: receiptFile(exchanges, dataset.offer),
      notes: dataset.description.notes,
      disclosed: { count: plan.count, linkable: plan.keys !== undefined && !job.freshKeys },
    };
  }

  async #upload({ name, freshKeys }: Job, attempt: Attempt, keys: EvaluationKeys, missing: boolean): Promise<void> {
    if (!missing && (await this.keyCache.wasUploaded(name, keys))) return;
    await attempt.upload(keys, missing);
    if (!freshKeys) await this.keyCache.noteUpload(name, keys);
  }
}
