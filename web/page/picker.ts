import type { Rule } from "../src/index.js";
import { linesOf, readContacts, type Contact, type Reading } from "./contacts.js";
import { counted, element, field, notice } from "./dom.js";

const maxFileSize = 64 << 20;
const nouns: Partial<Record<Rule, string>> = { phone: "Phone numbers", email: "Email addresses" };

/** Takes contacts from a file, and shows them as lines that the visitor can check and change before any is matched. */
export class ContactPicker {
  readonly fields: HTMLElement[];
  private readonly file = element("input", { id: "file", type: "file", accept: ".vcf,.csv,.tsv,.txt,text/*" });
  private readonly column = element("select", { id: "column" });
  private readonly columnField = field("Column", "Choose the part of the file to match.", this.column);
  private readonly message = element("div", { role: "status" });
  private readonly lines = element("textarea", { id: "items", rows: "6", required: "", spellcheck: "false" });
  private readings: Reading[] = [];
  /** The names of those who have each item. */
  private readonly names = new Map<string, Set<string>>();

  constructor(private readonly rule: Rule) {
    this.columnField.hidden = true;
    this.fields = [
      field("A file of contacts", "A vCard, a CSV file or a list. It stays on this device.", this.file),
      this.columnField,
      this.message,
      field(nouns[rule] ?? "Items", "Or type them here, one a line.", this.lines),
    ];
    this.file.addEventListener("change", () => void this.load());
    this.column.addEventListener("change", () => {
      this.show();
    });
  }

  contacts(): Contact[] {
    return linesOf(this.lines.value).map((item) => ({ item, name: [...(this.names.get(item) ?? [])].join(", ") }));
  }

  private async load(): Promise<void> {
    const file = this.file.files?.item(0);
    if (!file) {
      return;
    }
    let fault: string | undefined;
    try {
      this.readings = readContacts(await textOf(file), file.name, this.rule);
    } catch (error) {
      this.readings = [];
      fault = error instanceof Error ? error.message : String(error);
    }
    this.column.replaceChildren(...this.readings.map((reading) => element("option", {}, reading.label)));
    this.columnField.hidden = this.readings.length < 2;
    this.show();
    if (fault !== undefined) {
      this.message.replaceChildren(notice(`The file cannot be read. ${fault}`));
    }
  }

  private show(): void {
    const contacts = this.readings.at(this.column.selectedIndex)?.contacts ?? [];
    // Bytes of another encoding would become a verified miss.
    if (contacts.some(({ item }) => item.includes("\ufffd"))) {
      this.lines.value = "";
      this.message.replaceChildren(notice("The file is not in UTF-8. Save it as “CSV UTF-8”, and choose it again."));
      return;
    }
    this.names.clear();
    for (const { item, name } of contacts.filter((contact) => contact.name !== "")) {
      this.names.set(item, (this.names.get(item) ?? new Set<string>()).add(name));
    }
    this.lines.value = contacts.map(({ item }) => item).join("\n");
    this.message.replaceChildren(element("p", {}, `${counted(contacts.length, "line")} taken from the file.`));
  }
}

async function textOf(file: File): Promise<string> {
  if (file.size > maxFileSize) {
    throw new Error(`It is over ${maxFileSize >> 20} MiB.`);
  }
  // Unlike File.text, a FileReader follows the byte order mark of UTF-16.
  const reader = new FileReader();
  reader.readAsText(file);
  await new Promise((resolve) => {
    reader.onloadend = resolve;
  });
  if (typeof reader.result !== "string" || reader.result.includes("\0")) {
    throw new Error("It is not text: export it as a vCard or as CSV.");
  }
  return reader.result;
}
