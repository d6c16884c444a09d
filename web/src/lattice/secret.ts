import type { Bytes } from "../base/bytes.js";
import { type Poly, Q, ring } from "./ring.js";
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
  encrypt(mask: Poly, message: Poly, noise: Stream): Promise<Poly> {
    return ring.noisyProduct("coefficients", mask, this.#negated, message, noise);
  }

  /** The same, as an NTT. */
  encryptToNtt(mask: Poly, message: Poly, noise: Stream): Promise<Poly> {
    return ring.noisyProduct("ntt", mask, this.#negated, message, noise);
  }

  /** The coefficients of B + A·s, from those of A and B, rounded and packed at any widths. */
  phase(a: Bytes, b: Bytes): Poly {
    return ring.phase(a, b, this.transformed);
  }
}
