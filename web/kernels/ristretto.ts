// The two group operations of an OPRF's client on ristretto255, in AssemblyScript. Names follow RFC 9496.
//
// The caller writes `input` and `scalar`, and finds the encoded result in the first 32 bytes of `input`.
import {
  absolute,
  add,
  allocate,
  Choice,
  choose,
  copyIf,
  Element,
  ELEMENT_SIZE,
  equal,
  fromBytes,
  isNegative,
  mul,
  negate,
  powerP58,
  reset,
  small,
  square,
  sub,
  toBytes,
} from "./field";

export const input: usize = memory.data(64);
export const scalar: usize = memory.data(32);

const D = memory.data<u64>([0x75eb4dca135978a3, 0x00700a4d4141d8ab, 0x8cc740797779e898, 0x52036cee2b6ffe73]);
const SQRT_M1 = memory.data<u64>([0xc4ee1b274a0ea0b0, 0x2f431806ad2fe478, 0x2b4d00993dfbd7a7, 0x2b8324804fc1df0b]);
const SQRT_AD_MINUS_ONE = memory.data<u64>([
  0x7e97f6a0497b2e1b, 0xaf9d8e0c1b7854bd, 0x0f3cfcc931f5d1fd, 0x376931bf2b8348ac,
]);
const INVSQRT_A_MINUS_D = memory.data<u64>([
  0x99c8fdaa805d40ea, 0x9d2f16175a4172be, 0x16c27b91fe01d840, 0x786c8905cfaffca2,
]);

// The extended coordinates x, y, z and t, one after another.
type Point = usize;
const POINT_SIZE: usize = 4 * ELEMENT_SIZE;

// The other result of the last call of sqrtRatio.
let wasSquare: Choice = 0;

function coordinate(p: Point, i: i32): Element {
  return p + ELEMENT_SIZE * i;
}

function point(x: Element, y: Element, z: Element, t: Element): Point {
  const p = allocate(POINT_SIZE);
  copyIf(1, coordinate(p, 0), x, ELEMENT_SIZE);
  copyIf(1, coordinate(p, 1), y, ELEMENT_SIZE);
  copyIf(1, coordinate(p, 2), z, ELEMENT_SIZE);
  copyIf(1, coordinate(p, 3), t, ELEMENT_SIZE);
  return p;
}

function identity(): Point {
  return point(small(0), small(1), small(1), small(0));
}

// The last step of a sum or a doubling in RFC 8032, section 5.1.4. The products land one after another.
function complete(e: Element, f: Element, g: Element, h: Element): Point {
  const p = mul(e, f);
  mul(g, h);
  mul(f, g);
  mul(e, h);
  return p;
}

function sum(p: Point, q: Point): Point {
  const a = mul(sub(coordinate(p, 1), coordinate(p, 0)), sub(coordinate(q, 1), coordinate(q, 0)));
  const b = mul(add(coordinate(p, 1), coordinate(p, 0)), add(coordinate(q, 1), coordinate(q, 0)));
  const halfC = mul(mul(coordinate(p, 3), coordinate(q, 3)), fromBytes(D));
  const halfD = mul(coordinate(p, 2), coordinate(q, 2));
  const c = add(halfC, halfC);
  const d = add(halfD, halfD);
  return complete(sub(b, a), sub(d, c), add(d, c), add(b, a));
}

function double(p: Point): Point {
  const a = square(coordinate(p, 0));
  const b = square(coordinate(p, 1));
  const halfC = square(coordinate(p, 2));
  const h = add(a, b);
  const e = sub(h, square(add(coordinate(p, 0), coordinate(p, 1))));
  const g = sub(a, b);
  return complete(e, add(add(halfC, halfC), g), g, h);
}

// Four bits at a time, reading the whole table for each.
function timesScalar(p: Point): Point {
  const table = allocate(16 * POINT_SIZE);
  let multiple = identity();
  for (let i = 0; i < 16; i++) {
    copyIf(1, table + POINT_SIZE * i, multiple, POINT_SIZE);
    multiple = sum(multiple, p);
  }

  const chosen = identity();
  let result = identity();
  for (let place = 63; place >= 0; place--) {
    const digit = ((<i32>load<u8>(scalar + (place >> 1))) >> (4 * (place & 1))) & 15;
    for (let i = 0; i < 16; i++) copyIf(((i ^ digit) - 1) >>> 31, chosen, table + POINT_SIZE * i, POINT_SIZE);
    result = sum(double(double(double(double(result)))), chosen);
  }
  return result;
}

