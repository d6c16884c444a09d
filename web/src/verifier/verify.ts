// docs/spec/protocol.md, "Verification", in its order.
import { type Bytes, equal, toHex } from "../base/bytes.js";
import { digest } from "../base/hash.js";
import type { Level } from "../types.js";
import { SHA1 } from "./attestation-key.js";
import { type Check, checker } from "./check.js";
import { type Context, type VerifiedDataset, verifyDataset } from "./dataset.js";
import type { Machine } from "./policy-fields.js";
import { hasExpired } from "./policy.js";
import { verifyQuote } from "./quote.js";
import { decodeReceipt, isIncluded } from "./receipt.js";
import { chooseState, matchingStates, runsProgram } from "./states.js";

const checkDate: Check = checker("expired");
const checkKey: Check = checker("key");
const checkRevocation: Check = checker("revoked");
const checkLevel: Check = checker("level");
const checkPcrs: Check = checker("pcrs");
const checkHead: Check = checker("head");
const checkInclusion: Check = checker("inclusion");
const checkProgram: Check = checker("program");
const checkDataset: Check = checker("dataset");

/** The verdict on one exchange. */
export interface Verified {
  level: Level;
  machine: string;
  reference: string;
  application: string;
  dataset: VerifiedDataset | undefined;
  virtualTpm: boolean;
  firmwareTpm: boolean;
  allowedEvents: number;
  givenEk: boolean;
  earlyDma: boolean;
}

export async function verifyReceipt(bytes: Bytes, context: Context): Promise<Verified> {
  const { policy, time } = context;
  const receipt = decodeReceipt(bytes);
  const { quote, statement } = receipt;

  checkDate("policy-expires", !hasExpired(policy, time));
  const attester = /* key */ policy.attesters.get(toHex(quote.key));
  checkKey("machine in the policy", attester);
  const { machine, key } = attester;
  checkRevocation("machine-revoked", !machine.revoked);
  const qualifyingData = await verifyQuote(quote, key);
  checkLevel("sha1-bank", quote.bank !== SHA1 || policy["allow-sha1"]);
  checkLevel("sha1-signature", key.hash !== SHA1 || policy["allow-sha1"]);

  const measured = await matchingStates(policy, machine, quote);
  checkPcrs("firmware and software in the policy", measured.length > 0);
  checkHead("head", equal(qualifyingData, await digest("head", receipt.head.encoded)));
  checkInclusion("inclusion", await isIncluded(receipt));
  const running = measured.filter((state) => runsProgram(state, receipt));
  checkProgram("program in the policy", running.length > 0);
  const { level, firmware, reference } = chooseState(running, policy, key, time);

  checkDataset("dataset-unasked", context.dataset !== "" || statement.header.length === 0);
  const firmwareTpm = hasFirmwareTpm(machine);
  return {
    level,
    machine: machine.name,
    reference: reference.name,
    application: statement.application,
    dataset: context.dataset ? await verifyDataset(statement, context) : undefined,
    virtualTpm: /* verdict-virtual */ machine.tpm === "virtual" || firmwareTpm,
    firmwareTpm,
    allowedEvents: /* verdict-allowed-events */ firmware["allowed-events"].length,
    givenEk: /* verdict-given-ek */ machine["ek-given"],
    earlyDma: /* verdict-early-dma */ reference.image?.["early-dma"] === true,
  };
}

const FIRMWARE_ROOTS = /\b(Intel|PTT|ODCA)\b|\bAMD|Advanced Micro Devices|Qualcomm|Pluton/;

function hasFirmwareTpm({ tpm, "certified-by": certifiedBy }: Machine): boolean {
  const [, ...notes] = certifiedBy.replace(/\\[\\;]/g, "").split("; ");
  return (
    /* verdict-firmware-note */ notes.includes("firmware TPM") ||
    (tpm === "chip" && /* verdict-firmware-root */ FIRMWARE_ROOTS.test(certifiedBy))
  );
}
