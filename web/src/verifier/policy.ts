// Opening a signed policy: docs/spec/policy.md.
import { type Bytes, fromHex, isUtf8, toHex, toText } from "../base/bytes.js";
import { sha256 } from "../base/hash.js";
import { parseJson } from "../base/json.js";
import { type AttestationKey, parseAttestationKey } from "./attestation-key.js";
import { type Check, checker, failure } from "./check.js";
import { isSignedBy, parseNote, type PublicKey } from "./note.js";
import { decodeFields, type Machine, type PolicyFields } from "./policy-fields.js";
import { validate } from "./policy-validity.js";

const check: Check = checker("policy");

const HEADER = "# argos signed policy/1\n";

export interface Policy extends PolicyFields {
  /** By the SHA-256 of the attestation key, in hexadecimal. */
  attesters: Map<string, { machine: Machine; key: AttestationKey }>;
}

export interface SignedPolicy extends Policy {
  /** The whole signed note. */
  note: string;
}

/** It does not look at the date. */
export async function openPolicy(bytes: Bytes, auditor: PublicKey): Promise<SignedPolicy> {
  check("signed-size", bytes.length <= 4 * 2 ** 20);
  const note = toText(bytes);
  const signed = parseNote(note);
  check("signed-header", note.startsWith(HEADER));
  check("signed-note", signed.wellFormed && isUtf8(bytes));
  check("signed-signature", await isSignedBy(signed, auditor));

  const policy = await parsePolicy(signed.text.slice(HEADER.length));
  check("signed-auditor", policy.auditor === auditor.text);
  check("signed-serial", policy.serial >= 1n);
  check("signed-expires", policy.expires !== undefined);
  return { ...policy, note };
}

export async function parsePolicy(text: string): Promise<Policy> {
  const yaml = !text.startsWith("{");
  const parse = yaml ? (await import("./yaml.js")).parseYaml : parseJsonForm;
  let document: unknown;
  try {
    document = parse(text);
  } catch {
    throw failure("policy", "syntax");
  }
  const fields = decodeFields(document, yaml);
  await validate(fields);

  const attesters: Policy["attesters"] = new Map();
  for (const machine of fields.machines) {
    const ak = fromHex(machine.ak);
    attesters.set(toHex(await sha256(ak)), { machine, key: await parseAttestationKey(ak) });
  }
  return { ...fields, attesters };
}

function parseJsonForm(text: string): unknown {
  return parseJson(text.replace(/\n(auditor|\d+): /g, '\n"$1": '));
}

export function hasExpired({ expires }: { expires: number | undefined }, time: number): boolean {
  return time >= (expires ?? Infinity);
}
