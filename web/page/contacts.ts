import Papa from "papaparse";

import type { Rule } from "../src/index.js";

export interface Contact {
  item: string;
  /** Whose it is, or empty. */
  name: string;
}

/** One way to take items from a file. The visitor chooses if there are several, and the first is the likeliest. */
export interface Reading {
  label: string;
  contacts: Contact[];
}

/** Reads vCards, a table or a list. */
export function readContacts(text: string, fileName: string, rule: Rule): Reading[] {
  if (/^\s*BEGIN:VCARD/i.test(text)) {
    return [{ label: "Contacts", contacts: readCards(text, rule) }];
  }
  if (/\.[ct]sv$/i.test(fileName)) {
    return readTable(text, rule);
  }
  return [{ label: "Lines", contacts: linesOf(text).map((item) => ({ item, name: "" })) }];
}

export function linesOf(text: string): string[] {
  return text.split(/\r\n?|\n/).filter((line) => line.trim() !== "");
}

const cardProperties: Partial<Record<Rule, string>> = { phone: "TEL", email: "EMAIL" };

function readCards(text: string, rule: Rule): Contact[] {
  const wanted = cardProperties[rule] ?? "FN";
  const unfolded = text.replace(/\r?\n[ \t]/g, "");
  return unfolded.split(/^END:VCARD/im).flatMap((card) => {
    const name = valuesOf(card, "FN").at(0) ?? "";
    return valuesOf(card, wanted).map((item) => ({ item, name }));
  });
}

function valuesOf(card: string, property: string): string[] {
  const pattern = new RegExp(`^(?:[\\w-]+\\.)?${property}(;(?:"[^"]*"|[^":\\r\\n])*)?:((?:=\\r?\\n|.)*)`, "gim");
  return Array.from(card.matchAll(pattern), ([, parameters = "", value]) => {
    const decoded = /QUOTED-PRINTABLE/i.test(parameters) ? decodeQuotedPrintable(value) : value;
    return decoded.replace(/\\([\\,;])/g, "$1").trim();
  }).filter((value) => value !== "");
}

/** Android writes names so. */
function decodeQuotedPrintable(value: string): string {
  const units = value.replace(/=\r?\n/g, "").match(/=[0-9A-F]{2}|./gi) ?? [];
  const bytes = units.map((unit) => (unit.length === 3 ? parseInt(unit.slice(1), 16) : unit.charCodeAt(0)));
  return new TextDecoder().decode(Uint8Array.from(bytes));
}

const itemHeadings: Partial<Record<Rule, RegExp>> = { phone: /phone|mobile|\btel|\bcell/i, email: /e-?mail/i };
const notItemHeading = /type|label|phonetic|display|[\d@].*[\d@]|@/i;
const nameHeading = /^((first|given|last|family|full) ?)?name$/i;

/** A title may stand above a table's header. */
const rowsBeforeHeader = 10;

function readTable(text: string, rule: Rule): Reading[] {
  const rows = parseRows(text);
  const readings = everyColumn(rows);
  const isItemHeading = (cell: string) => (itemHeadings[rule]?.test(cell) ?? false) && !notItemHeading.test(cell);
  const width = rows.reduce((most, row) => Math.max(most, filled(row)), 0);
  const isHeader = (row: string[]) => row.some(isItemHeading) && filled(row) >= Math.min(width, 2);
  const at = rows.slice(0, rowsBeforeHeader).findIndex(isHeader);
  if (at < 0) {
    return readings;
  }

  const header = rows[at];
  const contacts = rows.slice(at + 1).flatMap((row) => {
    const name = row.filter((cell, i) => cell !== "" && nameHeading.test(header[i] ?? "")).join(" ");
    const cells = row.filter((_, i) => isItemHeading(header[i] ?? ""));
    return cells.flatMap(itemsOf).map((item) => ({ item, name }));
  });
  return [{ label: header.filter(isItemHeading).join(", "), contacts }, ...readings];
}

function parseRows(text: string): string[][] {
  const excel = /^sep=(.)\r?\n/i.exec(text);
  const { data, errors } = Papa.parse<string[]>(text.slice(excel?.[0].length), {
    delimiter: excel?.[1] ?? delimiterOf(text),
    skipEmptyLines: "greedy",
    transform: (cell) => cell.trim(),
  });
  // An open quote would swallow the rows after it.
  const fault = errors.find((error) => error.type === "Quotes");
  if (fault) {
    throw new Error(`Row ${(fault.row ?? 0) + 1} has a quotation mark out of place.`);
  }
  return data;
}

/** The parser's own guess fails on a title above the header. This takes what divides the most rows. */
function delimiterOf(text: string): string {
  const divided = (delimiter: string) =>
    Papa.parse<string[]>(text, { delimiter, preview: 100 }).data.filter((row) => row.length > 1).length;
  return ["\t", ";", ","].reduce((best, other) => (divided(other) > divided(best) ? other : best));
}

function filled(row: string[]): number {
  return row.filter((cell) => cell !== "").length;
}

/** Keeps the first row, which may be a header and may be a contact. The visitor sees it, and can remove it. */
function everyColumn(rows: string[][]): Reading[] {
  const width = rows.reduce((most, row) => Math.max(most, row.length), 0);
  return Array.from({ length: width }, (_, column) => {
    const contacts = rows.flatMap((row) => itemsOf(row[column] ?? "")).map((item) => ({ item, name: "" }));
    return { label: `Column ${column + 1}: ${contacts.at(0)?.item ?? ""}`, contacts };
  }).filter((reading) => reading.contacts.length > 0);
}

/** Google's export joins several values in one cell. */
function itemsOf(cell: string): string[] {
  return cell.split(" ::: ").flatMap(linesOf);
}
