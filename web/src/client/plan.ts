// What an application hands to the client for one attempt at a job.
import type { Bytes } from "../base/bytes.js";
import type { Progress } from "../types.js";

/** Reports progress, and throws if the caller has aborted. */
export type Step = (phase: Progress["phase"], done: number, total: number) => void;

/** The calls of one exchange. */
export interface Conversation {
  calls: number;
  input(call: number, step: Step): Promise<Bytes>;
  /** Sees an output before it is verified. Whether it throws must not depend on a secret. */
  receive(call: number, output: Bytes, step: Step): void | Promise<void>;
}

export interface EvaluationKeys {
  upload: Bytes;
  digest: Bytes;
}

export interface Plan<T> {
  /** One for each shard. */
  conversations: Conversation[];
  keys?: EvaluationKeys | undefined;
  /** The padded count that the server sees. */
  count: number;
  /** Takes each shard's outputs. Only `Session.runJob` calls it, once every exchange has passed. */
  decrypt(outputs: Bytes[][], step: Step): Promise<T>;
}

export function mapPlan<T, U>(plan: Plan<T>, convert: (answer: T) => U): Plan<U> {
  return { ...plan, decrypt: async (outputs, step) => convert(await plan.decrypt(outputs, step)) };
}
