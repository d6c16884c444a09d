import { refuse } from "./text.js";

/** Decodes %XX once. The result must be UTF-8. */
export function percentDecode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return refuse("a % starts no valid escape");
  }
}
