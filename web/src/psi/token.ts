// What an item's OPRF output stands for: docs/spec/psi.md, "Tokens" and "Tables".
import { chacha20poly1305 } from "@noble/ciphers/chacha.js";
import type { Bytes } from "../base/bytes.js";
import { sha256 } from "../base/hash.js";

/** The plaintext modulus. */
export const T = 147457;

const PLANE_BITS = 17;

export function pointOf(token: Bytes): number {
  return 1 + token.subarray(32, 40).reduceRight((rest, byte) => (256 * rest + byte) % (T - 1), 0);
}

export function binsOf(token: Bytes): number[] {
  return [40, 42, 44].map((at) => (token[at] | (token[at + 1] << 8)) & 2047);
}

/** The planes that a set without labels holds for the item. */
export async function valuePlanes(token: Bytes, nonce: Bytes, planes: number): Promise<number[]> {
  const value = await sha256("psi/value/1", token.subarray(0, 32), nonce);
  return Array.from({ length: planes }, (_, plane) => {
    const at = (PLANE_BITS * plane) >> 3;
    const window = value[at] | (value[at + 1] << 8) | (value[at + 2] << 16);
    return (window >> ((PLANE_BITS * plane) & 7)) & (2 ** PLANE_BITS - 1);
  });
}

/** Gives the label that the planes seal for this token, if they do. */
export function openLabel(token: Bytes, nonce: Bytes, planes: number[], longest: number): Bytes | undefined {
  const sealed = new Uint8Array(3 * planes.length);
  for (const [plane, number] of planes.entries()) {
    const shifted = number << ((PLANE_BITS * plane) & 7);
    for (const i of [0, 1, 2]) sealed[((PLANE_BITS * plane) >> 3) + i] |= shifted >> (8 * i);
  }
  let opened: Uint8Array;
  try {
    opened = chacha20poly1305(token.subarray(0, 32), nonce).decrypt(sealed.subarray(0, longest + 17));
  } catch {
    return undefined;
  }
  const end = opened.findLastIndex(Boolean);
  const valid = opened[end] === 0x80 && planes.every((number) => number < 2 ** PLANE_BITS);
  return valid ? opened.slice(0, end) : undefined;
}
