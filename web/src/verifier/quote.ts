// docs/spec/protocol.md, "The quote".
import { type Bytes, EMPTY, equal, range } from "../base/bytes.js";
import { hash } from "../base/hash.js";
import { Reader } from "../base/reader.js";
import { type AttestationKey, HASHES, verifySignature } from "./attestation-key.js";
import { type Check, checker } from "./check.js";
import type { Quote } from "./receipt.js";

const check: Check = checker("quote");

/** Checks that the key's TPM quoted exactly the receipt's PCRs, and gives the qualifying data. */
export async function verifyQuote(quote: Quote, key: AttestationKey): Promise<Bytes> {
  await verifySignature(key, quote.signature, quote.attest);
  const { qualifyingData, selection, pcrDigest } = readAttest(quote.attest);

  const selected = selection.flatMap(({ bank, bitmap }) => indexesOf(bitmap).map((index) => ({ bank, index })));
  const size = HASHES[quote.bank]?.size;
  const exact =
    size !== undefined &&
    selected.length === quote.pcrs.size &&
    [...quote.pcrs.keys()].every((index) => selected.some((pcr) => pcr.index === index && pcr.bank === quote.bank));
  check("selection-empty", selected.length > 0);
  check("selection", exact);

  const values = selected.map(({ index }) => quote.pcrs.get(index) ?? EMPTY);
  for (const value of quote.pcrs.values()) check("pcr-length", value.length === size);
  check("pcr-digest", equal(pcrDigest, await hash(HASHES[key.hash]?.name ?? "", ...values)));
  return qualifyingData;
}

function readAttest(attest: Bytes) {
  const reader = new Reader(attest);
  const magic = reader.uint(4);
  const type = reader.uint(2);
  reader.prefixed(2); // signer
  const qualifyingData = reader.prefixed(2);
  reader.take(8 + 4 + 4); // clock, resets, restarts
  const safe = reader.uint(1);
  reader.take(8); // firmware
  const selection = reader.list(4, () => ({ bank: reader.uint(2), bitmap: reader.prefixed(1) }));
  const pcrDigest = reader.prefixed(2);

  check("attest-magic", magic === 0xff544347);
  check("attest-type", type === 0x8018);
  check("attest-safe", safe <= 1);
  check("attest-end", reader.exact);
  check("selection-size", selection.length <= 16 && selection.every(({ bitmap }) => bitmap.length <= 32));
  return { qualifyingData, selection, pcrDigest };
}

function indexesOf(bitmap: Bytes): number[] {
  return range(8 * bitmap.length).filter((index) => bitmap[index >> 3] & (1 << (index & 7)));
}
