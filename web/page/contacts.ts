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
    return readTable(text.replace(/\r\n?/g, "\n"), rule);
  }
  return [{ label: "Lines", contacts: linesOf(text).map((item) => ({ item, name: "" })) }];
}

export function linesOf(text: string): string[] {
  return text
    .split(/\r\n?|\n/)
    .map((line) => line.trim())
    .filter((line) => line !== "");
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

/** How the items of a rule, and the headings above them, tend to look. */
interface Look {
  label: string;
  heading: RegExp;
  item: RegExp;
}

const looks: Partial<Record<Rule, Look>> = {
  phone: {
    label: "Every phone number",
    heading: /phone|mobile|\btel(efon)?\b|\bcell\b/i,
    // Seven digits, unless they are a date.
    item: /^(?!\d{1,4}([-./])\d\d?\1\d{1,4}(\s|$))([^\p{L}\d]*\d){7}/u,
  },
  email: { label: "Every email address", heading: /e-?mail/i, item: /\S@\S/ },
};
const notItemHeading = /type|label|phonetic|display/i;
const nameHeading = /^((first|given|last|family|full) ?)?name$/i;

function readTable(text: string, rule: Rule): Reading[] {
  const rows = parseRows(text);
  const look = looks[rule];
  const contacts = look ? everyItem(rows, look) : [];
  return look && contacts.length > 0 ? [{ label: look.label, contacts }, ...everyColumn(rows)] : everyColumn(rows);
}

/** Takes what looks like an item, in any column, and whatever stands under a heading for items. */
function everyItem(rows: string[][], look: Look): Contact[] {
  const isItem = (cell: string) => look.item.test(cell.slice(0, 100));
  const isItemHeading = (cell = "") => look.heading.test(cell) && !notItemHeading.test(cell);
  // The header lies above the first item, and perhaps below a title.
  const firstItem = rows.findIndex((row) => row.some(isItem));
  const above = firstItem < 0 ? rows : rows.slice(0, firstItem);
  const at = above.findLastIndex((row) => row.some((cell) => isItemHeading(cell) || nameHeading.test(cell)));
  const header = at < 0 ? [] : rows[at];

  return rows.slice(at + 1).flatMap((row) => {
    const name = row.filter((cell, i) => cell !== "" && nameHeading.test(header[i] ?? "")).join(" ");
    const cells = row.filter((cell, i) => isItemHeading(header[i]) || isItem(cell));
    return cells.flatMap(itemsOf).map((item) => ({ item, name }));
  });
}

function parseRows(text: string): string[][] {
  const excel = /^sep=(.)\n/i.exec(text);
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
