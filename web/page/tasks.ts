import type { Argos, CallOptions, DatasetKind, Description, Result, Row, Skipped } from "../src/index.js";
import type { Contact } from "./contacts.js";
import { counted, element, field, isolated, notice, table } from "./dom.js";
import { ContactPicker } from "./picker.js";

/** A verified answer, for a person. */
export interface Answer {
  heading: string;
  /** Whether it is bad news. */
  bad?: boolean;
  body: HTMLElement[];
  result: Result;
  /** What the server counted, such as "lookup". */
  unit: string;
}

/** A form for one dataset. */
export interface Task {
  title: string;
  action: string;
  fields: HTMLElement[];
  ask(options: CallOptions): Promise<Answer>;
}

type TaskMaker = (argos: Argos, description: Description) => Task;

export const taskMakers: Record<DatasetKind, TaskMaker> = {
  passwords: passwordTask,
  keys: lookupTask,
  ip: lookupTask,
  domain: lookupTask,
  index: indexTask,
  set: matchTask,
};

// A browser's spelling check can send what is typed to its maker.
const textInput = { required: "", autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

function passwordTask(argos: Argos, { dataset }: Description): Task {
  const input = element("input", { ...textInput, id: "password", type: "password" });
  return {
    title: "Check a password",
    action: "Check",
    fields: [field("Password", "No part of it, or of its hash, leaves this device unencrypted.", input)],
    async ask(options) {
      const result = await argos.checkPassword(dataset.name, input.value, options);
      if (result.breached) {
        const advice = element("p", {}, "Attackers try such passwords first. Change it wherever you use it.");
        return { heading: "This password has been breached", bad: true, body: [advice], result, unit: "check" };
      }
      const advice = element("p", {}, "That does not make it strong, or safe to use twice.");
      const notes = result.notes.map((note) => notice(sentence(note.message)));
      return { heading: "This password is not on the list", body: [advice, ...notes], result, unit: "check" };
    },
  };
}

function lookupWording({ kind, key, records }: Description): { title: string; label: string; hint: string } {
  switch (kind) {
    case "ip":
      return { title: "Look up an address", label: "IP address", hint: "The smallest network that holds it answers." };
    case "domain":
      return { title: "Look up a domain", label: "Domain or URL", hint: "A listed domain covers its subdomains." };
    default:
      return {
        title: "Look up a record",
        label: capitalised(key || "key"),
        hint: `There are ${counted(records, "key")}.`,
      };
  }
}

function lookupTask(argos: Argos, description: Description): Task {
  const { title, label, hint } = lookupWording(description);
  const input = element("input", { ...textInput, id: "key", type: "text" });
  const isList = description.kind !== "keys";
  const columns = [isList ? "Listed as" : description.key, ...description.columns];
  return {
    title,
    action: "Look up",
    fields: [field(label, hint, input)],
    async ask(options) {
      const key = input.value.trim();
      const result = await argos.get(description.dataset.name, [key], { ...options, showMatch: isList });
      const rows = result.entries.flatMap((entry) =>
        entry.found ? [[entry.match ?? key, ...cellsOf(entry.value, description.columns)]] : [],
      );
      if (rows.length === 0) {
        const absent = element("p", {}, "The data has nothing for “", isolated(key), "”.");
        return { heading: "Not found", body: [absent], result, unit: "lookup" };
      }
      return { heading: "Found", body: [table(columns, rows)], result, unit: "lookup" };
    },
  };
}

function indexTask(argos: Argos, { dataset, records }: Description): Task {
  const input = element("input", { id: "index", type: "number", min: "0", required: "" });
  return {
    title: "Fetch a record",
    action: "Fetch",
    fields: [field("Position", `There are ${counted(records, "record")}, counted from 0.`, input)],
    async ask(options) {
      const result = await argos.getIndex(dataset.name, [input.valueAsNumber], options);
      const { value } = result.entries[0];
      if (!value) {
        return { heading: "Not found", body: [], result, unit: "lookup" };
      }
      const hex = Array.from(value, (byte) => byte.toString(16).padStart(2, "0")).join(" ");
      return { heading: "Found", body: [element("code", {}, hex)], result, unit: "lookup" };
    },
  };
}

function matchTask(argos: Argos, { dataset, rule, columns }: Description): Task {
  const picker = new ContactPicker(rule);
  return {
    title: "Match contacts",
    action: "Match",
    fields: picker.fields,
    async ask(options) {
      const contacts = picker.contacts();
      const items = contacts.map(({ item }) => item);
      const result = await argos.match(dataset.name, items, { ...options, skipInvalid: true });

      const named = contacts.some(({ name }) => name !== "");
      const rows = result.matches.map(({ item, index, repeats, label = {} }) => {
        const names = new Set([index, ...repeats].map((position) => contacts[position].name).filter(Boolean));
        return [...(named ? [[...names].join(", ")] : []), item, ...cellsOf(label, columns)];
      });
      const body = rows.length > 0 ? [table([...(named ? ["Name"] : []), "Yours", ...columns], rows)] : [];
      const found = new Set(result.matches.flatMap(({ index, repeats }) => [index, ...repeats])).size;
      const heading = `${found.toLocaleString("en")} of ${counted(items.length - result.skipped.length, "line")} matched`;
      return { heading, body: [...body, ...skippedLines(result.skipped, contacts)], result, unit: "item" };
    },
  };
}

function skippedLines(skipped: Skipped[], contacts: Contact[]): HTMLElement[] {
  if (skipped.length === 0) {
    return [];
  }
  const rows = skipped.map(({ index, reason }) => [contacts[index].item, reason]);
  const summary = element("summary", {}, `${counted(skipped.length, "line")} could not be checked`);
  return [element("details", { class: "notice" }, summary, table(["Line", "Why"], rows))];
}

function cellsOf(row: Row, columns: string[]): string[] {
  return columns.map((column) => row[column]);
}

function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function sentence(text: string): string {
  return capitalised(text).replace(/\.?$/, ".");
}
