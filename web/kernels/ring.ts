// Arithmetic in Z_q[X]/(X^2048+1) for one prime q below 2^50, in AssemblyScript: docs/spec/lattice.md.
//
// The caller copies operands into `left` and `right`, and finds the result in `left`. Residues cross as doubles,
// which hold them exactly. No branch or address depends on a residue.

const N = 2048;

export const left: usize = memory.data(8 * N);
export const right: usize = memory.data(8 * N);
// Packed values, with room for a last read of 8 bytes, or a sampler's words.
export const bytes: usize = memory.data(8 * N + 8);

// ψ^rev(i).
const roots: usize = memory.data(8 * N);

const THRESHOLDS: usize = memory.data<u64>([
  0x0ff52b40a5917f1d, 0x2e5a25d4bf0e400e, 0x489ae26955b04bd6, 0x5d2bc20f621bf185, 0x6bc8694c3cc80ff4,
  0x7532d89ac6ba7dce, 0x7ab396cb74436798, 0x7d9e4e916643eb07, 0x7f05495819eb2051, 0x7fa1ce9c0039a957,
  0x7fdfb3f212e8c4e8, 0x7ff5e6f9d2314fcc, 0x7ffd1f97bc4406a2, 0x7fff40fa0088d11d, 0x7fffd2e835e1c57d,
  0x7ffff6524386ff1e, 0x7ffffe1db4769da5, 0x7fffffac0a1dcb08, 0x7ffffff428673853,
]);

// Added to a double in [0, 2^52), this leaves the nearest integer in the low bits. A conversion would branch.
const MAGIC: f64 = 4503599627370496;

let modulus: i64 = 0;

function toInteger(x: f64): i64 {
  return reinterpret<i64>(x + MAGIC) - reinterpret<i64>(MAGIC);
}

function word(array: usize, i: i32): i64 {
  return load<i64>(array + 8 * i);
}

function get(array: usize, i: i32): i64 {
  return toInteger(load<f64>(array + 8 * i));
}

function set(i: i32, x: i64): void {
  store<f64>(left + 8 * i, <f64>x);
}

// From [-q, q) to [0, q).
function lift(x: i64, q: i64): i64 {
  return x + ((x >> 63) & q);
}

// a·b mod q, given b/q. The rounded quotient is off by less than 1, so the wrapping difference is in (-q, q).
function product(a: i64, b: i64, ratio: f64, q: i64): i64 {
  return lift(a * b - toInteger(<f64>a * ratio) * q, q);
}

export function setUp(prime: f64, psi: f64): void {
  modulus = <i64>prime;
  let power: i64 = 1;
  for (let i = 0; i < N; i++) {
    let reversed = 0;
    for (let bit = 0; bit < 11; bit++) reversed |= ((i >> bit) & 1) << (10 - bit);
    store<i64>(roots + 8 * reversed, power);
    power = product(power, <i64>psi, psi / prime, modulus);
  }
}

export function ntt(): void {
  const q = modulus;
  for (let i = 0; i < N; i++) store<i64>(left + 8 * i, get(left, i));
  for (let groups = 1, gap: usize = 4 * N; groups < N; groups <<= 1, gap >>= 1) {
    for (let group = 0; group < groups; group++) {
      const root = word(roots, groups + group);
      const ratio = <f64>root / <f64>q;
      const start = left + 2 * gap * group;
      for (let at = start; at < start + gap; at += 8) {
        const u = load<i64>(at);
        const v = product(load<i64>(at + gap), root, ratio, q);
        store<i64>(at, lift(u + v - q, q));
        store<i64>(at + gap, lift(u - v, q));
      }
    }
  }
  for (let i = 0; i < N; i++) set(i, word(left, i));
}

export function inverseNtt(): void {
  const q = modulus;
  for (let i = 0; i < N; i++) store<i64>(left + 8 * i, get(left, i));
  for (let groups = N / 2, gap: usize = 8; groups > 0; groups >>= 1, gap <<= 1) {
    for (let group = 0; group < groups; group++) {
      // The inverse of a group's root is minus that of the group opposite it.
      const root = word(roots, 2 * groups - 1 - group);
      const ratio = <f64>root / <f64>q;
      const start = left + 2 * gap * group;
      for (let at = start; at < start + gap; at += 8) {
        const u = load<i64>(at);
        const v = load<i64>(at + gap);
        store<i64>(at, lift(u + v - q, q));
        store<i64>(at + gap, product(lift(v - u, q), root, ratio, q));
      }
    }
  }
  const inverse = q - (q - 1) / N;
  const ratio = <f64>inverse / <f64>q;
  for (let i = 0; i < N; i++) set(i, product(word(left, i), inverse, ratio, q));
}

export function add(): void {
  for (let i = 0; i < N; i++) set(i, lift(get(left, i) + get(right, i) - modulus, modulus));
}

export function multiply(): void {
  const inverse = 1 / <f64>modulus;
  for (let i = 0; i < N; i++) {
    set(i, product(get(left, i), get(right, i), load<f64>(right + 8 * i) * inverse, modulus));
  }
}

// ⌊(x·y + 2^63) / 2^64⌋
function roundedHigh(x: u64, y: u64): u64 {
  const low: u64 = 0xffffffff;
  const first = (x >> 32) * (y & low) + (((x & low) * (y & low)) >> 32);
  const second = (x & low) * (y >> 32) + (first & low) + 0x80000000;
  return (x >> 32) * (y >> 32) + (first >> 32) + (second >> 32);
}

export function round(width: i32, rho: u64): void {
  for (let i = 0; i < N; i++) set(i, roundedHigh(get(left, i), rho) & (((<u64>1) << width) - 1));
}

export function scaleBack(width: i32): void {
  for (let i = 0; i < N; i++) set(i, roundedHigh(get(left, i) << (64 - width), modulus));
}

export function pack(width: i32): void {
  let pending: i64 = 0;
  for (let i = 0, bit = 0; i < N; i++, bit += width) {
    pending |= get(left, i) << (bit & 7);
    store<i64>(bytes + (bit >> 3), pending);
    pending >>= ((bit & 7) + width) & ~7;
  }
}

export function unpack(width: i32): void {
  for (let i = 0, bit = 0; i < N; i++, bit += width) {
    set(i, (load<i64>(bytes + (bit >> 3)) >> (bit & 7)) & (((<i64>1) << width) - 1));
  }
}

export function ternary(): void {
  const third: i64 = 0x2aaaaaaaaaaaaaaa;
  for (let i = 0; i < N; i++) {
    const x = word(bytes, i) >>> 1;
    set(i, lift(((x - third) >> 63) - ((2 * third - x) >> 63), modulus));
  }
}

export function gaussian(): void {
  for (let i = 0; i < N; i++) {
    const x = word(bytes, i) >>> 1;
    let magnitude: i64 = 19;
    for (let k = 0; k < 19; k++) magnitude += (x - word(THRESHOLDS, k)) >> 63;
    const sign = -(word(bytes, i) & 1);
    set(i, lift((magnitude ^ sign) - sign, modulus));
  }
}
