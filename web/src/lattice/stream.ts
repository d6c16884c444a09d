import { type Bytes, fromInteger } from "../base/bytes.js";
import { sha256 } from "../base/hash.js";

export interface Stream {
  /** Each draw starts where the last one ended. */
  read(size: number): Promise<Bytes>;
}

/** A seed's stream of a label: docs/spec/lattice.md, "Seeds and samplers". */
export async function openStream(seed: Bytes, label: string): Promise<Stream> {
  const key = await aesKey(await sha256("argos/lattice/stream/1", seed, label));
  let position = 0;
  return {
    async read(size) {
      const skip = position % 16;
      const counter = fromInteger((position - skip) / 16, 16);
      position += size;
      return (await aesCtr(key, counter, new Uint8Array(skip + size))).subarray(skip);
    },
  };
}

export function aesKey(key: Bytes): Promise<CryptoKey> {
  return crypto.subtle.importKey("raw", key, "AES-CTR", false, ["encrypt"]);
}

export async function aesCtr(key: CryptoKey, counter: Bytes, data: Bytes): Promise<Bytes> {
  return new Uint8Array(await crypto.subtle.encrypt({ name: "AES-CTR", counter, length: 64 }, key, data));
}
