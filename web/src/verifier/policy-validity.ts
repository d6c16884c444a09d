// Which policies are valid: docs/spec/policy.md, "Validity".
import type { Level } from "../types.js";
import { type Check, checker } from "./check.js";
import { parsePublicKey } from "./note.js";
import type { Firmware, Machine, PolicyFields, Reference, Validity } from "./policy-fields.js";

const check: Check = checker("policy");

/** From the weakest up. */
export const LEVELS: readonly Level[] = ["development", "host", "measured"];

const TWIN = "+secure-boot";

export async function validate(policy: PolicyFields): Promise<void> {
  const { references, machines, datasets } = policy;
  const firmware = machines.flatMap((machine) => machine.firmware);
  const hasException =
    references.some((reference) => reference.image?.["early-dma"]) ||
    machines.some((machine) => machine["ek-given"]) ||
    firmware.some((entry) => entry["allowed-events"].length > 0);
  check("version", policy.version === 1n || policy.version === 2n);
  check("version-exceptions", policy.version === 2n || !hasException);
  check("level-name", LEVELS.includes(policy.level as Level));
  check("field-count", datasets.size <= 4096);

  const names = [...references, ...machines].map((entry) => entry.name);
  check("name-form", [...names, ...datasets.keys()].every(isName));
  check("name-once", areDistinct(names));
  check("ak-once", areDistinct(machines.map((machine) => machine.ak)));
  check("date-order", [...references, ...machines, ...firmware].every(hasOrderedDates));

  for (const reference of references) validateReference(reference, references);
  for (const machine of machines) validateMachine(machine, references);
  for (const entry of firmware) validateFirmware(entry);
  for (const { commitment, publisher } of datasets.values()) {
    check("pin-kind", !commitment !== !publisher);
    check("pin-key", !publisher || (await parsePublicKey(publisher)));
  }
}

function isName(name: string): boolean {
  return /^[A-Za-z0-9][\w.:+-]{0,127}$/.test(name);
}

function areDistinct(values: string[]): boolean {
  return new Set(values).size === values.length;
}

function hasOrderedDates(entry: Validity): boolean {
  return (entry["not-before"] ?? -Infinity) <= (entry.expires ?? Infinity);
}

function isTwin({ name, image }: Reference): boolean {
  return name.endsWith(TWIN) && image?.applications.length === 1;
}

/** The reference that a twin stands in for under Secure Boot. Any other reference has none. */
export function originalOf(twin: Reference, references: Reference[]): Reference | undefined {
  if (!isTwin(twin)) return undefined;
  const original = references.find(({ name }) => name + TWIN === twin.name);
  const applications = original?.image?.applications ?? [];
  return applications.length > 1 && applications[0] === twin.image?.applications[0] ? original : undefined;
}

function validateReference(reference: Reference, references: Reference[]): void {
  const { monitor, image, programs } = reference;
  check("reference-kind", !monitor !== !image);
  check("reference-programs", programs.length > 0);
  for (const program of programs) check("program-fields", program.application && program.digest);
  if (!image) return;

  check("image-applications", image.applications.length > 0);
  check("twin-original", !isTwin(reference) || originalOf(reference, references));
  validatePcrs(image.pcrs, [4, 9, 11, 12, 13], 32);
}

function validateMachine(machine: Machine, references: Reference[]): void {
  const known = machine.references.every((name) => references.some((reference) => reference.name === name));
  check("machine-tpm", machine.tpm === "chip" || machine.tpm === "virtual");
  check("machine-ek-given", !machine["ek-given"] || machine.tpm === "virtual");
  check("machine-reference-names", known);
  check("machine-firmware", machine.firmware.length > 0);
}

function validateFirmware({ bank, pcrs, "pcr4-before-image": before }: Firmware): void {
  check("bank-name", bank === "sha256" || bank === "sha1");
  check("before-image-size", !before || (before.length === 64 && bank === "sha256"));
  if (pcrs.size > 0 || before) validatePcrs(pcrs, [0, 2, 7], bank === "sha1" ? 20 : 32);
}

function validatePcrs(pcrs: Map<string, string>, indexes: number[], size: number): void {
  check("pcr-list", pcrs.size === indexes.length && indexes.every((index) => pcrs.has(String(index))));
  for (const [index, value] of pcrs) {
    check("pcr-list-size", value.length === 2 * size);
    check("pcr-initial", !(index === "0" || index === "4") || !/^(f+|0+[0-4])$/.test(value));
  }
}
