// Reads docs/vectors.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { type Bytes, concat, fromHex, fromInteger, utf8 } from "../../src/base/bytes.js";
import { decodeStatement, type Statement } from "../../src/verifier/receipt.js";

export function vectorText(name: string): string {
  return readFileSync(new URL(`../../../docs/vectors/${name}`, import.meta.url), "utf8");
}

export function vectors(name: string): unknown {
  return JSON.parse(vectorText(`${name}.json`));
}

export function sha256Hex(data: Uint8Array | string): string {
  return createHash("sha256").update(data).digest("hex");
}

export function base64(text: string): Bytes {
  return new Uint8Array(Buffer.from(text, "base64"));
}

export interface StatementVector {
  application: string;
  scheme: string;
  layout: string;
  header: string;
  root: string;
  shard: number;
  shards: number;
}

export function statementOf({ application, scheme, layout, header, root, shard, shards }: StatementVector): Statement {
  const fields = [utf8(application), utf8(scheme), fromHex(layout), fromHex(header)];
  const prefixed = fields.flatMap((field) => [fromInteger(field.length, 4), field]);
  return decodeStatement(concat([...prefixed, fromHex(root), fromInteger(shard, 4), fromInteger(shards, 4)]));
}

/** For code that reports progress. */
export function ignoreStep(): void {
  // Nobody is watching.
}
