// The fields of a policy, and their types: docs/spec/policy.md, "Fields".
import { type Bytes, toHex, toText, utf8 } from "../base/bytes.js";
import { type Check, checker } from "./check.js";
import { parseDate } from "./date.js";

const check: Check = checker("policy");

/** Gives an absent value its zero. With `yaml`, every scalar is text. */
type Decoder<T> = (value: unknown, yaml: boolean) => T;

const text: Decoder<string> = (value) => {
  const scalar = value instanceof Uint8Array ? toText(value as Bytes) : (value ?? "");
  check("field-type", typeof scalar === "string");
  return scalar;
};

const integer: Decoder<bigint> = (value, yaml) => {
  const scalar = yaml && typeof value === "string" && /^\d+$/.test(value) ? BigInt(value) : (value ?? 0n);
  check("field-type", typeof scalar === "bigint" && scalar < 2n ** 64n);
  return scalar;
};

const boolean: Decoder<boolean> = (value, yaml) => {
  const scalar = yaml && (value === "true" || value === "false") ? value === "true" : (value ?? false);
  check("field-type", typeof scalar === "boolean");
  return scalar;
};

const hex: Decoder<string> = (value, yaml) => {
  const digits = text(value, yaml).toLowerCase();
  check("field-hex", digits.length % 2 === 0 && /^[\da-f]*$/.test(digits));
  return digits;
};

/** A digest of zeros counts as absent, and is empty. */
const digest: Decoder<string> = (value, yaml) => {
  const digits = hex(value, yaml);
  check("field-digest", value === undefined || digits.length === 64);
  return /[^0]/.test(digits) ? digits : "";
};

/** An argument need not be UTF-8, so it is kept in hexadecimal. */
const argument: Decoder<string> = (value, yaml) =>
  toHex(value instanceof Uint8Array ? (value as Bytes) : utf8(text(value, yaml)));

const date: Decoder<number> = (value, yaml) => {
  const time = parseDate(text(value, yaml));
  check("field-date", !Number.isNaN(time));
  return time;
};

function optional<T>(decode: Decoder<T>): Decoder<T | undefined> {
  return (value, yaml) => (value === undefined || value === null ? undefined : decode(value, yaml));
}

function notNull<T>(decode: Decoder<T>): Decoder<T> {
  return (value, yaml) => {
    check("field-null", value !== null);
    return decode(value, yaml);
  };
}

function list<T>(decode: Decoder<T>): Decoder<T[]> {
  return (value, yaml) => {
    const elements = value ?? [];
    check("field-type", Array.isArray(elements));
    return elements.map((element) => decode(element, yaml));
  };
}

function map<T>(decode: Decoder<T>): Decoder<Map<string, T>> {
  return (value, yaml) => {
    const members = value ?? new Map();
    check("field-type", members instanceof Map);
    return new Map(Array.from(members, ([name, member]) => [text(name, yaml), decode(member, yaml)]));
  };
}

function object<T>(fields: { [Name in keyof T]: Decoder<T[Name]> }): Decoder<T> {
  return (value, yaml) => {
    const members = map((member) => member)(value, yaml);
    const known = [...members.keys()].every((name) => Object.hasOwn(fields, name));
    check("field-known", known);
    const decoders = Object.entries<Decoder<unknown>>(fields);
    return Object.fromEntries(decoders.map(([name, decode]) => [name, decode(members.get(name), yaml)])) as T;
  };
}

const limit = notNull(optional(date));
const validity = { "not-before": limit, expires: limit, revoked: notNull(boolean) };

const image = object({ pcrs: map(hex), applications: list(digest), "early-dma": boolean });

const reference = object({
  name: text,
  monitor: digest,
  image: optional(image),
  programs: list(object({ application: text, digest, args: list(argument) })),
  ...validity,
});

const firmware = object({
  bank: text,
  pcrs: map(hex),
  "pcr4-before-image": hex,
  "allowed-events": list(object({ pcr: integer, digest, name: text })),
  ...validity,
});

const machine = object({
  name: text,
  ak: hex,
  ek: digest,
  tpm: text,
  "certified-by": text,
  "ek-confirmed": boolean,
  "ek-given": boolean,
  firmware: list(firmware),
  references: list(text),
  ...validity,
});

export const decodeFields = object({
  version: integer,
  auditor: text,
  serial: integer,
  expires: limit,
  level: text,
  "allow-sha1": boolean,
  references: list(reference),
  machines: list(machine),
  datasets: map(object({ commitment: digest, publisher: text })),
});

export type PolicyFields = ReturnType<typeof decodeFields>;
export type Reference = ReturnType<typeof reference>;
export type Image = ReturnType<typeof image>;
export type Machine = ReturnType<typeof machine>;
export type Firmware = ReturnType<typeof firmware>;
export type Validity = Pick<Machine, keyof typeof validity>;
