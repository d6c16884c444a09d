// Z_q[X]/(X^N+1), over kernels/ring.ts: docs/spec/lattice.md.
import type { Bytes } from "../base/bytes.js";
import { compile, type Kernel, view } from "../base/wasm.js";
import code from "../generated/ring-kernel.js";
import type { Stream } from "./stream.js";

export const N = 2048;
export const Q = 2 ** 50 - 2 ** 14 + 1;

/** N residues: either coefficients, or the values of an NTT. */
export type Poly = Float64Array<ArrayBuffer>;

interface RingKernel extends Kernel {
  left: WebAssembly.Global;
  right: WebAssembly.Global;
  bytes: WebAssembly.Global;
  setUp(prime: number, psi: number): void;
  ntt(): void;
  inverseNtt(): void;
  add(): void;
  multiply(): void;
  round(width: number, rho: bigint): void;
  scaleBack(width: number): void;
  pack(width: number): void;
  unpack(width: number): void;
  ternary(): void;
  gaussian(): void;
}

type Form = "coefficients" | "ntt";
type Operation = "ntt" | "inverseNtt" | "add" | "multiply";

let compiled: WebAssembly.Module | undefined;

export function constant(value: number): Poly {
  return new Float64Array(N).fill(value);
}

/** The bytes of N values of that many bits. */
export function packedSize(width: number): number {
  return (N / 8) * width;
}

/** No method changes its operands. */
export class Ring {
  readonly #kernel: RingKernel;
  readonly #left: Poly;
  readonly #right: Poly;
  readonly #bytes: Bytes;

  constructor(
    readonly q: number,
    psi: number,
  ) {
    compiled ??= compile(code);
    const kernel = new WebAssembly.Instance(compiled).exports as unknown as RingKernel;
    kernel.setUp(q, psi);
    this.#kernel = kernel;
    this.#left = new Float64Array(kernel.memory.buffer, kernel.left.value as number, N);
    this.#right = new Float64Array(kernel.memory.buffer, kernel.right.value as number, N);
    this.#bytes = view(kernel, kernel.bytes, 8 * N);
  }

  /** Works on the kernel's own value, which the next step can take up with no copy. */
  #step(operation: Operation, operand?: Poly): void {
    if (operand) this.#right.set(operand);
    this.#kernel[operation]();
  }

  #apply(operation: Operation, a: Poly, b?: Poly): Poly {
    this.#left.set(a);
    this.#step(operation, b);
    return this.#left.slice();
  }

  ntt(a: Poly): Poly {
    return this.#apply("ntt", a);
  }

  inverseNtt(a: Poly): Poly {
    return this.#apply("inverseNtt", a);
  }

  /** Value by value. */
  multiply(a: Poly, b: Poly): Poly {
    return this.#apply("multiply", a, b);
  }

  scale(a: Poly, factor: number): Poly {
    return this.multiply(a, constant(factor));
  }

  /** τ_g, on coefficients. */
  automorphism(a: Poly, g: number): Poly {
    const moved = constant(0);
    const signs = constant(1);
    for (let i = 0; i < N; i++) {
      const power = (i * g) % (2 * N);
      moved[power % N] = a[i];
      if (power >= N) signs[power % N] = this.q - 1;
    }
    return this.multiply(moved, signs);
  }

  /** [a]_width */
  round(a: Poly, width: number): Poly {
    const q = BigInt(this.q);
    this.#left.set(a);
    this.#kernel.round(width, ((1n << BigInt(64 + width)) + q / 2n) / q);
    return this.#left.slice();
  }

  pack(a: Poly, width: number): Bytes {
    this.#left.set(a);
    this.#kernel.pack(width);
    return this.#bytes.slice(0, packedSize(width));
  }

  /** The coefficients of B + A·s, from the NTT of s, and the coefficients of A and B, rounded and packed. */
  phase(a: Bytes, b: Bytes, secret: Poly): Poly {
    this.#unround(a);
    this.#step("ntt");
    this.#step("multiply", secret);
    this.#step("inverseNtt");
    this.#right.set(this.#left);
    this.#unround(b);
    this.#step("add");
    return this.#left.slice();
  }

  #unround(packed: Bytes): void {
    const width = packed.length / packedSize(1);
    this.#bytes.set(packed);
    this.#kernel.unpack(width);
    this.#kernel.scaleBack(width);
  }

  /** mask·factor + e + message, where the first two are NTTs, and e is drawn from `noise`. */
  async noisyProduct(form: Form, mask: Poly, factor: Poly, message: Poly, noise: Stream): Promise<Poly> {
    const words = await noise.read(8 * N);
    this.#bytes.set(words);
    this.#kernel.gaussian();
    this.#step("add", message);
    if (form === "ntt") this.#step("ntt");
    const noisy = this.#left.slice();

    this.#left.set(mask);
    this.#step("multiply", factor);
    if (form === "coefficients") this.#step("inverseNtt");
    this.#step("add", noisy);
    noisy.set(this.#left);
    return noisy;
  }

  /** Gives coefficients. */
  async sample(distribution: "ternary" | "gaussian", stream: Stream): Promise<Poly> {
    const words = await stream.read(8 * N);
    this.#bytes.set(words);
    this.#kernel[distribution]();
    return this.#left.slice();
  }

  /** Gives an NTT. It branches, so the stream must be public. */
  async uniform(stream: Stream): Promise<Poly> {
    const bits = Math.ceil(Math.log2(this.q));
    const lowMask = 2 ** Math.min(bits, 32) - 1;
    const highMask = 2 ** Math.max(bits - 32, 0) - 1;
    const values = constant(0);
    for (let count = 0; count < N;) {
      const bytes = await stream.read(8 * (N - count));
      const words = new DataView(bytes.buffer, bytes.byteOffset);
      for (let at = 0; at < bytes.length; at += 8) {
        const low = (words.getUint32(at, true) & lowMask) >>> 0;
        const value = (words.getUint32(at + 4, true) & highMask) * 2 ** 32 + low;
        if (value < this.q) values[count++] = value;
      }
    }
    return values;
  }
}

/** The ring of every scheme's ciphertexts. */
export const ring = new Ring(Q, 766175524286974);
