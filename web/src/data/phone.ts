// The rule `phone`. Ports of libphonenumber differ in their parsing and their metadata, and any difference would give
// a verified "not found". So this follows the steps and the metadata of docs/spec/normalisation.md.
import { utf8 } from "../base/bytes.js";
import regions from "../generated/phone-regions.js";
import { unsupported } from "./header.js";
import { percentDecode } from "./percent.js";
import { refuse, trim } from "./text.js";

export interface Region {
  region: string;
  code: number;
  main?: boolean;
  international?: string;
  prefix?: string;
  transform?: string;
  pattern: string;
  lengths: number[];
  local?: number[];
}

/** A national number, and the region in which it is still to be stripped. */
type Parsed = [region: Region, national: string];

const mainRegions = new Map(regions.filter(({ main }) => main).map((region) => [String(region.code), region]));

const SPOILED = /^\+?\d+([.,]\d+)?e[+-]?\d+$|^\+?\d{7,}[.,]0+$/iu;
const NUMBER =
  /^(?:tel:)?'?([\p{Nd} +＋()（）./[\]-]+?)(?:[ ,;]*(?:(?:ext\.?|ext=|extension|x|#) *\d{1,20}#?)?| *[pw][pw\d*#]*)$/iu;

function invalid(): never {
  return refuse("not a phone number");
}

export function phoneRule(name: string): (key: string) => string {
  const home = regions.find(({ region }) => region === name.toUpperCase() && region !== "001");
  if (name && !home) throw unsupported("region");

  return (key) => {
    const [region, digits] = parse(extractNumber(key), home);
    if (digits.length < 2) invalid();
    const stripped = strip(digits, region);
    const national = isPossible(stripped, region) || isTooLong(stripped, region) ? stripped : digits;

    const form = `+${region.code}${national}`;
    if (isPossible(national, mainRegions.get(String(region.code)) ?? region)) return form;
    const oldMexican = /^\+52(?:1|01|044|045)(\d{10})$/.exec(form);
    return oldMexican ? `+52${oldMexican[1]}` : refuse("too short or too long for a phone number");
  };
}

/** Steps 1 to 6 of the rule. */
function extractNumber(key: string): string {
  // The patterns below take quadratic time, and no real number is near this long.
  if (key.length > 4096) invalid();
  const spaced = key.replace(/\p{Cf}/gu, "").replace(/\p{Zs}/gu, " ");
  const plain = trim(spaced.replace(/[\p{Pd}\u2212]/gu, "-"));
  if (SPOILED.test(plain)) refuse("a spreadsheet has rounded this phone number");

  const text = /^tel:/i.test(plain) ? percentDecode(plain) : plain;
  const parameters = /(;[a-z-]+=[^;, ]*)+$/iu.exec(text)?.[0] ?? "";
  const [, number] = NUMBER.exec(text.slice(0, text.length - parameters.length)) ?? invalid();
  const context = /;phone-context=([^;]*)/iu.exec(parameters)?.[1];
  if (context === undefined || /[+＋]/.test(number)) return number;
  return /^\+[\d.()-]*$/.test(context) ? `${context} ${number}` : invalid();
}

/** Steps 1 to 6 of "Parsing". */
function parse(number: string, home: Region | undefined): Parsed {
  const [, plus, rest] = /^[^\p{Nd}+＋]*([+＋]*)([^+＋]*)$/u.exec(number) ?? invalid();
  const digits = (rest.match(/\p{Nd}/gu) ?? []).map(toAsciiDigit).join("");
  if (utf8(number).length > 250 || digits.length < 3) invalid();

  const international = plus ? readCode(digits) : undefined;
  if (international) return international;
  if (!home) return refuse("no known country code");

  const abroad = new RegExp(`^(?:${home.international ?? "(?!)"})`).exec(digits)?.[0];
  if (abroad !== undefined && digits[abroad.length] !== "0") return readCode(digits.slice(abroad.length)) ?? invalid();

  const code = String(home.code);
  if (digits.startsWith(code)) {
    const national = strip(digits.slice(code.length), home);
    const better = (!fits(digits, home) && fits(national, home)) || isTooLong(digits, home);
    if (better) return [mainRegions.get(code) ?? home, national];
  }
  return plus ? invalid() : [home, digits];
}

function toAsciiDigit(digit: string): number {
  const point = digit.charCodeAt(0);
  const zero = [0x30, 0x660, 0x6f0, 0xff10].find((start) => point >= start && point < start + 10);
  return point - (zero ?? invalid());
}

function readCode(digits: string): Parsed | undefined {
  for (const length of [1, 2, 3]) {
    const region = mainRegions.get(digits.slice(0, length));
    if (region) return [region, digits.slice(length)];
  }
  return undefined;
}

function strip(digits: string, region: Region): string {
  const prefix = new RegExp(`^(?:${region.prefix ?? "(?!)"})`);
  const match = prefix.exec(digits);
  if (!match) return digits;
  const stripped = digits.replace(prefix, match.at(-1) === undefined ? "" : (region.transform ?? ""));
  return fits(digits, region) && !fits(stripped, region) ? digits : stripped;
}

function fits(national: string, region: Region): boolean {
  return new RegExp(`^(?:${region.pattern})$`).test(national);
}

function isPossible({ length }: string, region: Region): boolean {
  return !region.local?.includes(length) && region.lengths.includes(length);
}

function isTooLong({ length }: string, region: Region): boolean {
  return !region.local?.includes(length) && length > Math.max(...region.lengths);
}
