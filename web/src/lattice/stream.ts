import { type Bytes, concat, EMPTY, fromInteger } from "../base/bytes.js";
import { sha256 } from "../base/hash.js";

const MOST_BLOCKS_AHEAD = 8192;

export interface Stream {
  /** Each draw starts where the last one ended, so the last must have been awaited. */
  read(size: number): Promise<Bytes>;
}

/** A seed's stream of a label: docs/spec/lattice.md, "Seeds and samplers". */
export async function openStream(seed: Bytes, label: string): Promise<Stream> {
  const key = await aesKey(await sha256("argos/lattice/stream/1", seed, label));
  let blocks = 0;
  let ahead = EMPTY;
  return {
    async read(size) {
      if (ahead.length < size) {
        // Each call of WebCrypto crosses to another thread, so a stream that goes on reads further ahead.
        const count = Math.ceil(size / 16) + Math.min(2 * blocks, MOST_BLOCKS_AHEAD);
        ahead = concat([ahead, await aesCtr(key, fromInteger(blocks, 16), new Uint8Array(16 * count))]);
        blocks += count;
      }
      const drawn = ahead.subarray(0, size);
      ahead = ahead.subarray(size);
      return drawn;
    },
  };
}

export function aesKey(key: Bytes): Promise<CryptoKey> {
  return crypto.subtle.importKey("raw", key, "AES-CTR", false, ["encrypt"]);
}

export async function aesCtr(key: CryptoKey, counter: Bytes, data: Bytes): Promise<Bytes> {
  return new Uint8Array(await crypto.subtle.encrypt({ name: "AES-CTR", counter, length: 64 }, key, data));
}
