import { type Bytes, compare, concat, toText } from "../base/bytes.js";
import { Reader } from "../base/reader.js";
import type { Header } from "./header.js";

/** Reads a value or a label as rows of cells, or gives nothing if it is not: docs/spec/pir.md, "Answers". */
export function decodeRows(value: Bytes, header: Pick<Header, "columns" | "repeats">): string[][] | undefined {
  const reader = new Reader(value);
  const rows: string[][] = [];
  let previous = value.subarray(0, 0);
  do {
    const start = reader.offset;
    rows.push(header.columns.map(() => toText(reader.cell())));
    const row = reader.since(start);
    if (compare(previous, row) > 0) return undefined;
    previous = row;
  } while (header.repeats && previous.length > 0 && reader.left > 0);
  return reader.exact ? rows : undefined;
}

export function encodeCell(bytes: Bytes): Bytes {
  const length: number[] = [];
  let rest = bytes.length;
  for (; rest >= 128; rest >>>= 7) length.push(128 | (rest & 127));
  return concat([length, [rest], bytes]);
}
