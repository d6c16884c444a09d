// What an offer holds, with its layouts checked: step 8 of docs/spec/client.md, "The offer".
import { decodeHeader, HASHES, type Header, INDEXED, KEYED, SET, unsupported } from "../data/header.js";
import { ruleOf } from "../data/normalise.js";
import { InputError } from "../errors.js";
import { checkLayouts, type Layouts } from "../pir/request.js";
import type { SetLayouts } from "../psi/layout.js";
import type { DatasetKind, Description, Note } from "../types.js";
import { failure } from "../verifier/check.js";
import type { Offer } from "./offer.js";
import { versionOf } from "./report.js";

export interface Dataset {
  offer: Offer;
  header: Header;
  description: Description;
  layouts: Layouts | SetLayouts;
}

export async function openDataset(offer: Offer): Promise<Dataset> {
  const { statements } = offer;
  const kind = statements[0].header[1];
  if (kind > SET && kind < HASHES) throw new InputError("this dataset is for FHE, which this client does not speak");
  const header = decodeHeader(statements[0].header);
  const application = kind === SET ? "psi" : "pir";
  if (statements.some((statement) => statement.application !== application)) throw failure("statement", "application");

  const layouts =
    kind === SET
      ? (await import("../psi/match.js")).checkSetLayouts(statements, header)
      : await checkLayouts(statements, header);
  const description: Description = {
    application,
    key: layouts.key,
    columns: layouts.columns,
    rule: ruleOf(header),
    region: header.region,
    records: header.records,
    dataset: versionOf(offer.dataset),
    notes: [],
    ...(await readDetails(header)),
  };
  return { offer, header, description, layouts };
}

async function readDetails(header: Header): Promise<{ kind: DatasetKind; notes?: Note[]; records?: number }> {
  if (header.kind === SET) return { kind: header.rule === "hibp" ? "passwords" : "set" };
  if (header.kind === HASHES) {
    const { decodePasswordList, notesOn } = await import("../pir/passwords.js");
    return { kind: "passwords", notes: notesOn(decodePasswordList(header.details)) };
  }
  if (header.details.length === 0) return { kind: header.kind === KEYED ? "keys" : "index" };
  if (header.kind !== INDEXED) throw unsupported("details");
  const { kind, rows } = (await import("../pir/list.js")).decodeDirectory(header);
  return { kind, records: rows };
}
