import type { Bytes } from "../base/bytes.js";

const ROUNDS = [
  {
    mix: (x: number, y: number, z: number) => (x & y) | (~x & z),
    constant: 0,
    shifts: [3, 7, 11, 19],
    order: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
  },
  {
    mix: (x: number, y: number, z: number) => (x & y) | (x & z) | (y & z),
    constant: 0x5a827999,
    shifts: [3, 5, 9, 13],
    order: [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15],
  },
  {
    mix: (x: number, y: number, z: number) => x ^ y ^ z,
    constant: 0x6ed9eba1,
    shifts: [3, 9, 11, 15],
    order: [0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15],
  },
];

/** The MD4 (RFC 1320) of the text in UTF-16LE. WebCrypto has no MD4. */
export function ntlm(password: string): Bytes {
  const length = 2 * password.length;
  const message = new DataView(new ArrayBuffer(64 * Math.ceil((length + 9) / 64)));
  for (let i = 0; i < password.length; i++) message.setUint16(2 * i, password.charCodeAt(i), true);
  message.setUint8(length, 0x80);
  message.setBigUint64(message.byteLength - 8, BigInt(8 * length), true);

  let state = [0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476];
  for (let block = 0; block < message.byteLength; block += 64) {
    let [a, b, c, d] = state;
    for (const { mix, constant, shifts, order } of ROUNDS) {
      for (const [step, word] of order.entries()) {
        const sum = (a + mix(b, c, d) + message.getUint32(block + 4 * word, true) + constant) | 0;
        const shift = shifts[step % 4];
        [a, b, c, d] = [d, (sum << shift) | (sum >>> (32 - shift)), b, c];
      }
    }
    const before = state;
    state = [a, b, c, d].map((word, i) => (word + before[i]) | 0);
  }
  return Uint8Array.from(state.flatMap((word) => [word, word >> 8, word >> 16, word >> 24]));
}
