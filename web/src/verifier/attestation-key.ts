// A TPM's key and its signatures: docs/spec/protocol.md, "TPM structures", and policy.md, "Attestation keys".
import { type Bytes, concat, fromInteger, range, toBase64, toInteger } from "../base/bytes.js";
import { Reader } from "../base/reader.js";
import { type Check, checker } from "./check.js";

const checkKey: Check = checker("policy");
const check: Check = checker("quote");

export const SHA1 = 0x04;
export const SHA256 = 0x0b;
const SM3 = 0x12;
const NULL = 0x10;
const RSA = 0x01;
const ECC = 0x23;
const RSASSA = 0x14;
const RSAPSS = 0x16;
const ECDSA = 0x18;

/** A name is WebCrypto's, which has no SM3 or SHA-3. */
export const HASHES: Record<number, { size: number; name?: string } | undefined> = {
  [SHA1]: { size: 20, name: "SHA-1" },
  [SHA256]: { size: 32, name: "SHA-256" },
  0x0c: { size: 48, name: "SHA-384" },
  0x0d: { size: 64, name: "SHA-512" },
  [SM3]: { size: 32 },
  0x27: { size: 32 },
  0x28: { size: 48 },
  0x29: { size: 64 },
};

const CURVE_BITS: Record<number, number | undefined> = { 3: 256, 4: 384, 5: 521 };

export interface AttestationKey {
  nameHash: number;
  scheme: number;
  hash: number;
  /** Of the curve or the modulus. */
  bits: number;
  /** WebCrypto binds an RSA key to its scheme and hash, and may know neither. So that is imported only for use. */
  material: CryptoKey | JsonWebKey;
}

type Material = Pick<AttestationKey, "bits" | "material">;

export async function parseAttestationKey(bytes: Bytes): Promise<AttestationKey> {
  const reader = new Reader(bytes);
  const type = reader.uint(2);
  const nameHash = reader.uint(2);
  const attributes = reader.uint(4);
  reader.prefixed(2); // authPolicy
  const symmetric = reader.uint(2);
  const scheme = reader.uint(2);
  const hash = reader.uint(2);

  checkKey("ak-fixed-tpm", attributes & (1 << 1));
  checkKey("ak-fixed-parent", attributes & (1 << 4));
  checkKey("ak-origin", attributes & (1 << 5));
  checkKey("ak-restricted", attributes & (1 << 16));
  checkKey("ak-decrypt", !(attributes & (1 << 17)));
  checkKey("ak-sign", attributes & (1 << 18));
  checkKey("ak-name-hash", HASHES[nameHash]);
  checkKey("ak-symmetric", symmetric === NULL);
  checkKey("ak-scheme", type === ECC ? scheme === ECDSA : type === RSA && (scheme === RSASSA || scheme === RSAPSS));
  checkKey("ak-hash", HASHES[hash] && hash !== SM3);

  const material = type === ECC ? await readPoint(reader) : readModulus(reader);
  checkKey("ak-length", reader.exact);
  return { nameHash, scheme, hash, ...material };
}

async function readPoint(reader: Reader): Promise<Material> {
  const bits = CURVE_BITS[reader.uint(2)];
  const kdf = reader.uint(2);
  const coordinates = [reader.prefixed(2), reader.prefixed(2)];
  checkKey("ak-curve", bits !== undefined && kdf === NULL);

  // Importing checks that the point is on the curve.
  const point = concat([[4], padded(coordinates, bits)]);
  const algorithm = { name: "ECDSA", namedCurve: `P-${bits}` };
  const material = await crypto.subtle.importKey("raw", point, algorithm, false, ["verify"]).catch(() => undefined);
  checkKey("ak-point", fit(coordinates, bits) && material);
  return { bits, material };
}

function readModulus(reader: Reader): Material {
  const stated = reader.uint(2);
  const exponent = reader.uint(4) || 65537;
  const modulus = reader.prefixed(2);
  checkKey("ak-rsa-length", stated === 8 * modulus.length);
  const bits = toInteger(modulus).toString(2).length;
  checkKey("ak-rsa-bits", bits >= 2048 && bits <= 4096);
  return { bits, material: { kty: "RSA", n: toJwkInteger(modulus), e: toJwkInteger(fromInteger(exponent, 4)) } };
}

function toJwkInteger(bytes: Bytes): string {
  const encoded = toBase64(bytes.subarray(bytes.findIndex(Boolean)));
  return encoded.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

function fit(numbers: Bytes[], bits: number): boolean {
  return numbers.every((number) => number.length <= Math.ceil(bits / 8));
}

function padded(numbers: Bytes[], bits: number): Bytes {
  return concat(numbers.map((number) => fromInteger(toInteger(number), Math.ceil(bits / 8))));
}

/** Checks a TPMT_SIGNATURE. */
export async function verifySignature(key: AttestationKey, signature: Bytes, message: Bytes): Promise<void> {
  const reader = new Reader(signature);
  const scheme = reader.uint(2);
  const hash = reader.uint(2);
  const ecdsa = key.scheme === ECDSA;
  const numbers = range(ecdsa ? 2 : 1).map(() => reader.prefixed(2));
  check("signature-end", reader.exact);
  check("signature-scheme", scheme === key.scheme && hash === key.hash);
  check("signature-length", !ecdsa || fit(numbers, key.bits));
  const plain = ecdsa ? padded(numbers, key.bits) : numbers[0];
  check("signature", await isSigned(key, plain, message).catch(() => false));
}

/** It rejects if WebCrypto lacks the key's algorithm. */
async function isSigned(key: AttestationKey, signature: Bytes, message: Bytes): Promise<boolean> {
  const { name: hash = "", size = 0 } = HASHES[key.hash] ?? {};
  const name = key.scheme === ECDSA ? "ECDSA" : key.scheme === RSAPSS ? "RSA-PSS" : "RSASSA-PKCS1-v1_5";
  const imported =
    key.material instanceof CryptoKey
      ? key.material
      : await crypto.subtle.importKey("jwk", key.material, { name, hash }, false, ["verify"]);

  // WebCrypto must be told the length of a PSS salt. TPMs use one of the first two.
  const longest = Math.ceil((key.bits - 1) / 8) - size - 2;
  for (const saltLength of key.scheme === RSAPSS ? [size, longest, ...range(longest)] : [0]) {
    if (await crypto.subtle.verify({ name, hash, saltLength }, imported, signature, message)) return true;
  }
  return false;
}
