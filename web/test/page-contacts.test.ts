import assert from "node:assert/strict";
import { test } from "node:test";
import { readContacts } from "../page/contacts.js";
import type { Rule } from "../src/index.js";

/** The likeliest reading, as "name: item". */
function read(text: string, fileName: string, rule: Rule = "phone"): string[] {
  return readContacts(text, fileName, rule)[0].contacts.map(({ name, item }) => `${name}: ${item}`);
}

const both = ["Ada Lovelace: 07700 900123", "Zoë: +44 7700 900456"];

const files: Record<string, string> = {
  "plain.csv": "Name,Phone\nAda Lovelace,07700 900123\nZoë,+44 7700 900456\n",
  "semicolons.csv": "NAME;TELEFON\r\nAda Lovelace; 07700 900123\r\n;\r\n\r\nZoë;+44 7700 900456",
  "excel.csv": "sep=;\nName;Mobile\nAda Lovelace;07700 900123\nZoë;+44 7700 900456\n",
  "tabs.tsv": "Phone\tName\n07700 900123\tAda Lovelace\n+44 7700 900456\tZoë\n",
  "titled.csv": "My phone book,\n,\nName,Phone\nAda Lovelace,07700 900123\nZoë,+44 7700 900456\n",
  "short title.csv": "Phone book\n\nName;Phone\nAda Lovelace;07700 900123\nZoë;+44 7700 900456\n",
  "mixed line ends.csv": "Name,Phone\r\nAda Lovelace,07700 900123\nZoë,+44 7700 900456\n",
  "any heading.csv": "Name,Born,Home,Mobile\nAda Lovelace,1815-12-10,07700 900123,\nZoë,1/12/2001,,+44 7700 900456\n",
  "google.csv":
    "First Name,Last Name,Phonetic First Name,Notes,Phone 1 - Label,Phone 1 - Value\n" +
    'Ada,Lovelace,ayda,"two\nlines",Mobile,07700 900123\nZoë,,,,Home,+44 7700 900456\n',
  "apple.vcf":
    "BEGIN:VCARD\r\nVERSION:3.0\r\nFN:Ada Love\r\n lace\r\nitem1.TEL;type=CELL:07700 900123\r\nEND:VCARD\r\n" +
    'BEGIN:VCARD\r\nTEL;TYPE="work,voice":+44 7700 900456\r\nFN:Zoë\r\nEMAIL:z@example.org\r\nEND:VCARD\r\n',
  "android.txt":
    "BEGIN:VCARD\nFN:Ada Lovelace\nPHOTO;ENCODING=BASE64:AA==\nTEL;CELL:07700 900123\nEND:VCARD\n" +
    "begin:vcard\nFN;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:=5A=6F=\n=C3=AB\ntel:+44 7700 900456\nend:vcard\n",
};

for (const [name, text] of Object.entries(files)) {
  test(`${name} gives both contacts`, () => {
    assert.deepEqual(read(text, name), both);
  });
}

test("a contact is not taken for the header", () => {
  assert.deepEqual(read("Bo,07700 900123\nTel Aviv office,07700 900456\n", "a.csv"), [
    ": 07700 900123",
    ": 07700 900456",
  ]);
});

test("a cell may hold several numbers", () => {
  assert.deepEqual(read("Name,Phone\nAda,1 ::: 2\n", "a.csv"), ["Ada: 1", "Ada: 2"]);
});

test("the rule chooses what is taken", () => {
  assert.deepEqual(read(files["apple.vcf"], "a.vcf", "email"), ["Zoë: z@example.org"]);
  assert.deepEqual(read("Name,E-mail 1 - Value,Phone\nZoë,z@example.org,1\n", "a.csv", "email"), [
    "Zoë: z@example.org",
  ]);
});

test("a table without a known header loses no row, and offers each column", () => {
  const readings = readContacts("Marcella,ann@email.example\nBo,bo@example.org\n", "a.csv", "email");
  assert.deepEqual(
    readings.map(({ contacts }) => contacts.map(({ item }) => item)),
    [
      ["ann@email.example", "bo@example.org"],
      ["Marcella", "Bo"],
      ["ann@email.example", "bo@example.org"],
    ],
  );
});

test("a list is its lines", () => {
  assert.deepEqual(read("Smith, Ann\r\n\r\nBo ", "a.txt", "lower"), [": Smith, Ann", ": Bo"]);
});

test("an open quote is refused", () => {
  assert.throws(() => read('Name,Phone\n"Ada,1\nBo,2\n', "a.csv"), /quotation mark/);
});
