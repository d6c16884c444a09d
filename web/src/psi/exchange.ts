// A match against one shard: docs/spec/psi.md, "The exchange".
import { type Bytes, EMPTY, range } from "../base/bytes.js";
import { Reader } from "../base/reader.js";
import type { Conversation, Step } from "../client/plan.js";
import type { Header } from "../data/header.js";
import { constant, N } from "../lattice/ring.js";
import { Secret } from "../lattice/secret.js";
import { openStream, type Stream } from "../lattice/stream.js";
import { failure } from "../verifier/check.js";
import { decryptPlane, encryptPowers } from "./cipher.js";
import { NONCE_SIZE, paddedItems, PLANE_SIZE, queriesFor, RUN, type Shape, SPARE_GROUPS } from "./layout.js";
import { blind, finalize, invert } from "./oprf.js";
import { NO_CELL, place } from "./placement.js";
import { binsOf, openLabel, pointOf, valuePlanes } from "./token.js";

/** The items that are hashed together, between two reports of progress. */
const BATCH = 128;

function element(array: Bytes, i: number, size = 32): Bytes {
  return array.subarray(size * i, size * (i + 1));
}

export class ShardMatch implements Conversation {
  readonly calls: number;
  /** The number of items and fillers. */
  readonly #count: number;
  readonly #tokens: Bytes;
  readonly #cells: Int32Array;
  #malformed = false;

  private constructor(
    private readonly shape: Shape,
    private readonly items: number,
    private readonly inputs: Bytes,
    private readonly blinds: Bytes,
    private readonly secret: Secret,
    private readonly stream: Stream,
  ) {
    this.#count = paddedItems(items);
    this.#tokens = new Uint8Array(64 * this.#count);
    this.#cells = new Int32Array(this.#count);
    this.calls = 1 + queriesFor(this.#count);
  }

  /** `own` is the items' OPRF inputs, joined. The seed must serve this exchange alone. */
  static async start(shape: Shape, own: Bytes, seed: Bytes): Promise<ShardMatch> {
    const items = own.length / 32;
    const size = 32 * paddedItems(items);
    const blinding = await openStream(seed, "argos/psi/blind/1");
    const inputs = await blinding.read(size);
    inputs.set(own);
    const blinds = await blinding.read(size);
    for (let top = 31; top < size; top += 32) blinds[top] &= 15;

    const stream = await openStream(seed, "argos/psi/secret/1");
    return new ShardMatch(shape, items, inputs, blinds, await Secret.draw(stream), stream);
  }

  async input(call: number, step: Step): Promise<Bytes> {
    if (call === 0) return this.#blind(step);
    const { table, tokens } = this.#query(call);
    const points = constant(0);
    for (const i of tokens) points[this.#cells[i] % N] += pointOf(this.#token(i)) * Number(this.#isIn(table, i));
    return encryptPowers(points, this.shape.powers, this.secret, this.stream);
  }

  async receive(call: number, output: Bytes, step: Step): Promise<void> {
    if (call === 0) {
      await this.#finalize(output, step);
      this.#place();
      return;
    }
    const spare = this.#groupsIn(output) - this.shape.groups;
    if (!Number.isInteger(spare) || spare < 0) this.#malformed = true;
    const last = call === this.calls - 1;
    if (spare > SPARE_GROUPS || (last && this.#malformed)) throw failure("malformed", "form of a reply");
  }

  /** Whether every item that is no filler has a bin. */
  get placed(): boolean {
    return !this.#cells.subarray(0, this.items).includes(NO_CELL);
  }

  /** Adds the label of each item that the verified reply to a query matches, by the item's number. */
  async decrypt(call: number, output: Bytes, header: Header, labels: Map<number, Bytes>): Promise<void> {
    const { planes } = this.shape;
    const reader = new Reader(output);
    const nonce = reader.take(NONCE_SIZE);
    const decryptGroup = () => range(planes).map(() => decryptPlane(reader.take(PLANE_SIZE), this.secret));
    const groups = range(this.#groupsIn(output)).map(decryptGroup);

    const { table, tokens } = this.#query(call);
    // Fillers are tried too, so that the time does not show how many there are.
    for (const i of tokens.filter((token) => this.#isIn(table, token))) {
      const token = this.#token(i);
      const value = header.columns.length > 0 ? undefined : await valuePlanes(token, nonce, planes);
      for (const group of groups) {
        const candidate = group.map((slots) => slots[this.#cells[i] % N]);
        const label = value ? emptyIfEqual(value, candidate) : openLabel(token, nonce, candidate, header.longest);
        if (label && i < this.items) labels.set(i, label);
      }
    }
  }

  async #blind(step: Step): Promise<Bytes> {
    const blinded = new Uint8Array(32 * this.#count);
    const blindOne = async (i: number) => {
      blinded.set(await blind(element(this.inputs, i), element(this.blinds, i)), 32 * i);
    };
    for (let start = 0; start < this.#count; start += BATCH) {
      step("encrypting", start, 2 * this.#count);
      await Promise.all(this.#numbers(start, BATCH).map(blindOne));
    }
    return blinded;
  }

  async #finalize(reply: Bytes, step: Step): Promise<void> {
    const evaluated = new Uint8Array(32 * this.#count);
    evaluated.set(reply.subarray(0, evaluated.length));
    if (reply.length !== evaluated.length) this.#malformed = true;

    for (let start = 0; start < this.#count; start += BATCH) {
      step("encrypting", this.#count + start, 2 * this.#count);
      const batch = this.#numbers(start, BATCH);
      const inverses = invert(batch.map((i) => element(this.blinds, i)));
      const finalizeOne = async (i: number) => {
        const { output, malformed } = await finalize(
          element(this.inputs, i),
          inverses[i - start],
          element(evaluated, i),
        );
        this.#tokens.set(output, 64 * i);
        this.#malformed ||= malformed;
      };
      await Promise.all(batch.map(finalizeOne));
    }
  }

  #place(): void {
    for (let start = 0; start < this.#count; start += RUN) {
      const bins = this.#numbers(start, RUN).map((i) => binsOf(this.#token(i)));
      this.#cells.set(this.#count === 1 ? [bins[0][0]] : place(bins), start);
    }
  }

  /** The table that a call queries, and the numbers of the tokens in its run. */
  #query(call: number): { table: number; tokens: number[] } {
    return { table: (call - 1) % 3, tokens: this.#numbers(RUN * Math.floor((call - 1) / 3), RUN) };
  }

  #numbers(start: number, most: number): number[] {
    return range(Math.min(most, this.#count - start)).map((i) => start + i);
  }

  #token(i: number): Bytes {
    return element(this.#tokens, i, 64);
  }

  #isIn(table: number, i: number): boolean {
    return this.#cells[i] >> 11 === table;
  }

  #groupsIn(output: Bytes): number {
    return (output.length - NONCE_SIZE) / (PLANE_SIZE * this.shape.planes);
  }
}

/** The label of an item in a set without labels. */
function emptyIfEqual(value: number[], candidate: number[]): Bytes | undefined {
  const difference = value.reduce((bits, plane, i) => bits | (plane ^ candidate[i]), 0);
  return difference === 0 ? EMPTY : undefined;
}
