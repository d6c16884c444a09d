// From a caller's keys or indexes to lookups, and from their replies to answers.
import { type Bytes, utf8 } from "../base/bytes.js";
import { mapPlan, type Plan } from "../client/plan.js";
import type { Header } from "../data/header.js";
import { loadRule, readEach } from "../data/normalise.js";
import { decodeRows } from "../data/rows.js";
import { trim } from "../data/text.js";
import type { Skipped } from "../types.js";
import { failure } from "../verifier/check.js";
import { findValue, type Layouts, planLookups, recordOf, type Secrets } from "./request.js";
import { indexQuestion, keyQuestion } from "./shard.js";

export interface Source {
  header: Header;
  layouts: Layouts;
  secrets: Secrets;
}

export interface KeyAnswers {
  /** For each key, nothing if it is absent or was skipped. */
  answers: ({ rows: string[][]; match?: string } | undefined)[];
  skipped: Skipped[];
}

export async function planKeys(source: Source, keys: readonly string[], skip: boolean): Promise<Plan<KeyAnswers>> {
  const { header, layouts, secrets } = source;
  const normalise = await loadRule(header);
  const { forms, skipped } = await readEach(keys, skip, (key) => normalise(trim(key)));
  // A skipped key is still looked up, so that the count does not show it.
  const questions = await Promise.all(forms.map((form) => keyQuestion(form ?? utf8("?"))));

  return mapPlan(await planLookups(layouts, questions, secrets), (replies) => {
    const answers = replies.map((fetched, i) => {
      const value = fetched && findValue(fetched, questions[i].encoded);
      if (!value || !forms[i]) return undefined;
      const rows = decodeRows(value, header);
      if (!rows) throw failure("malformed", "rows of a value");
      return { rows };
    });
    return { answers, skipped };
  });
}

export async function planIndexes(source: Source, indexes: bigint[]): Promise<Plan<(Bytes | undefined)[]>> {
  const questions = indexes.map((index) => indexQuestion(index));
  const plan = await planLookups(source.layouts, questions, source.secrets);
  return mapPlan(plan, (replies) => replies.map((fetched) => fetched && recordOf(fetched, source.header)));
}
