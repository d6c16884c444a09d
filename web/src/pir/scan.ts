// docs/spec/pir.md, "The scheme scan": "Query and reply".
import { type Bytes, concat, fromInteger } from "../base/bytes.js";
import { Reader } from "../base/reader.js";
import { constant, N, packedSize, type Poly, Q, ring } from "../lattice/ring.js";
import { Secret } from "../lattice/secret.js";
import { aesCtr, aesKey, openStream, type Stream } from "../lattice/stream.js";
import type { Cipher } from "./request.js";
import type { ScanTable } from "./scan-layout.js";
import type { Layout } from "./shard.js";

export { filtersPerRow, scanLayout } from "./scan-layout.js";

const DELTA = Math.floor(Q / 2 ** 16);
const WEIGHTS = [2 ** 18, 2 ** 34];

/** Masks are the same for every dataset, and there are at most 260. */
const masks = new Map<string, Poly[]>();

async function masksOf(name: string, count: number): Promise<Poly[]> {
  const known = masks.get(name);
  if (known) return known;
  const stream = await openStream(new Uint8Array(32), `pir/scan/${name}`);
  const drawn: Poly[] = [];
  while (drawn.length < count) drawn.push(await ring.uniform(stream));
  masks.set(name, drawn);
  return drawn;
}

export function scanCipher({ shard, tables }: Layout<ScanTable>, requestSeed: Bytes): Cipher {
  // The masks are fixed, so no two lookups may share a secret.
  const streamOf = (lookup: number) =>
    openStream(requestSeed, `pir/scan/shard ${shard.statement.shard}/lookup ${lookup}`);
  return {
    async encrypt(call, places) {
      const parts: Bytes[] = [];
      for (const [i, { at }] of places.entries()) {
        const stream = await streamOf(8 * call + i);
        const secret = await Secret.draw(stream);
        parts.push(await packingKeys(secret, stream));
        for (const [t, { bands }] of tables.entries()) parts.push(await selectRow(t, bands, at[t], secret, stream));
      }
      return concat([[3], ...parts]);
    },

    async decrypt(reply, lookup, { at }) {
      const secret = await Secret.draw(await streamOf(lookup));
      const reader = new Reader(reply);
      const rows: Bytes[] = [];
      for (const [t, table] of tables.entries()) {
        const blocks: Bytes[] = [];
        while (blocks.length < table.blocks) blocks.push(await decryptBlock(reader, at[t], secret));
        rows.push(concat(blocks));
      }
      return rows;
    },
  };
}

async function packingKeys(secret: Secret, noise: Stream): Promise<Bytes> {
  const rotated = ring.automorphism(secret.coefficients, 5);
  const conjugated = ring.automorphism(secret.coefficients, 2 * N - 1);
  const keys: Poly[] = [];
  for (const [d, mask] of (await masksOf("rotation", 2)).entries()) {
    keys.push(await secret.encrypt(mask, ring.scale(rotated, WEIGHTS[d]), noise));
  }
  for (const [d, mask] of (await masksOf("conjugation", 2)).entries()) {
    keys.push(await secret.encryptToNtt(mask, ring.scale(conjugated, WEIGHTS[d]), noise));
  }
  return concat(keys.map((key) => ring.pack(key, 50)));
}

async function selectRow(table: number, bands: number, row: number, secret: Secret, noise: Stream): Promise<Bytes> {
  const width = bands <= 32 ? 42 : 43;
  const message = constant(0);
  const parts: Bytes[] = [];
  for (let band = 0; band < bands; band++) {
    // Every coefficient is written, so that no address depends on the row.
    for (let j = 0; j < N; j++) message[j] = DELTA * Number(band * N + j === row);
    const [mask] = await masksOf(`table ${table}/band ${band}`, 1);
    parts.push(ring.pack(ring.round(await secret.encrypt(mask, message, noise), width), width));
  }
  return concat(parts);
}

async function decryptBlock(reader: Reader, row: number, secret: Secret): Promise<Bytes> {
  const nonce = reader.take(16);
  const phase = secret.phase(reader.take(packedSize(26)), reader.take(packedSize(18)));
  return aesCtr(await aesKey(nonce), fromInteger(256 * row, 16), ring.pack(ring.round(phase, 16), 16));
}