function sqrtRatio(u: Element, v: Element): Element {
  const v3 = mul(square(v), v);
  const v7 = mul(square(v3), v);
  const r = mul(mul(u, v3), powerP58(mul(u, v7)));
  const check = mul(v, square(r));
  const flipped = equal(check, negate(u));
  const flippedI = equal(check, mul(negate(u), fromBytes(SQRT_M1)));
  wasSquare = equal(check, u) | flipped;
  return absolute(choose(flipped | flippedI, mul(fromBytes(SQRT_M1), r), r));
}

function map(t: Element): Point {
  const one = small(1);
  const minusOne = negate(one);
  const d = fromBytes(D);
  const r = mul(fromBytes(SQRT_M1), square(t));
  const u = mul(add(r, one), sub(one, square(d)));
  const v = mul(sub(minusOne, mul(r, d)), add(r, d));
  const root = sqrtRatio(u, v);
  const s = choose(wasSquare, root, negate(absolute(mul(root, t))));
  const c = choose(wasSquare, minusOne, r);
  const n = sub(mul(mul(c, sub(r, one)), square(sub(d, one))), v);

  const w0 = mul(add(s, s), v);
  const w1 = mul(n, fromBytes(SQRT_AD_MINUS_ONE));
  const w2 = sub(one, square(s));
  const w3 = add(one, square(s));
  return complete(w0, w3, w1, w2);
}

function encode(p: Point): void {
  const x0 = coordinate(p, 0);
  const y0 = coordinate(p, 1);
  const z0 = coordinate(p, 2);
  const t0 = coordinate(p, 3);
  const u1 = mul(add(z0, y0), sub(z0, y0));
  const u2 = mul(x0, y0);
  const invsqrt = sqrtRatio(small(1), mul(u1, square(u2)));
  const den1 = mul(invsqrt, u1);
  const den2 = mul(invsqrt, u2);
  const zInv = mul(mul(den1, den2), t0);

  const rotate = isNegative(mul(t0, zInv));
  const x = choose(rotate, mul(y0, fromBytes(SQRT_M1)), x0);
  const y = choose(rotate, mul(x0, fromBytes(SQRT_M1)), y0);
  const denInv = choose(rotate, mul(den1, fromBytes(INVSQRT_A_MINUS_D)), den2);
  const signedY = choose(isNegative(mul(x, zInv)), negate(y), y);
  copyIf(1, input, toBytes(absolute(mul(denInv, sub(z0, signedY)))), 32);
}

// Maps the 64 uniform bytes of `input` to the group, and multiplies by the scalar.
export function blind(): void {
  reset();
  encode(timesScalar(sum(map(fromBytes(input)), map(fromBytes(input + 32)))));
}

// Decodes the first 32 bytes of `input`, and multiplies by the scalar. An invalid encoding counts as the identity.
export function multiply(): void {
  reset();
  const one = small(1);
  const s = fromBytes(input);
  const again = toBytes(s);
  let difference = 0;
  for (let at = 0; at < 32; at++) difference |= load<u8>(input + at) ^ load<u8>(again + at);
  const isCanonical = (difference - 1) >>> 31;

  const u1 = sub(one, square(s));
  const u2 = add(one, square(s));
  const v = sub(negate(mul(fromBytes(D), square(u1))), square(u2));
  const invsqrt = sqrtRatio(one, mul(v, square(u2)));
  const denX = mul(invsqrt, u2);
  const x = absolute(mul(add(s, s), denX));
  const y = mul(u1, mul(mul(invsqrt, denX), v));
  const t = mul(x, y);
  const invalid = (isCanonical ^ 1) | isNegative(s) | (wasSquare ^ 1) | isNegative(t) | equal(y, small(0));

  const p = point(x, y, one, t);
  copyIf(invalid, p, identity(), POINT_SIZE);
  encode(timesScalar(p));
}
