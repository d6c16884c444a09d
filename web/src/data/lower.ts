// The rule `lower`.
import gaps from "../generated/assigned.js";
import { lowerCase, refuse, trim } from "./text.js";

/** A run of the characters that Unicode 15.0 assigns. The gaps lead to each range's start, and then past its end. */
const ASSIGNED = (() => {
  let edge = 0;
  const bounds = gaps.map((gap, i) => {
    edge += gap;
    return i % 2 === 0 ? `\\u{${edge.toString(16)}}-` : `\\u{${(edge - 1).toString(16)}}`;
  });
  return new RegExp(`[${bounds.join("")}]+`, "gu");
})();

/** Every run that the stream-safe format would cut matches this, once decomposed. */
const LONG_RUN = /[\p{M}\u1160-\u11ff]{30}/u;

export function lower(key: string): string {
  // Newer characters combine with nothing, whatever this engine knows of them.
  return trim(key).replace(ASSIGNED, (run) => {
    const lowered = lowerCase(run);
    if (LONG_RUN.test(lowered.normalize("NFKD"))) refuse("too many combining marks in a row");
    return lowered.normalize("NFC");
  });
}
