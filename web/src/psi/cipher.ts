// BFV for a match's queries: docs/spec/psi.md, steps 4 and 6 of "The exchange".
import { type Bytes, concat } from "../base/bytes.js";
import { constant, N, packedSize, type Poly, Q, Ring, ring } from "../lattice/ring.js";
import type { Secret } from "../lattice/secret.js";
import { openStream, type Stream } from "../lattice/stream.js";
import { T } from "./token.js";

export const plaintexts = new Ring(T, 129927);

/** Encrypts the powers 0 to `powers` − 1 of each slot's point. */
export async function encryptPowers(points: Poly, powers: number, secret: Secret, stream: Stream): Promise<Bytes> {
  const publicSeed = await stream.read(32);
  const masks = await openStream(publicSeed, "argos/psi/mask/1");
  const bodies: Bytes[] = [];
  for (let slots = constant(1); bodies.length < powers; slots = plaintexts.multiply(slots, points)) {
    const message = scaleUp(plaintexts.inverseNtt(slots));
    bodies.push(ring.pack(await secret.encryptToNtt(await ring.uniform(masks), message, stream), 50));
  }
  return concat([publicSeed, ...bodies]);
}

/** ⌊(q·m + ⌊t/2⌋)/t⌋ in place, in parts that a double holds exactly. */
function scaleUp(m: Poly): Poly {
  const quotient = Math.floor(Q / T);
  const remainder = Q % T;
  for (let i = 0; i < N; i++) m[i] = quotient * m[i] + Math.floor((remainder * m[i] + (T >> 1)) / T);
  return m;
}

/** Gives the slots of one plane of a reply. */
export function decryptPlane(plane: Bytes, secret: Secret): Poly {
  const phase = secret.phase(plane.subarray(packedSize(20)), plane.subarray(0, packedSize(20)));
  for (let i = 0; i < N; i++) {
    const rounded = Math.floor(phase[i] * (T / Q) + 0.5);
    phase[i] = rounded * Number(rounded !== T);
  }
  return plaintexts.ntt(phase);
}
