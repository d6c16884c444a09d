// The field of 2^255 - 19, in AssemblyScript.
//
// An element is nine signed limbs, of 29 bits but for the last, which has 23. Every function leaves the first limb
// within 2^23 of [0, 2^29) and the others in range. Results are never freed: each export of the module calls `reset`
// first. A Choice is 0 or 1, and no branch or address depends on one, or on a limb.

export type Element = usize;
export type Choice = i32;

export const ELEMENT_SIZE: usize = 36;
const MASK: i64 = (1 << 29) - 1;
const TOP_MASK: i64 = (1 << 23) - 1;

// The 18 limbs of a result before its carry.
const wide: usize = memory.data(18 * 8);

let free: usize = 0;

export function reset(): void {
  free = __heap_base;
}

export function allocate(size: usize): usize {
  free += size;
  return free - size;
}

function limb(a: Element, i: i32): i64 {
  return <i64>load<i32>(a + 4 * i);
}

function setWide(i: i32, x: i64): void {
  store<i64>(wide + 8 * i, x);
}

function getWide(i: i32): i64 {
  return load<i64>(wide + 8 * i);
}

// Carries the first nine wide limbs into a new element.
function carry(): Element {
  const result = allocate(ELEMENT_SIZE);
  let x: i64 = 0;
  for (let i = 0; i < 8; i++) {
    x += getWide(i);
    store<i32>(result + 4 * i, <i32>(x & MASK));
    x >>= 29;
  }
  x += getWide(8);
  store<i32>(result + 32, <i32>(x & TOP_MASK));
  store<i32>(result, <i32>(limb(result, 0) + 19 * (x >> 23)));
  return result;
}

export function small(value: i32): Element {
  for (let i = 0; i < 9; i++) setWide(i, i == 0 ? value : 0);
  return carry();
}

export function add(a: Element, b: Element): Element {
  for (let i = 0; i < 9; i++) setWide(i, limb(a, i) + limb(b, i));
  return carry();
}

export function sub(a: Element, b: Element): Element {
  for (let i = 0; i < 9; i++) setWide(i, limb(a, i) - limb(b, i));
  return carry();
}

export function negate(a: Element): Element {
  return sub(small(0), a);
}

// A column is nine products of little over 58 bits, so it fits.
export function mul(a: Element, b: Element): Element {
  let t0: i64 = 0;
  let t1: i64 = 0;
  let t2: i64 = 0;
  let t3: i64 = 0;
  let t4: i64 = 0;
  let t5: i64 = 0;
  let t6: i64 = 0;
  let t7: i64 = 0;
  for (let i = 0; i < 9; i++) {
    const x = limb(a, i);
    const low = t0 + x * limb(b, 0);
    setWide(i, low & MASK);
    t0 = t1 + x * limb(b, 1) + (low >> 29);
    t1 = t2 + x * limb(b, 2);
    t2 = t3 + x * limb(b, 3);
    t3 = t4 + x * limb(b, 4);
    t4 = t5 + x * limb(b, 5);
    t5 = t6 + x * limb(b, 6);
    t6 = t7 + x * limb(b, 7);
    t7 = x * limb(b, 8);
  }
  fold(0, t0 & MASK);
  fold(1, (t1 & MASK) + (t0 >> 29));
  fold(2, (t2 & MASK) + (t1 >> 29));
  fold(3, (t3 & MASK) + (t2 >> 29));
  fold(4, (t4 & MASK) + (t3 >> 29));
  fold(5, (t5 & MASK) + (t4 >> 29));
  fold(6, (t6 & MASK) + (t5 >> 29));
  fold(7, (t7 & MASK) + (t6 >> 29));
  fold(8, t7 >> 29);
  return carry();
}

// Adds limb 9 + i of a product to limb i, since 2^261 is 19·64.
function fold(i: i32, high: i64): void {
  setWide(i, getWide(i) + 1216 * high);
}

export function square(a: Element): Element {
  return mul(a, a);
}

// a^((p-5)/8), which is a^(2^252 - 3).
export function powerP58(a: Element): Element {
  // a^(2^ones - 1), with `ones` following the bits of 250.
  let x = a;
  for (let bit = 6, ones = 1; bit >= 0; bit--) {
    let shifted = x;
    for (let i = 0; i < ones; i++) shifted = square(shifted);
    x = mul(shifted, x);
    ones *= 2;
    if ((250 >> bit) & 1) {
      x = mul(square(x), a);
      ones++;
    }
  }
  return mul(square(square(x)), a);
}

// Copies `size` bytes if the choice is 1.
export function copyIf(choice: Choice, target: usize, source: usize, size: usize): void {
  for (let at: usize = 0; at < size; at += 4) {
    const old = load<i32>(target + at);
    store<i32>(target + at, old ^ ((old ^ load<i32>(source + at)) & -choice));
  }
}

export function choose(choice: Choice, ifSet: Element, ifClear: Element): Element {
  const result = allocate(ELEMENT_SIZE);
  copyIf(1, result, ifClear, ELEMENT_SIZE);
  copyIf(choice, result, ifSet, ELEMENT_SIZE);
  return result;
}

// The same element in [0, p), with every limb in range.
function canonical(a: Element): Element {
  const zero = small(0);
  const reduced = add(add(a, zero), zero);
  // It is below 2^255 now, and at least p just if adding 19 reaches bit 255.
  let x: i64 = 19;
  for (let i = 0; i < 8; i++) x = (x + limb(reduced, i)) >> 29;
  const over = <i32>((x + limb(reduced, 8)) >> 23);
  const result = add(reduced, small(19 * over));
  store<i32>(result, load<i32>(result) - 19 * over);
  return result;
}

export function isNegative(a: Element): Choice {
  return load<i32>(canonical(a)) & 1;
}

export function equal(a: Element, b: Element): Choice {
  const difference = canonical(sub(a, b));
  let bits: i64 = 0;
  for (let i = 0; i < 9; i++) bits |= limb(difference, i);
  return <i32>((bits - 1) >>> 63);
}

export function absolute(a: Element): Element {
  return choose(isNegative(a), negate(a), a);
}

// Reads 255 bits, lowest first.
export function fromBytes(source: usize): Element {
  for (let i = 0; i < 8; i++) setWide(i, (load<i64>(source + ((29 * i) >> 3)) >> ((29 * i) & 7)) & MASK);
  setWide(8, (load<i64>(source + 24) >> 40) & TOP_MASK);
  return carry();
}

// Gives 32 bytes.
export function toBytes(a: Element): usize {
  const reduced = canonical(a);
  const result = allocate(40);
  let pending: i64 = 0;
  for (let i = 0; i < 9; i++) {
    const offset = (29 * i) & 7;
    pending |= limb(reduced, i) << offset;
    store<i64>(result + ((29 * i) >> 3), pending);
    pending >>= (offset + 29) & ~7;
  }
  return result;
}
