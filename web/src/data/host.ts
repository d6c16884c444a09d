// docs/spec/match.md, "Host names".
import { type Bytes, utf8 } from "../base/bytes.js";
import { groupsOf, parseIpv6 } from "./address.js";
import { toAscii } from "./idna.js";
import { percentDecode } from "./percent.js";
import { refuse, trim } from "./text.js";

export function hostPoint(key: string): Bytes {
  const labels = normalise(hostOf(trim(key))).split(".");
  return utf8(`${labels.reverse().join(".")}.`);
}

/** Steps 1 to 4. */
function hostOf(key: string): string {
  const rest = key.replace(/^[a-z][a-z\d+.-]*:\/\//i, "");
  const [authority] = rest.split(/[/\\?#]/, 1);
  const withPort = authority.slice(authority.lastIndexOf("@") + 1);
  const mayHavePort = withPort.split(":").length === 2 || withPort.includes("]:");
  const host = mayHavePort ? withPort.replace(/:\d*$/, "") : withPort;

  const mistypedScheme = rest === key && authority !== rest && !/[.。]/.test(host);
  return host && !mistypedScheme ? host : refuse("no host name");
}

/** Steps 5 to 9. */
function normalise(host: string): string {
  const address = parseIpv6(host.replace(/^[[\]]+|[[\]]+$/g, ""));
  if (address) return `[${groupsOf(address).join(":")}]`;
  if (utf8(host).length > 3036) refuse("too long for a host name");

  const decoded = percentDecode(host);
  const ascii = /[\x80-\uffff]/.test(decoded) ? toAscii(decoded) : decoded.toLowerCase();
  const name = ascii.replace(/^\.|\.$/g, "");
  const valid = name.length <= 253 && name.split(".").every((label) => /^[\w-]{1,63}$/.test(label));
  return valid ? name : refuse("not a valid host name");
}
