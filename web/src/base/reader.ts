import { type Bytes, toInteger } from "./bytes.js";

/** Reads big-endian structures. A read past the end gives what there is, and clears `whole`. */
export class Reader {
  offset = 0;
  whole = true;

  constructor(readonly bytes: Bytes) {}

  get left(): number {
    return this.bytes.length - this.offset;
  }

  /** Whether every read was whole, and no byte is left. */
  get exact(): boolean {
    return this.whole && this.left === 0;
  }

  take(size: number): Bytes {
    if (size > this.left) this.whole = false;
    const taken = this.bytes.subarray(this.offset, this.offset + size);
    this.offset += taken.length;
    return taken;
  }

  /** The bytes that were read from an earlier offset on. */
  since(offset: number): Bytes {
    return this.bytes.subarray(offset, this.offset);
  }

  /** An integer of `size` bytes. It is exact below 2^53. */
  uint(size: number): number {
    return this.take(size).reduce((value, byte) => value * 256 + byte, 0);
  }

  u64(): bigint {
    return toInteger(this.take(8));
  }

  /** Bytes after their length, which has `size` bytes. */
  prefixed(size: number): Bytes {
    return this.take(this.uint(size));
  }

  /** Elements after their count, which has `size` bytes. Each must take at least a byte. */
  list<T>(size: number, read: () => T): T[] {
    const count = this.uint(size);
    const elements: T[] = [];
    while (elements.length < count) {
      const element = read();
      if (!this.whole) break;
      elements.push(element);
    }
    return elements;
  }

  /** An unsigned LEB128 below 2^35, in its shortest form. */
  varint(): number {
    let value = 0;
    for (let i = 0; i < 5; i++) {
      const byte = this.uint(1);
      value += (byte & 127) * 128 ** i;
      if (byte === 0 && i > 0) break;
      if (byte < 128) return value;
    }
    this.whole = false;
    return 0;
  }

  cell(): Bytes {
    return this.take(this.varint());
  }
}
