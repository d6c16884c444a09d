import type { Bytes } from "../base/bytes.js";
import { packedSize, type Poly, Q, ring } from "./ring.js";
import type { Stream } from "./stream.js";

/** A ternary secret s. A mask is the NTT of a ciphertext's A, and a message is coefficients. */
export class Secret {
  readonly transformed: Poly;
  readonly #negated: Poly;

  private constructor(readonly coefficients: Poly) {
    this.transformed = ring.ntt(coefficients);
    this.#negated = ring.scale(this.transformed, Q - 1);
  }

  static async draw(stream: Stream): Promise<Secret> {
    return new Secret(await ring.sample("ternary", stream));
  }

  /** The coefficients of −A·s + e + message, with e drawn from `noise`. */
  async encrypt(mask: Poly, message: Poly, noise: Stream): Promise<Poly> {
    const noisy = ring.add(message, await ring.sample("gaussian", noise));
    return ring.add(ring.inverseNtt(ring.multiply(mask, this.#negated)), noisy);
  }

  /** The same, as an NTT. */
  async encryptToNtt(mask: Poly, message: Poly, noise: Stream): Promise<Poly> {
    const noisy = ring.add(message, await ring.sample("gaussian", noise));
    return ring.add(ring.multiply(mask, this.#negated), ring.ntt(noisy));
  }

  /** The coefficients of B + A·s, from those of A and B, rounded and packed at any widths. */
  phase(a: Bytes, b: Bytes): Poly {
    const product = ring.multiply(ring.ntt(unround(a)), this.transformed);
    return ring.add(ring.inverseNtt(product), unround(b));
  }
}

function unround(packed: Bytes): Poly {
  const width = packed.length / packedSize(1);
  return ring.scaleBack(ring.unpack(packed, width), width);
}
