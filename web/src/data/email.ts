// The rule `email`.
import { utf8 } from "../base/bytes.js";
import { toAscii } from "./idna.js";
import { lower } from "./lower.js";
import { refuse } from "./text.js";

export function email(key: string): string {
  const text = lower(key);
  const opening = text.lastIndexOf("<");
  const bracketed = text.endsWith(">") && opening >= 0 && text.indexOf(">") > opening;
  const address = (bracketed ? text.slice(opening + 1, -1) : text).replace(/^mailto:/, "");

  const [, local, rest] = /^([^@<>,;\p{White_Space}]+)@(.*)$/su.exec(address) ?? refuse("not an email address");
  const domain = toAscii(rest.replace(/\.$/, ""));
  if (!/^[a-z\d.-]+$/.test(domain) || !domain.split(".").every(isValidLabel)) refuse("not a valid domain name");
  return `${local}@${domain}`;
}

/** What CheckHyphens and UseSTD3ASCIIRules add to a URL parser's checks. */
function isValidLabel(encoded: string): boolean {
  const label = encoded.startsWith("xn--") ? decodePunycode(encoded.slice(4)) : encoded;
  const [, , third, fourth] = utf8(label);
  const needless = label !== encoded && !/[\x80-\uffff]/.test(label);
  return !needless && !/^-|-$|[≠≮≯]/.test(label) && !(third === 0x2d && fourth === 0x2d);
}

/** RFC 3492, section 6.2. It gives nothing for text that is not Punycode. */
function decodePunycode(encoded: string): string {
  const delimiter = encoded.lastIndexOf("-");
  const output = Array.from(encoded.slice(0, Math.max(delimiter, 0)));
  let n = 128;
  let bias = 72;
  for (let at = delimiter + 1, i = 0; at < encoded.length; i++) {
    const old = i;
    for (let weight = 1, k = 36; ; k += 36) {
      if (at === encoded.length) return "";
      const digit = (parseInt(encoded[at++], 36) + 26) % 36;
      const threshold = Math.min(Math.max(k - bias, 1), 26);
      i += digit * weight;
      if (digit < threshold) break;
      weight *= 36 - threshold;
    }
    const places = output.length + 1;
    bias = adapt(i - old, places, old === 0);
    n += Math.floor(i / places);
    i %= places;
    if (!(n <= 0x10ffff)) return "";
    output.splice(i, 0, String.fromCodePoint(n));
  }
  return output.join("");
}

function adapt(distance: number, places: number, first: boolean): number {
  let delta = Math.floor(Math.min(distance, 2 ** 32) / (first ? 700 : 2));
  delta += Math.floor(delta / places);
  let k = 0;
  for (; delta > 455; k += 36) delta = Math.floor(delta / 35);
  return k + Math.floor((36 * delta) / (delta + 38));
}
