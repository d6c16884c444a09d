// A match against all shards of a set. This module and what it needs are loaded only for a set.
import { type Bytes, concat, toHex } from "../base/bytes.js";
import { digest } from "../base/hash.js";
import type { Plan, Step } from "../client/plan.js";
import type { Header } from "../data/header.js";
import { loadRule, readEach } from "../data/normalise.js";
import { decodeRows } from "../data/rows.js";
import { ArgosError, InputError } from "../errors.js";
import type { Skipped } from "../types.js";
import { failure } from "../verifier/check.js";
import { ShardMatch } from "./exchange.js";
import { MOST_ITEMS, paddedItems, type Shape } from "./layout.js";

export { checkSetLayouts } from "./layout.js";

export interface SetSource {
  header: Header;
  shapes: Shape[];
  /** Gives a new private seed for a shard's exchange. */
  seed(shard: number): Bytes;
}

export interface SetAnswers {
  /** Each match has the positions of all its items. In a set without labels it has one empty row. */
  found: { positions: number[]; rows: string[][] }[];
  skipped: Skipped[];
}

/** A caller's items. They are read once for each rule, so that retries do not let a server time the reading. */
export class Items {
  readonly #read = new Map<string, Awaited<ReturnType<typeof readEach<Bytes>>>>();

  constructor(
    private readonly items: readonly string[],
    private readonly skip: boolean,
  ) {}

  async under(header: Header) {
    const rule = `${header.rule}/${header.region}`;
    const normalise = await loadRule(header);
    const hash = async (item: string) => digest("dataset/key", await normalise(item));
    const read = this.#read.get(rule) ?? (await readEach(this.items, this.skip, hash));
    this.#read.set(rule, read);
    return read;
  }
}

export async function planMatch(source: SetSource, items: Items): Promise<Plan<SetAnswers>> {
  const { header, shapes } = source;
  const { forms, skipped } = await items.under(header);
  const distinct = groupRepeats(forms);
  if (distinct.length > MOST_ITEMS) throw new InputError(`a match takes at most ${MOST_ITEMS} distinct items`);

  const inputs = concat(distinct.map(({ input }) => input));
  const shards = await Promise.all(shapes.map((shape, i) => ShardMatch.start(shape, inputs, source.seed(i))));

  async function decrypt(outputs: Bytes[][], step: Step): Promise<SetAnswers> {
    if (!shards.every((shard) => shard.placed)) throw new ArgosError("placement", "an item was left without a bin");
    const labels = new Map<number, Bytes>();
    const queries = shards[0].calls - 1;
    for (const [i, shard] of shards.entries()) {
      for (let call = 1; call <= queries; call++) {
        await shard.decrypt(call, outputs[i][call], header, labels);
        step("decrypting", i * queries + call, shards.length * queries);
      }
    }
    const found = distinct.flatMap(({ positions }, i) => {
      const label = labels.get(i);
      return label ? [{ positions, rows: rowsOf(label, header) }] : [];
    });
    return { found, skipped };
  }
  return { conversations: shards, count: paddedItems(distinct.length), decrypt };
}

/** The distinct inputs, in the order in which they first come. */
function groupRepeats(inputs: (Bytes | undefined)[]): { input: Bytes; positions: number[] }[] {
  const groups = new Map<string, { input: Bytes; positions: number[] }>();
  for (const [position, input] of inputs.entries()) {
    if (!input) continue;
    const name = toHex(input);
    const group = groups.get(name) ?? { input, positions: [] };
    group.positions.push(position);
    groups.set(name, group);
  }
  return [...groups.values()];
}

function rowsOf(label: Bytes, header: Header): string[][] {
  const rows = decodeRows(label, header);
  if (!rows) throw failure("malformed", "rows of a label");
  return rows;
}
