// Runs the cases of docs/vectors/verifier.json on a verifier.
import assert from "node:assert/strict";
import { utf8 } from "../../src/base/bytes.js";
import type { Verified } from "../../src/verifier/verify.js";
import { base64, vectors } from "./vectors.js";
import type * as Exports from "./verifier-exports.js";

export type Verifier = typeof Exports;

export interface Case {
  name: string;
  check?: string;
  level?: string;
  policy: string;
  receipt?: string;
  publication?: string;
  dataset?: string;
  time: string;
  error?: string;
  verdict?: unknown;
}

type Texts = Record<string, string>;

const file = vectors("verifier") as {
  auditor: string;
  cases: Case[];
  policies: Texts;
  publications: Texts;
  receipts: Texts;
};

export const { cases } = file;

function expand(text: string): string {
  return text.replace(/«(\d+)×([^»]*)»/g, (_, count: string, part: string) =>
    Array.from({ length: Number(count) }, (_, i) => part.replaceAll("#", String(i))).join(""),
  );
}

export function expectedOf({ error, verdict }: Case): unknown {
  return error ?? verdict ?? "opens";
}

/** Gives an error's name, a verdict in the vectors' form, or "opens" if the case has only a policy. */
export async function outcomeOf(verifier: Verifier, example: Case): Promise<unknown> {
  const auditor = await verifier.parsePublicKey(file.auditor);
  assert(auditor);
  try {
    const policy = await verifier.openPolicy(utf8(expand(file.policies[example.policy])), auditor);
    if (example.receipt === undefined) return "opens";
    const verified = await verifier.verifyReceipt(base64(expand(file.receipts[example.receipt])), {
      policy,
      time: Date.parse(example.time),
      dataset: example.dataset ?? "",
      publication: example.publication ? expand(file.publications[example.publication]) : "",
    });
    return verdictOf(verified);
  } catch (error) {
    if (error instanceof verifier.VerificationError) return error.code;
    throw error;
  }
}

function verdictOf({ level, machine, reference, application, dataset, ...flags }: Verified) {
  const { published, ...pinned } = dataset ?? {};
  const optional = {
    dataset: dataset && { ...pinned, ...(published && { ...published, version: Number(published.version) }) },
    firmware_tpm: flags.firmwareTpm,
    allowed_events: flags.allowedEvents,
    given_ek: flags.givenEk,
    early_dma: flags.earlyDma,
  };
  const present = Object.fromEntries(Object.entries(optional).filter(([, value]) => value));
  return { level, machine, reference, application, virtual_tpm: flags.virtualTpm, ...present };
}
