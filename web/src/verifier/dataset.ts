// Whether a statement is of the dataset that the policy names: docs/spec/protocol.md, "The dataset".
import { toHex, utf8 } from "../base/bytes.js";
import { digest } from "../base/hash.js";
import { type Check, checker } from "./check.js";
import { parseDate } from "./date.js";
import { isSignedBy, parseNote, parsePublicKey } from "./note.js";
import type { Policy } from "./policy.js";
import type { Statement } from "./receipt.js";

const check: Check = checker("dataset");
const checkDate: Check = checker("expired");

/** What a verifier takes besides the receipt. Absent text is empty. */
export interface Context {
  policy: Policy;
  time: number;
  dataset: string;
  publication: string;
}

export interface VerifiedDataset {
  name: string;
  commitment: string;
  published?: { publisher: string; version: bigint; expires: string };
}

export async function verifyDataset(statement: Statement, context: Context): Promise<VerifiedDataset> {
  const name = context.dataset;
  const pin = context.policy.datasets.get(name);
  const commitment = toHex(await digest("commitment", statement.root, statement.header));
  check("dataset-listed", pin);
  check("dataset-present", statement.header.length > 0);
  if (pin.commitment) {
    check("dataset-pin", pin.commitment === commitment);
    return { name, commitment };
  }
  check("publication-present", context.publication);
  return { name, commitment, published: await verifyPublication(context, pin.publisher, commitment) };
}

async function verifyPublication(context: Context, publisher: string, commitment: string) {
  check("publication-size", utf8(context.publication).length <= 16384);
  const note = parseNote(context.publication);
  check("publication-note", note.wellFormed);
  const stated = parsePublication(note.text);

  const key = await parsePublicKey(publisher);
  check("publication-signature", key && (await isSignedBy(note, key)));
  check("publication-name", stated.name === context.dataset);
  check("publication-commitment", stated.commitment === commitment);
  checkDate("publication-expires", context.time < parseDate(stated.expires));
  return { publisher, version: stated.version, expires: stated.expires };
}

const PUBLICATION = new RegExp(String.raw`^argos publication v1
name [!-~]{1,128}
version (0|[1-9]\d{0,19})
commitment [\da-f]{64}
expires \S+
previous [\da-f]{64}
$`);

function parsePublication(text: string) {
  const [, name, digits, commitment, expires, previous] = text.split("\n").map((line) => line.split(" ")[1]);
  check("publication-text", PUBLICATION.test(text) && BigInt(digits) < 2n ** 64n && !Number.isNaN(parseDate(expires)));
  const version = BigInt(digits);
  check("publication-version", version >= 1n);
  check("publication-previous", version > 1n === /[^0]/.test(previous));
  return { name, version, commitment, expires };
}
