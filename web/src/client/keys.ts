// Cached keys, and the record of their uploads: docs/spec/client.md, "Keys".
import { type Bytes, fromHex, random, toHex } from "../base/bytes.js";
import { sha256 } from "../base/hash.js";
import type { Store } from "../types.js";
import type { Policy } from "../verifier/policy.js";
import type { EvaluationKeys } from "./plan.js";
import { damaged, update } from "./state.js";

export class KeyCache {
  constructor(
    private readonly store: Store,
    private readonly server: string,
  ) {}

  /** The key seed of the scheme `fold`. Each set of trust anchors has its own. */
  async seed(policy: Policy): Promise<Bytes> {
    const anchors = [policy.level, policy["allow-sha1"], policy.references, policy.machines];
    const key = `v1/seed/rlwe-fold/1/${toHex(await sha256(JSON.stringify(anchors, toPlain)))}`;
    const seed = await update(this.store, key, (stored) => stored ?? toHex(random(32)));
    if (!/^[\da-f]{64}$/.test(seed)) throw damaged(key);
    return fromHex(seed);
  }

  async wasUploaded(service: string, { digest }: EvaluationKeys): Promise<boolean> {
    return (await this.store.get(this.#uploadKey(service))) === toHex(digest);
  }

  async noteUpload(service: string, { digest }: EvaluationKeys): Promise<void> {
    // Losing the record only costs an upload.
    await update(this.store, this.#uploadKey(service), () => toHex(digest)).catch(() => undefined);
  }

  #uploadKey(service: string): string {
    return `v1/upload/${this.server}/${service}`;
  }
}

function toPlain(_: string, value: unknown): unknown {
  if (value instanceof Map) return [...value];
  return typeof value === "bigint" ? value.toString() : value;
}
