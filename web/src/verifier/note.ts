// Signed notes: docs/spec/policy.md.
import { type Bytes, EMPTY, equal, fromBase64, toHex, utf8 } from "../base/bytes.js";
import { sha256 } from "../base/hash.js";

export interface PublicKey {
  /** As it is written, without the white space around it. */
  text: string;
  name: string;
  id: Bytes;
  key: Bytes;
}

export interface SignedNote {
  text: string;
  signatures: { name: string; bytes: Bytes }[];
  wellFormed: boolean;
}

export async function parsePublicKey(written: string): Promise<PublicKey | undefined> {
  const text = written.trim();
  const [, name = "", stated = "", encoded = ""] = /^([^+\p{White_Space}]+)\+(\w{8})\+(.{44})$/u.exec(text) ?? [];
  const bytes = fromBase64(encoded);
  if (bytes?.length !== 33 || bytes[0] !== 1) return undefined;

  const id = (await sha256(name, "\n", bytes)).subarray(0, 4);
  return toHex(id) === stated.toLowerCase() ? { text, name, id, key: bytes.subarray(1) } : undefined;
}

export function parseNote(note: string): SignedNote {
  const end = note.lastIndexOf("\n\n") + 1;
  const lines = note.slice(end + 1).match(/[^\n]*\n|[^\n]+/g) ?? [];
  const signatures = lines.slice(0, 100).map((line) => {
    const [, name = "", encoded = ""] = /^— ([^+\p{White_Space}]+) (.*)\n?$/u.exec(line) ?? [];
    return { name, bytes: fromBase64(encoded) ?? EMPTY };
  });
  const wellFormed =
    end > 0 &&
    note.endsWith("\n") &&
    !/[^\n -\uffff]/.test(note) &&
    lines.length >= 1 &&
    lines.length <= 100 &&
    signatures.every(({ bytes }) => bytes.length >= 5);
  return { text: note.slice(0, end), signatures, wellFormed };
}

export async function isSignedBy(note: SignedNote, signer: PublicKey): Promise<boolean> {
  const line = note.signatures.find(({ name, bytes }) => name === signer.name && equal(signer.id, bytes.slice(0, 4)));
  if (!line) return false;
  const key = await crypto.subtle.importKey("raw", signer.key, "Ed25519", false, ["verify"]);
  return crypto.subtle.verify("Ed25519", key, line.bytes.subarray(4), utf8(note.text));
}
