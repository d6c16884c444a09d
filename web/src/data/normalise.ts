// docs/spec/normalisation.md. What is loaded follows from the header alone, so it tells nobody of a key.
import { type Bytes, toHex, utf8 } from "../base/bytes.js";
import { hash } from "../base/hash.js";
import { InputError } from "../errors.js";
import type { Rule, Skipped } from "../types.js";
import { type Header, unsupported } from "./header.js";
import { refuse, requireUnicode } from "./text.js";

type Transform = (key: string) => string | Promise<string>;

export function ruleOf({ rule, region }: Pick<Header, "rule" | "region">): Rule {
  const known = (["none", "lower", "email", "phone", "hibp"] as const).find((name) => name === (rule || "none"));
  if (!known || (region && known !== "phone")) throw unsupported("normalisation rule");
  return known;
}

/** Gives the function from a key to its normal form, which throws an InputError if there is none. */
export async function loadRule(header: Pick<Header, "rule" | "region">): Promise<(key: string) => Promise<Bytes>> {
  const transform = await loadTransform(ruleOf(header), header.region);
  return async (key) => utf8((await transform(key)) || refuse("empty"));
}

async function loadTransform(rule: Rule, region: string): Promise<Transform> {
  switch (rule) {
    case "none":
      return (key) => key;
    case "lower":
      return (await import("./lower.js")).lower;
    case "email":
      return (await import("./email.js")).email;
    case "phone":
      return (await import("./phone.js")).phoneRule(region);
    case "hibp":
      return async (key) => toHex(await hash("SHA-1", key)).toUpperCase();
  }
}

/** Reads each of a caller's keys. One that is skipped leaves a hole. */
export async function readEach<T>(keys: readonly string[], skip: boolean, read: (key: string) => T | Promise<T>) {
  const forms: (T | undefined)[] = [];
  const skipped: Skipped[] = [];
  for (const [index, key] of keys.entries()) {
    try {
      requireUnicode(key);
      forms.push(await read(key));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      if (!skip) throw new InputError(`the input at index ${index} is invalid: ${error.message}`, index);
      forms.push(undefined);
      skipped.push({ index, reason: error.message });
    }
  }
  return { forms, skipped };
}
