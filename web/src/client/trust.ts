// The policy that a client holds: docs/spec/client.md, "Connecting".
import { type Bytes, equal, utf8 } from "../base/bytes.js";
import { UnavailableError, VerificationError } from "../errors.js";
import type { Store } from "../types.js";
import { failure } from "../verifier/check.js";
import type { PublicKey } from "../verifier/note.js";
import { hasExpired, openPolicy, type SignedPolicy } from "../verifier/policy.js";
import { damaged, update } from "./state.js";
import { POLICY_PATH, type Transport } from "./transport.js";

export class Trust {
  /** The newest policy seen from the auditor. */
  held: SignedPolicy | undefined;
  readonly #key: string;

  constructor(
    private readonly auditor: PublicKey,
    private readonly transport: Transport,
    private readonly store: Store,
  ) {
    this.#key = `v1/policy/${auditor.text}`;
  }

  async fetch(signal: AbortSignal, seconds?: number): Promise<SignedPolicy> {
    // Reading first keeps another process's progress from looking like a rollback.
    const seen = await this.#takeUpStored();
    const offered = await this.#open(await this.transport.document(POLICY_PATH, signal, seconds));
    if (seen && offered.serial < seen.serial) throw failure("policy", "no rollback to an older policy");

    // Even an expired policy is held and stored, since it supersedes older ones.
    let newest = this.#hold(offered);
    await update(this.store, this.#key, async (stored) => {
      newest = (await this.#takeUp(stored)) ?? newest;
      return newest.note;
    });
    if (hasExpired(newest, Date.now())) throw failure("expired", "policy-expires");
    return newest;
  }

  /** While the held policy lasts, a failure is ignored: the server could as well withhold a new one. */
  async renew(signal: AbortSignal): Promise<SignedPolicy> {
    try {
      return await this.fetch(signal, 10);
    } catch (error) {
      signal.throwIfAborted();
      if (this.held && !hasExpired(this.held, Date.now())) return this.held;
      const withdrawn = error instanceof UnavailableError && error.code === "no-policy";
      throw withdrawn ? failure("expired", "policy-expires") : error;
    }
  }

  async #open(note: Bytes): Promise<SignedPolicy> {
    const { held } = this;
    return held && equal(note, utf8(held.note)) ? held : openPolicy(note, this.auditor);
  }

  /** A store that fails must not keep a connected client from hearing of a revocation. */
  async #takeUpStored(): Promise<SignedPolicy | undefined> {
    try {
      return await this.#takeUp(await this.store.get(this.#key));
    } catch (error) {
      if (this.held) return this.held;
      throw error;
    }
  }

  /** Holds a stored policy if it is newer, and gives the one then held. */
  async #takeUp(stored: string | undefined): Promise<SignedPolicy | undefined> {
    if (stored === undefined) return this.held;
    const policy = await this.#open(utf8(stored)).catch((error: unknown) => {
      throw error instanceof VerificationError ? damaged(this.#key) : error;
    });
    return this.#hold(policy);
  }

  #hold(policy: SignedPolicy): SignedPolicy {
    if (!this.held || policy.serial > this.held.serial) this.held = policy;
    if (policy.serial === this.held.serial && policy.note !== this.held.note) {
      throw failure("policy", "one policy for each serial");
    }
    return this.held;
  }
}
