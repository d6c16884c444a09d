// Which firmware and software a quote shows: docs/spec/protocol.md, "The states" and "Dates and level".
import { fromHex, toHex } from "../base/bytes.js";
import { hash, sha256 } from "../base/hash.js";
import type { VerificationError } from "../errors.js";
import type { Level } from "../types.js";
import { type AttestationKey, SHA1, SHA256 } from "./attestation-key.js";
import { failure } from "./check.js";
import type { Firmware, Image, Machine, Reference, Validity } from "./policy-fields.js";
import { LEVELS, originalOf } from "./policy-validity.js";
import { hasExpired, type Policy } from "./policy.js";
import type { Quote, Receipt } from "./receipt.js";

export interface State {
  machine: Machine;
  firmware: Firmware;
  /** For a twin, its original. */
  reference: Reference;
}

export interface Winner extends State {
  level: Level;
}

export async function matchingStates(policy: Policy, machine: Machine, quote: Quote): Promise<State[]> {
  const states: State[] = [];
  for (const firmware of machine.firmware.filter((entry) => showsFirmware(quote, entry))) {
    for (const measured of policy.references) {
      const original = /* twin-governed */ originalOf(measured, policy.references);
      const reference = original && /* twin-revoked */ !measured.revoked ? original : measured;
      const named = machine.references.some((name) => name === measured.name || name === reference.name);
      const allowed = named || /* machine-references */ machine.references.length === 0;
      if (allowed && (await showsReference(quote, firmware, measured))) states.push({ machine, firmware, reference });
    }
  }
  return states;
}

function shows(quote: Quote, index: number, expected: string | undefined): boolean {
  const value = quote.pcrs.get(index);
  return value ? toHex(value) === expected : /* pcr-quoted */ false;
}

function showsListed(quote: Quote, index: number, { pcrs }: Firmware | Image): boolean {
  return pcrs.size === 0 || shows(quote, index, pcrs.get(String(index)));
}

function showsFirmware(quote: Quote, firmware: Firmware): boolean {
  return (
    /* firmware-bank */ quote.bank === (firmware.bank === "sha1" ? SHA1 : SHA256) &&
    /* pcr-0 */ showsListed(quote, 0, firmware) &&
    /* pcr-2 */ showsListed(quote, 2, firmware) &&
    /* pcr-7 */ showsListed(quote, 7, firmware)
  );
}

async function showsReference(quote: Quote, firmware: Firmware, { monitor, image }: Reference): Promise<boolean> {
  if (!image) return /* pcr-23 */ await showsMonitor(quote, monitor);
  return (
    /* firmware-bank */ quote.bank === SHA256 &&
    /* pcr-4 */ (await showsBoot(quote, firmware, image)) &&
    /* pcr-9 */ showsListed(quote, 9, image) &&
    /* pcr-11 */ showsListed(quote, 11, image) &&
    /* pcr-12 */ showsListed(quote, 12, image) &&
    /* pcr-13 */ showsListed(quote, 13, image)
  );
}

async function showsMonitor(quote: Quote, monitor: string): Promise<boolean> {
  const [algorithm, size] = quote.bank === SHA1 ? ["SHA-1", 20] : ["SHA-256", 32];
  return shows(quote, 23, toHex(await hash(algorithm, new Uint8Array(size), fromHex(monitor).subarray(0, size))));
}

async function showsBoot(quote: Quote, firmware: Firmware, image: Image): Promise<boolean> {
  const before = firmware["pcr4-before-image"];
  if (/* pcr-4-listed */ !before && showsListed(quote, 4, image)) return true;
  if (!before) return false;

  let value = fromHex(before);
  for (const application of image.applications) value = await sha256(value, fromHex(application.padEnd(64, "0")));
  return shows(quote, 4, toHex(value));
}

export function runsProgram({ reference }: State, { launch, statement }: Receipt): boolean {
  const args = JSON.stringify(launch.args.map(toHex));
  return reference.programs.some(
    (program) =>
      /* program-digest */ program.digest === toHex(launch.program) &&
      /* program-args */ JSON.stringify(program.args) === args &&
      /* program-application */ program.application === statement.application,
  );
}

/** Gives the first of the strongest states without a fault, or throws a fault. There must be a state. */
export function chooseState(states: State[], policy: Policy, key: AttestationKey, time: number): Winner {
  let winner: Winner | undefined;
  let strongest = -1;
  const faults: VerificationError[] = [];
  for (const state of states) {
    const rank = rankOf(state, key);
    const fault = faultOf(state, time, rank >= LEVELS.indexOf(policy.level as Level));
    if (fault) {
      faults.push(fault);
    } else if (!winner || /* strongest-state, first-state */ rank > strongest) {
      winner = { ...state, level: LEVELS[rank] };
      strongest = rank;
    }
  }
  if (winner) return winner;
  throw faults.find((fault) => /* revoked-first */ fault.code === "revoked") ?? faults[faults.length - 1];
}

/** A state's place in LEVELS. */
function rankOf({ machine, firmware, reference }: State, key: AttestationKey): number {
  const certified = /* level-certified */ machine["certified-by"] !== "";
  if (!certified) return 0;
  const measured =
    /* level-confirmed */ machine["ek-confirmed"] &&
    /* level-image */ reference.image !== undefined &&
    /* level-before-image */ firmware["pcr4-before-image"] !== "" &&
    /* level-sha1 */ ![key.hash, key.nameHash].includes(SHA1);
  return measured ? 2 : 1;
}

function faultOf({ machine, firmware, reference }: State, time: number, strong: boolean) {
  const trusted = /* firmware-revoked */ !firmware.revoked && /* reference-revoked */ !reference.revoked;
  if (!trusted) return failure("revoked", "firmware and software in force");

  const begun = (entry: Validity) => time >= (entry["not-before"] ?? -Infinity);
  const current =
    /* reference-not-before */ begun(reference) &&
    /* reference-expires */ !hasExpired(reference, time) &&
    /* firmware-not-before */ begun(firmware) &&
    /* firmware-expires */ !hasExpired(firmware, time) &&
    /* machine-not-before */ begun(machine) &&
    /* machine-expires */ !hasExpired(machine, time);
  if (!current) return failure("expired", "dates of the machine, firmware and software");

  return /* level */ strong ? undefined : failure("level", "level");
}
