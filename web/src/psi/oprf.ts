// The client of RFC 9497's base mode with ristretto255-SHA512, over kernels/ristretto.ts.
import { type Bytes, concat, fromHex, toHex } from "../base/bytes.js";
import { hash } from "../base/hash.js";
import { compile, type Kernel, view } from "../base/wasm.js";
import code from "../generated/ristretto-kernel.js";

interface RistrettoKernel extends Kernel {
  input: WebAssembly.Global;
  scalar: WebAssembly.Global;
  blind(): void;
  multiply(): void;
}

const kernel = new WebAssembly.Instance(compile(code)).exports as unknown as RistrettoKernel;
const kernelInput = view(kernel, kernel.input, 64);
const kernelScalar = view(kernel, kernel.scalar, 32);

const ORDER = 2n ** 252n + 27742317777372353535851937790883648493n;
const DOMAIN = "HashToGroup-OPRFV1-\0-ristretto255-SHA512";

function apply(operation: "blind" | "multiply", input: Bytes, scalar: Bytes): Bytes {
  kernelInput.set(input);
  kernelScalar.set(scalar);
  kernel[operation]();
  return kernelInput.slice(0, 32);
}

/** Gives the blinded element of an input of 32 bytes. A blind is a little-endian scalar. */
export async function blind(input: Bytes, scalar: Bytes): Promise<Bytes> {
  // expand_message_xmd of RFC 9380, for one block of output.
  const domain = concat([DOMAIN, [DOMAIN.length]]);
  const first = await hash("SHA-512", new Uint8Array(128), input, [0, 64, 0], domain);
  return apply("blind", await hash("SHA-512", first, [1], domain), scalar);
}

/** Gives an input's 64 bytes of output. A malformed element gives some too, so that the exchange can go on. */
export async function finalize(input: Bytes, inverse: Bytes, evaluated: Bytes) {
  const unblinded = apply("multiply", evaluated, inverse);
  const output = await hash("SHA-512", [0, 32], input, [0, 32], unblinded, "Finalize");
  return { output, malformed: unblinded.reduce((bits, byte) => bits | byte) === 0 };
}

/** Inverts blinds with one exponentiation. BigInt is not constant-time, but a blind says nothing of its item. */
export function invert(blinds: Bytes[]): Bytes[] {
  const scalars = blinds.map((bytes) => BigInt(`0x${toHex(bytes.toReversed())}`));
  const products = [1n];
  for (const [i, scalar] of scalars.entries()) products.push((products[i] * scalar) % ORDER);

  let inverse = power(products[scalars.length], ORDER - 2n);
  const inverses: Bytes[] = [];
  for (let i = scalars.length - 1; i >= 0; i--) {
    inverses.push(fromHex(((inverse * products[i]) % ORDER).toString(16).padStart(64, "0")).reverse());
    inverse = (inverse * scalars[i]) % ORDER;
  }
  return inverses.reverse();
}

function power(base: bigint, exponent: bigint): bigint {
  let result = 1n;
  for (const bit of exponent.toString(2)) result = (result * result * (bit === "1" ? base : 1n)) % ORDER;
  return result;
}
