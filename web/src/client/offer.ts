// What a server offers under a name, and whether the policy allows it: docs/spec/client.md, "The offer".
import { type Bytes, EMPTY, fromBase64, utf8 } from "../base/bytes.js";
import { UnavailableError } from "../errors.js";
import { MOST_SHARDS } from "../pir/request.js";
import type { Store } from "../types.js";
import { type Check, checker, failure } from "../verifier/check.js";
import { type VerifiedDataset, verifyDataset } from "../verifier/dataset.js";
import { hasExpired, type SignedPolicy } from "../verifier/policy.js";
import { decodeStatement, type Statement } from "../verifier/receipt.js";
import { damaged, update } from "./state.js";
import { parseObject, type Transport } from "./transport.js";
import type { Trust } from "./trust.js";

const check: Check = checker("statement");

export interface Offer {
  policy: SignedPolicy;
  dataset: VerifiedDataset;
  publication: string;
  /** One for each shard, in order. Their header has passed the policy, and their layouts have not. */
  statements: Statement[];
}

/** For each publisher's key, the newest version seen and its commitment, with a space between. */
type Versions = Record<string, string | undefined>;

const REUSE_MILLISECONDS = 2000;

export class Offers {
  readonly #recent = new Map<string, { offer: Offer; time: number }>();

  constructor(
    private readonly transport: Transport,
    private readonly trust: Trust,
    private readonly store: Store,
  ) {}

  async get(name: string, signal: AbortSignal): Promise<Offer> {
    const time = Date.now();
    const recent = this.#recent.get(name);
    if (recent && time >= recent.time && time - recent.time < REUSE_MILLISECONDS) {
      const { policy } = recent.offer;
      if (policy === this.trust.held && !hasExpired(policy, time)) return recent.offer;
    }
    const offer = await this.#fetch(name, signal);
    this.#recent.set(name, { offer, time });
    return offer;
  }

  drop(name: string): void {
    this.#recent.delete(name);
  }

  async #fetch(name: string, signal: AbortSignal): Promise<Offer> {
    const key = `v1/versions/${name}`;
    // Reading first keeps another process's progress from looking like a rollback.
    const seen = parseVersions(key, await this.store.get(key));
    const { statements: encoded, publication } = parseService(
      await this.transport.document(`/v1/services/${name}`, signal),
    );
    const policy = await this.trust.renew(signal);

    const statements = encoded.map((text) => decodeStatement(fromBase64(text) ?? EMPTY));
    const context = { policy, time: Date.now(), dataset: name, publication };
    const datasets = await Promise.all(statements.map((statement) => verifyDataset(statement, context)));
    checkShards(statements, datasets);

    const [dataset] = datasets;
    const { published, commitment } = dataset;
    if (published) {
      if (progress(seen, dataset) < 0n) throw failure("rollback", "no rollback to an older version");
      await update(this.store, key, (stored) => {
        const versions = parseVersions(key, stored);
        if (progress(versions, dataset) > 0n) versions[published.publisher] = [published.version, commitment].join(" ");
        return JSON.stringify(versions);
      });
    }
    return { policy, dataset, publication: published ? publication : "", statements };
  }
}

function parseService(body: Bytes): { statements: string[]; publication: string } {
  const service = parseObject(body);
  const statements = service?.statements ?? [];
  const publication = service?.publication ?? "";
  const isTexts = Array.isArray(statements) && statements.every((text) => typeof text === "string");
  if (service && isTexts && typeof publication === "string") return { statements, publication };
  throw new UnavailableError("refused", "the server's answer is not a service");
}

function checkShards(statements: Statement[], datasets: VerifiedDataset[]): void {
  if (statements.length === 0) throw new UnavailableError("busy", "the dataset is still loading", 1);
  const [first] = statements;
  // Nothing has vouched for the count yet, and each shard costs memory.
  check("number of shards", first.shards <= MOST_SHARDS);
  for (const [i, { shard, shards, scheme }] of statements.entries()) {
    const same =
      datasets[i].commitment === datasets[0].commitment && shards === first.shards && scheme === first.scheme;
    check("shards of one dataset, in order", same && (i === 0 || shard > statements[i - 1].shard));
  }
  if (statements.length < first.shards) throw new UnavailableError("busy", "a shard of the dataset is down");
}

function parseVersions(key: string, stored = "{}"): Versions {
  const versions = parseObject(utf8(stored));
  if (!versions || !Object.values(versions).every((seen) => /^\d+ \w+$/.test(String(seen)))) throw damaged(key);
  return versions as Versions;
}

/** How many versions the dataset is ahead of the newest seen. One version with two commitments fails. */
function progress(versions: Versions, { published, commitment }: VerifiedDataset): bigint {
  if (!published) return 0n;
  const [version, seenCommitment] = (versions[published.publisher] ?? "0").split(" ");
  const ahead = published.version - BigInt(version);
  if (ahead === 0n && commitment !== seenCommitment) throw failure("rollback", "one commitment for each version");
  return ahead;
}
