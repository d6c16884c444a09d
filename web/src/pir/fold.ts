// docs/spec/pir.md, "The scheme fold": "Keys and queries".
import { bitLength, type Bytes, concat, equal, range, utf8 } from "../base/bytes.js";
import { Reader } from "../base/reader.js";
import { constant, N, packedSize, type Poly, Q, ring } from "../lattice/ring.js";
import { Secret } from "../lattice/secret.js";
import { aesCtr, aesKey, openStream } from "../lattice/stream.js";
import { keysDigest } from "../verifier/receipt.js";
import type { FoldTable } from "./fold-layout.js";
import type { Cipher } from "./request.js";
import type { Layout } from "./shard.js";

export { foldLayout } from "./fold-layout.js";

const LEVELS = 9;

/** The digits and their bits, for each level and then for s². */
const GADGETS = [
  [7, 6],
  [7, 6],
  [6, 7],
  [6, 7],
  [5, 8],
  [5, 8],
  [5, 8],
  [4, 10],
  [3, 12],
  [4, 11],
];

interface FoldKeys {
  secret: Secret;
  /** The call that uploads the evaluation keys, and their digest. */
  upload: Bytes;
  digest: Bytes;
}

let latest: { seed: Bytes; keys: Promise<FoldKeys> } | undefined;

/** Keys follow from their seed, and take far longer to make than a query. So the latest are kept. */
export function foldKeys(seed: Bytes): Promise<FoldKeys> {
  if (!latest || !equal(latest.seed, seed)) latest = { seed, keys: generateKeys(seed) };
  return latest.keys;
}

async function generateKeys(keySeed: Bytes): Promise<FoldKeys> {
  const secret = await Secret.draw(await openStream(keySeed, "pir/secret"));
  const publicSeed = await (await openStream(keySeed, "pir/public")).read(32);
  const masks = await openStream(publicSeed, "pir/keys");
  const noise = await openStream(keySeed, "pir/noise");
  const square = ring.inverseNtt(ring.multiply(secret.transformed, secret.transformed));

  const keys: Bytes[] = [];
  for (const [level, [digits, bits]] of GADGETS.entries()) {
    const message = level < LEVELS ? ring.automorphism(secret.coefficients, N / 2 ** level + 1) : square;
    for (const digit of range(digits)) {
      const weighted = ring.scale(message, 2 ** (50 - (digits - digit) * bits));
      keys.push(ring.pack(await secret.encryptToNtt(await ring.uniform(masks), weighted, noise), 50));
    }
  }
  const upload = concat([[1], publicSeed, ...keys]);
  return { secret, upload, digest: await keysDigest([upload]) };
}

export function foldCipher({ shard, tables }: Layout<FoldTable>, keys: FoldKeys, requestSeed: Bytes): Cipher {
  return {
    async encrypt(call, places) {
      const stream = await openStream(requestSeed, `pir/shard ${shard.statement.shard}/call ${call}`);
      const queries: Bytes[] = [];
      for (const { at } of places) {
        for (const [i, table] of tables.entries()) {
          const publicSeed = await stream.read(32);
          const mask = await ring.uniform(await openStream(publicSeed, "pir/query"));
          const body = await keys.secret.encrypt(mask, selection(table, at[i]), stream);
          queries.push(publicSeed, ring.pack(ring.round(body, 38), 38));
        }
      }
      return concat([[2], keys.digest, ...queries]);
    },

    async decrypt(reply) {
      const reader = new Reader(reply);
      const bins = tables.map(({ planes }) => concat(range(planes).map(() => decryptPlane(reader, keys.secret))));
      const maskKey = await aesKey(utf8("argos/pir/mask/1"));
      const unmask = (bin: Bytes) => aesCtr(maskKey, concat([bin.subarray(0, 8), new Uint8Array(8)]), bin.subarray(8));
      return Promise.all(bins.map(unmask));
    },
  };
}

/** A query's message. Which coefficients it writes depends on the shape alone. */
function selection({ rows, columns }: FoldTable, bin: number): Poly {
  const folds = bitLength(columns - 1);
  const row = bin % rows;
  const column = Math.floor(bin / rows);
  const message = constant(0);
  for (let i = 0; i < rows; i++) message[2 * i] = Math.floor(Q / 512) * Number(i === row);
  for (let i = 0; i < 3 * folds; i++) message[2 * i + 1] = 2 ** (29 + 7 * (i % 3)) * ((column >> (i / 3)) & 1);

  // Expansion doubles a value whenever it splits it off.
  const isUsed = (p: number) => p >> 1 < (p % 2 === 0 ? rows : 3 * folds);
  const factors = constant(1);
  for (let p = 0; p < 2 ** LEVELS; p++) {
    for (let step = 1; step < 2 ** LEVELS; step *= 2) {
      if (isUsed((p % step) + step)) factors[p] = (factors[p] + (factors[p] % 2) * Q) / 2;
    }
  }
  return ring.multiply(message, factors);
}

function decryptPlane(reader: Reader, secret: Secret): Bytes {
  const phase = secret.phase(reader.take(packedSize(20)), reader.take(packedSize(13)));
  const values = ring.round(phase, 9).map((value) => value ^ 256);
  return ring.pack(values, 9);
}
