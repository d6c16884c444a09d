// Text as Unicode 15.0 has it: docs/spec/normalisation.md, "Text".
import { InputError } from "../errors.js";

/** Refuses a key. The reason must not quote it. */
export function refuse(reason: string): never {
  throw new InputError(reason);
}

/** Refuses what TextEncoder would silently change. */
export function requireUnicode(text: unknown): asserts text is string {
  if (typeof text !== "string") refuse("not a string");
  if (/\p{Cs}/u.test(text)) refuse("not valid Unicode");
}

export function trim(text: string): string {
  // The lookbehind keeps the time linear in a long run of spaces.
  return text.replace(/^\p{White_Space}+|(?<!\p{White_Space})\p{White_Space}+$/gu, "");
}

/** Capitals that are newer than Unicode 15.0. */
const NEWER = /[\u1c89\ua7cb\ua7cc\ua7ce\ua7d2\ua7d4\ua7da\ua7dc\u{10d50}-\u{10d65}\u{16ea0}-\u{16eb8}]/u;

/** Each code point's simple mapping. */
export function lowerCase(text: string): string {
  return text.replaceAll("İ", "i").replace(/./gsu, (letter) => (NEWER.test(letter) ? letter : letter.toLowerCase()));
}
