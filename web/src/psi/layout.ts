// docs/spec/psi.md, "Layout".
import { bitLength, sum } from "../base/bytes.js";
import { Reader } from "../base/reader.js";
import { applySpelling, type Header, type Names, SET } from "../data/header.js";
import { type Check, checker } from "../verifier/check.js";
import type { Statement } from "../verifier/receipt.js";

const check: Check = checker("statement");

export const MOST_ITEMS = 2_000_000;
/** The tokens that are placed together. */
export const RUN = 4000;
export const NONCE_SIZE = 12;
export const PLANE_SIZE = 11776;
/** A table has up to this many groups more than its shape. */
export const SPARE_GROUPS = 3;

export interface Shape {
  powers: number;
  groups: number;
  planes: number;
}

export interface SetLayouts extends Names {
  scheme: "set";
  shapes: Shape[];
}

export function checkSetLayouts(statements: Statement[], header: Header): SetLayouts {
  check("header of a set", header.kind === SET && header.longest <= 1024);
  const layouts = statements.map(({ scheme, layout }) => {
    const reader = new Reader(layout);
    const items = reader.uint(8);
    check("scheme", scheme === "oprf-powers/2");
    check("layout", reader.whole);
    return { items, names: applySpelling(header, reader.take(reader.left)) };
  });
  check("layout", sum(layouts.map(({ items }) => items)) === header.records);
  return {
    ...layouts[0].names,
    scheme: "set",
    shapes: layouts.map(({ items }) => shapeOf(items, header, statements.length)),
  };
}

function shapeOf(items: number, header: Header, shards: number): Shape {
  const mean = Math.ceil(items / 2048);
  const fullest = Math.max(1, Math.min(items, mean + Math.floor(Math.sqrt(16 * mean)) + 4));
  let best: Shape | undefined;
  for (let groups = mean > 200 ? 3 : mean > 4 ? 2 : 1; ; groups++) {
    const mostGroups = groups + SPARE_GROUPS;
    const bits =
      header.columns.length > 0 ? 8 * (header.longest + 17) : 41 + bitLength(MOST_ITEMS * mostGroups * shards);
    const shape = { powers: Math.ceil(fullest / groups), groups, planes: Math.ceil(bits / 17) };
    if (NONCE_SIZE + PLANE_SIZE * mostGroups * shape.planes > 2 ** 26) break;
    if (shape.powers <= 256 && (!best || traffic(shape) < traffic(best))) best = shape;
  }
  check("layout", best);
  return best;
}

function traffic({ powers, groups, planes }: Shape): number {
  return 12800 * powers + PLANE_SIZE * groups * planes;
}

export function paddedItems(items: number): number {
  return [1, 16, 32, 64, 128, 256, 512, 1024, 2048].find((count) => items <= count) ?? RUN * Math.ceil(items / RUN);
}

export function queriesFor(padded: number): number {
  return padded === 1 ? 1 : 3 * Math.ceil(padded / RUN);
}
