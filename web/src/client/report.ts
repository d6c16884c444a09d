// What a result says of the exchanges behind it.
import { toBase64 } from "../base/bytes.js";
import type { DatasetVersion, Exception, Verdict } from "../types.js";
import type { VerifiedDataset } from "../verifier/dataset.js";
import { LEVELS } from "../verifier/policy-validity.js";
import type { Verified } from "../verifier/verify.js";
import type { Exchange } from "./attempt.js";
import type { Offer } from "./offer.js";

export function versionOf({ name, commitment, published }: VerifiedDataset): DatasetVersion {
  return { name, commitment, ...(published && { ...published, version: Number(published.version) }) };
}

export function verdictOf(shards: Verified[], dataset: VerifiedDataset): Verdict {
  const strength = ({ level, virtualTpm }: Verified) => 2 * LEVELS.indexOf(level) + Number(!virtualTpm);
  const [weakest] = shards.toSorted((a, b) => strength(a) - strength(b));
  const exceptions: Exception[] = [];
  if (shards.some((shard) => shard.allowedEvents > 0)) exceptions.push("allowed-events");
  if (shards.some((shard) => shard.givenEk)) exceptions.push("given-ek");
  if (shards.some((shard) => shard.earlyDma)) exceptions.push("early-dma");
  return {
    level: weakest.level,
    tpm: weakest.firmwareTpm ? "firmware" : weakest.virtualTpm ? "virtual" : "chip",
    machine: weakest.machine,
    machines: [...new Set(shards.map((shard) => shard.machine))],
    reference: weakest.reference,
    application: weakest.application,
    dataset: versionOf(dataset),
    exceptions,
  };
}

/** docs/spec/formats.md, "Receipt files". */
export function receiptFile(exchanges: Exchange[], { policy, dataset, publication }: Offer): string {
  const run = exchanges.map(({ receipt, time }) => ({
    receipt: toBase64(receipt),
    dataset: dataset.name,
    publication: publication || undefined,
    client_time: new Date(time),
  }));
  return `${JSON.stringify({ format: "argos-receipt/1", signed_policy: policy.note, runs: [run] }, null, 2)}\n`;
}
