// The queries of the public interface, as jobs.
import { random } from "../base/bytes.js";
import type { Flags } from "../bridge/messages.js";
import { requireUnicode } from "../data/text.js";
import { InputError } from "../errors.js";
import { planIndexes, planKeys, type Source } from "../pir/queries.js";
import { MOST_LOOKUPS } from "../pir/request.js";
import type { Items } from "../psi/match.js";
import type { Entry, GetResult, IndexEntry, IndexResult, Match, MatchResult, PasswordResult, Row } from "../types.js";
import type { Dataset } from "./dataset.js";
import { mapPlan } from "./plan.js";
import type { Job, Session } from "./session.js";

const METHODS = { keys: "get", ip: "get", domain: "get", index: "getIndex", passwords: "checkPassword", set: "match" };

export function get(session: Session, job: Job, keys: readonly string[], flags: Flags): Promise<GetResult> {
  requireList(keys, MOST_LOOKUPS);
  return session.runJob(job, async (dataset) => {
    const { kind, columns } = dataset.description;
    const source = await sourceOf(session, job, dataset, "get");
    const planner = kind === "keys" ? planKeys : (await import("../pir/list.js")).planList;
    const plan = await planner(source, keys, flags.skipInvalid === true);

    return mapPlan(plan, ({ answers, skipped }) => {
      const invalid = new Set(skipped.map(({ index }) => index));
      const entries = keys.flatMap((key, i): Entry[] => {
        const answer = answers[i];
        if (!answer) return invalid.has(i) ? [] : [{ key, found: false, value: null }];
        const match = flags.showMatch && answer.match !== undefined ? { match: answer.match } : {};
        return answer.rows.map((cells) => ({ key, found: true, value: toRow(columns, cells), ...match }));
      });
      return { entries, skipped };
    });
  });
}

export function getIndex(session: Session, job: Job, indexes: readonly number[]): Promise<IndexResult> {
  requireList(indexes, MOST_LOOKUPS);
  const invalid = indexes.findIndex((index) => !Number.isSafeInteger(index) || index < 0);
  if (invalid >= 0) throw new InputError("an index must be a whole number, from 0", invalid);

  return session.runJob(job, async (dataset) => {
    const plan = await planIndexes(await sourceOf(session, job, dataset, "getIndex"), indexes.map(BigInt));
    return mapPlan(plan, (records) => ({
      entries: indexes.map((index, i): IndexEntry => {
        const value = records[i];
        return value ? { index, found: true, value } : { index, found: false, value: null };
      }),
    }));
  });
}

export function match(session: Session, job: Job, items: readonly string[], flags: Flags): Promise<MatchResult> {
  requireList(items, Infinity);
  const planSet = setPlanner(items, flags.skipInvalid === true);
  return session.runJob(job, async (dataset) => {
    const { columns } = dataset.description;
    return mapPlan(await planSet(dataset), ({ found, skipped }) => {
      const matches = found.flatMap(({ positions: [index, ...repeats], rows }) =>
        rows.map((cells): Match => {
          const label = columns.length > 0 ? { label: toRow(columns, cells) } : {};
          return { item: items[index], index, repeats, ...label };
        }),
      );
      return { matches, skipped };
    });
  });
}

export function checkPassword(session: Session, job: Job, password: string): Promise<PasswordResult> {
  requireUnicode(password);
  const planSet = setPlanner([password], false);
  return session.runJob(job, async (dataset) => {
    const { kind, application } = dataset.description;
    if (kind === "passwords" && application === "psi") {
      return mapPlan(await planSet(dataset), ({ found }) => ({ breached: found.length > 0 }));
    }
    const source = await sourceOf(session, job, dataset, "checkPassword");
    const plan = await (await import("../pir/passwords.js")).planPasswords(source, [password]);
    return mapPlan(plan, ([breached]) => ({ breached }));
  });
}

function requireList(list: unknown, most: number): void {
  if (!Array.isArray(list) || list.length === 0) throw new InputError("there must be an array of things to ask");
  if (list.length > most) throw new InputError(`a lookup takes at most ${most} keys`);
}

function wrongMethod({ description }: Dataset): InputError {
  return new InputError(`this dataset is for ${METHODS[description.kind]}`);
}

async function sourceOf({ keyCache }: Session, job: Job, dataset: Dataset, method: string): Promise<Source> {
  const { header, layouts, description, offer } = dataset;
  if (layouts.scheme === "set" || METHODS[description.kind] !== method) throw wrongMethod(dataset);

  const cached = layouts.scheme === "fold" && !job.freshKeys;
  const keySeed = cached ? await keyCache.seed(offer.policy) : random(32);
  return { header, layouts, secrets: { nonce: random(32), keySeed } };
}

/** Gives the planner of each attempt at matching the items. */
function setPlanner(list: readonly string[], skip: boolean) {
  let items: Items | undefined;
  return async (dataset: Dataset) => {
    const { header, layouts } = dataset;
    if (layouts.scheme !== "set") throw wrongMethod(dataset);
    const psi = await import("../psi/match.js");
    items ??= new psi.Items(list, skip);
    return psi.planMatch({ header, shapes: layouts.shapes, seed: () => random(32) }, items);
  };
}

function toRow(columns: string[], cells: string[]): Row {
  return Object.fromEntries(columns.map((column, i) => [column, cells[i]]));
}
