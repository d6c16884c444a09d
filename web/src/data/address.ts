// IP addresses, as 4 or 16 bytes: docs/spec/match.md, "Addresses".
import { type Bytes, concat, fromHex, range, toHex } from "../base/bytes.js";
import { refuse, trim } from "./text.js";

const MAPPED = "00000000000000000000ffff";

function parseIpv4(text: string): Bytes | undefined {
  const numbers = text.split(".");
  const valid = numbers.length === 4 && numbers.every((n) => /^(0|[1-9]\d{0,2})$/.test(n) && Number(n) < 256);
  return valid ? Uint8Array.from(numbers, Number) : undefined;
}

/** Drops a zone. */
export function parseIpv6(written: string): Bytes | undefined {
  const text = written.replace(/%.+$/s, "").replace(/(?<=:)\d+\.[\d.]*$/, (dotted) => {
    const ipv4 = parseIpv4(dotted);
    return ipv4 ? groupsOf(ipv4).join(":") : dotted;
  });
  const halves = text.split("::").map((half) => (half ? half.split(":") : []));
  const missing = 8 - halves.flat().length;
  if (halves.length > 2 || (halves.length === 2 ? missing < 1 : missing !== 0)) return undefined;

  const groups = [halves[0], range(missing).map(() => "0"), ...halves.slice(1)].flat();
  if (!groups.every((group) => /^[\da-f]{1,4}$/i.test(group))) return undefined;
  return fromHex(groups.map((group) => group.padStart(4, "0")).join(""));
}

/** Groups of four hexadecimal digits. */
export function groupsOf(address: Bytes): string[] {
  return toHex(address).match(/.{4}/g) ?? [];
}

function parseAddress(text: string): Bytes | undefined {
  return parseIpv4(text) ?? parseIpv6(text);
}

function parseKey(key: string): Bytes | undefined {
  const [, host = "", port] = /^(.*):(\d+)$/s.exec(key) ?? [];
  const withPort = parseIpv4(host) ?? parseIpv6(/^\[(.*)\]$/s.exec(host)?.[1] ?? "");
  if (withPort && Number(port) < 65536) return withPort;

  if (key.endsWith("/32") && parseIpv4(key.slice(0, -3))) return parseIpv4(key.slice(0, -3));
  if (key.endsWith("/128") && !key.includes("%")) return parseIpv6(key.slice(0, -4));

  const [, first = "", last = ""] = /^([^–-]*)[–-](.*)$/s.exec(key) ?? [];
  if (parseAddress(trim(first)) && parseAddress(trim(last))) return undefined;
  return parseAddress(key.replace(/^\[(.*)\]$/s, "$1"));
}

export function addressPoint(key: string): Bytes {
  const address = parseKey(trim(key)) ?? refuse("not one IP address");
  const isIpv4 = address.length === 4 || toHex(address).startsWith(MAPPED);
  return isIpv4 ? concat([[4], address.subarray(-4)]) : concat([[6], address]);
}

/** IPv6 is written as in RFC 5952. */
export function formatAddress(address: Bytes): string {
  if (address.length === 4) return address.join(".");
  if (toHex(address).startsWith(MAPPED)) return `::ffff:${address.subarray(12).join(".")}`;

  const groups = groupsOf(address).map((group) => parseInt(group, 16).toString(16));
  const text = `:${groups.join(":")}:`;
  const runs = text.match(/:0(:0)+:/g) ?? [];
  const longest = runs.sort((a, b) => b.length - a.length).at(0);
  return (longest ? text.replace(longest, "::") : text).replace(/^:(?!:)|(?<!:):$/g, "");
}
