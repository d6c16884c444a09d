import assert from "node:assert/strict";
import { test } from "node:test";
import { concat, fromHex, range, toHex, utf8 } from "../src/base/bytes.js";
import { mapPlan, type Plan } from "../src/client/plan.js";
import { decodeHeader, HASHES, INDEXED } from "../src/data/header.js";
import { ArgosError } from "../src/errors.js";
import { planList } from "../src/pir/list.js";
import { decodePasswordList, passwordKey, planPasswords, searchFilters } from "../src/pir/passwords.js";
import { planIndexes, planKeys, type Source } from "../src/pir/queries.js";
import { checkLayouts, paddedLookups } from "../src/pir/request.js";
import { holds, indexQuestion, keyQuestion, offsetIn, shardOf } from "../src/pir/shard.js";
import { base64, ignoreStep, sha256Hex, statementOf, type StatementVector, vectors } from "./support/vectors.js";

interface LayoutCase {
  name: string;
  statement: StatementVector;
  refused?: boolean;
  tables?: unknown[];
  reply_size?: number;
  places?: { key?: string; index?: string; shard?: number; offset?: number; at: number[]; start?: number }[];
}

interface ExchangeCase {
  name: string;
  statements: StatementVector[];
  keys?: string[];
  indexes?: string[];
  passwords?: string[];
  key_seed: string;
  nonce: string;
  upload?: string;
  keys_digest?: string;
  inputs: string[][];
  outputs?: string[][];
  answers?: unknown[];
}

const pir = vectors("pir") as {
  padding: { questions: number; lookups: number }[];
  layouts: LayoutCase[];
  exchanges: ExchangeCase[];
};
const lists = vectors("match") as { exchanges: ExchangeCase[] };
const passwords = vectors("passwords") as {
  details: { details: string; refused?: boolean; algorithm?: number; gaps?: boolean; least_count?: string }[];
  hashes: { password: string; algorithm: number; key: string; bucket: number; tail: string }[];
  filters: { filter: string; probes: { tail: string; match: boolean }[] }[];
  layouts: LayoutCase[];
  exchanges: ExchangeCase[];
};

test("padding", () => {
  for (const { questions, lookups } of pir.padding) assert.equal(paddedLookups(questions), lookups);
});

async function readLayout(vector: StatementVector) {
  const statement = statementOf(vector);
  return (await checkLayouts([statement], decodeHeader(statement.header))).shards[0];
}

test("layouts", async () => {
  for (const { name, statement, refused, tables, reply_size, places = [] } of [...pir.layouts, ...passwords.layouts]) {
    if (refused) {
      await assert.rejects(readLayout(statement), ArgosError, name);
      continue;
    }
    const layout = await readLayout(statement);
    assert.deepEqual([layout.tables, layout.replySize], [tables, reply_size], name);

    const { header } = layout.shard;
    const shards = range(statement.shards).map((shard) => shardOf({ ...layout.shard.statement, shard }, header));
    for (const { key = "", index, shard = -1, offset, at, start = 0 } of places) {
      const bytes = header.kind === HASHES ? fromHex(key) : utf8(key);
      const question = index === undefined ? await keyQuestion(bytes) : indexQuestion(BigInt(index));
      const holder = shards.findIndex((candidate) => holds(candidate, question));
      assert.deepEqual([await layout.locate(question), holder], [{ at, start }, shard], name);
      if (index !== undefined) assert.equal(offsetIn(layout.shard, question), offset, name);
    }
  }
});

/** A plan whose answers have the vectors' form. */
async function planOf(example: ExchangeCase, source: Source): Promise<Plan<unknown[]>> {
  if (example.passwords) {
    return mapPlan(await planPasswords(source, example.passwords), (all) => all.map((found) => ({ found })));
  }
  if (example.indexes) {
    const plan = await planIndexes(source, example.indexes.map(BigInt));
    return mapPlan(plan, (all) =>
      all.map((record) => (record ? { found: true, record: toHex(record) } : { found: false })),
    );
  }
  const plan = await (source.header.kind === INDEXED ? planList : planKeys)(source, example.keys ?? [], true);
  return mapPlan(plan, ({ answers }) => answers.map((answer) => ({ found: answer !== undefined, ...answer })));
}

for (const example of [...pir.exchanges, ...lists.exchanges, ...passwords.exchanges]) {
  test(`the exchange "${example.name}"`, async () => {
    const statements = example.statements.map(statementOf);
    const header = decodeHeader(statements[0].header);
    const secrets = { keySeed: fromHex(example.key_seed), nonce: fromHex(example.nonce) };
    const plan = await planOf(example, { header, layouts: await checkLayouts(statements, header), secrets });
    assert.equal(plan.keys && sha256Hex(plan.keys.upload), example.upload);
    assert.equal(plan.keys && toHex(plan.keys.digest), example.keys_digest);

    for (const [shard, conversation] of plan.conversations.entries()) {
      const inputs = await Promise.all(range(conversation.calls).map((call) => conversation.input(call, ignoreStep)));
      assert.deepEqual(inputs.map(sha256Hex), example.inputs[shard]);
      assert.throws(() => conversation.receive(0, new Uint8Array(1), ignoreStep), { code: "malformed" });
    }
    const outputs = example.outputs?.map((calls) => calls.map(base64));
    if (outputs) assert.deepEqual(await plan.decrypt(outputs, ignoreStep), example.answers);
  });
}

test("the details of password lists", () => {
  for (const { details, refused, algorithm, gaps, least_count = "" } of passwords.details) {
    const read = () => decodePasswordList(fromHex(details));
    if (refused) assert.throws(read, ArgosError, details);
    else assert.deepEqual(read(), { algorithm, gaps, leastCount: BigInt(least_count) });
  }
});

test("the hashes of passwords", async () => {
  for (const { password, algorithm, key, bucket, tail } of passwords.hashes) {
    const { encoded, hash } = await keyQuestion(await passwordKey(password, algorithm));
    assert.deepEqual([toHex(encoded), 256 * hash[0] + hash[1], toHex(hash.subarray(2, 10))], [key, bucket, tail]);
  }
});

test("filters", () => {
  for (const { filter, probes } of passwords.filters) {
    for (const { tail, match } of probes) {
      const hash = concat([[0, 0], fromHex(tail)]);
      assert.equal(searchFilters(fromHex(filter), 1, 0, hash), match);
      assert.equal(searchFilters(fromHex(`00${filter}`), 2, 0, hash), false, "only its own filter counts");
    }
  }
});
