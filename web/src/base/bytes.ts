export type Bytes = Uint8Array<ArrayBuffer>;

export const EMPTY: Bytes = new Uint8Array();

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export function utf8(text: string): Bytes {
  return encoder.encode(text);
}

/** Bytes that are not UTF-8 become U+FFFD. */
export function toText(bytes: Bytes): string {
  return decoder.decode(bytes);
}

export function isUtf8(bytes: Bytes): boolean {
  return equal(utf8(toText(bytes)), bytes);
}

/** A string stands for its UTF-8. */
export type Part = Bytes | readonly number[] | string;

export function concat(parts: readonly Part[]): Bytes {
  const arrays = parts.map((part) => (typeof part === "string" ? utf8(part) : part));
  const joined = new Uint8Array(sum(arrays.map((array) => array.length)));
  let offset = 0;
  for (const array of arrays) {
    joined.set(array, offset);
    offset += array.length;
  }
  return joined;
}

export function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

export function range(count: number): number[] {
  return Array.from({ length: count }, (_, i) => i);
}

export function bitLength(number: number): number {
  return number === 0 ? 0 : number.toString(2).length;
}

/** Reads all of `a`, wherever the first difference is. */
export function equal(a: Bytes, b: Bytes): boolean {
  let difference = a.length ^ b.length;
  for (let i = 0; i < a.length; i++) difference |= a[i] ^ b[i];
  return difference === 0;
}

/** Orders strings of bytes, as a dictionary does. */
export function compare(a: Bytes, b: Bytes): number {
  for (let i = 0; i < a.length && i < b.length; i++) {
    if (a[i] !== b[i]) return a[i] - b[i];
  }
  return a.length - b.length;
}

export function toHex(bytes: Bytes): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** The text must be pairs of hexadecimal digits. */
export function fromHex(text: string): Bytes {
  return Uint8Array.from(text.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

export function toBase64(bytes: Bytes): string {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/** Takes only the standard alphabet, with padding. */
export function fromBase64(text: string): Bytes | undefined {
  if (text.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(text)) return undefined;
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}

/** Writes a big-endian integer. */
export function fromInteger(value: number | bigint, size: number): Bytes {
  return Uint8Array.from(range(size), (i) => Number((BigInt(value) >> BigInt(8 * (size - 1 - i))) & 255n));
}

/** Reads a big-endian integer. */
export function toInteger(bytes: Bytes): bigint {
  return bytes.reduce((value, byte) => (value << 8n) | BigInt(byte), 0n);
}

export function random(size: number): Bytes {
  return crypto.getRandomValues(new Uint8Array(size));
}
