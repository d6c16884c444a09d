// Removes each check of the specification from a copy of the verifier, and sees that its vectors notice.
//
// The copy is bundled once. In it, each check's condition gives way to a neutral value while the check is the one
// removed. A condition is the second argument of a call such as check("name", …), or follows the comment /* name */.
import { build } from "esbuild";
import assert from "node:assert/strict";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import ts from "typescript";
import { cases, expectedOf, outcomeOf, type Verifier } from "./support/verifier-cases.js";

/** What stands for a removed check, where that is not `true`. */
const NEUTRAL: Record<string, string | undefined> = {
  key: "[...policy.attesters.values()][0]",
  // Without these three, a verifier would believe the signature's header, the receipt's indexes, or a lax reading.
  "signature-scheme": "Object.assign(key, { scheme, hash })",
  selection: "selected.splice(0, Infinity, ...[...quote.pcrs.keys()].map((index) => ({ index })))",
  "publication-note": "Object.assign(note, parseNote(context.publication.trimEnd()))",
  "twin-governed": "undefined",
  "strongest-state": "false",
  "first-state": "rank >= strongest",
  "revoked-first": "false",
  "verdict-virtual": "false",
  "verdict-firmware-note": "false",
  "verdict-firmware-root": "false",
  "verdict-allowed-events": "0",
  "verdict-given-ek": "false",
  "verdict-early-dma": "false",
};

/** Later steps need what these checks require, so they go too. This is what the function returns instead. */
const EARLY_RETURN: Record<string, string | undefined> = {
  "dataset-listed": "{ name, commitment }",
  "publication-present": "{ name, commitment }",
  "field-type": "[]",
  "field-hex": "/^([0-9a-f]{2})*/.exec(digits)[0]",
  "ak-curve": "{}",
  "field-date": "undefined",
};

const specification = await Promise.all(
  ["protocol", "policy"].map((page) => readFile(new URL(`../../docs/spec/${page}.md`, import.meta.url), "utf8")),
);
const checks = Array.from(
  specification.join("\n").matchAll(/^\| `([a-z\d-]+)` \|( `\w+`)? \|[a-z, ]+\|.+\|$/gm),
  (row) => row[1],
);

const { AmpersandAmpersandToken, BarBarToken } = ts.SyntaxKind;

function isCompound(node: ts.Node): boolean {
  const logical =
    ts.isBinaryExpression(node) && [AmpersandAmpersandToken, BarBarToken].includes(node.operatorToken.kind);
  return logical || ts.isConditionalExpression(node);
}

function mutate(source: string, found: Set<string>): string {
  const file = ts.createSourceFile("source.ts", source, ts.ScriptTarget.Latest, true);

  function guard(names: string[], code: string): string {
    return names.reduce((inner, name) => {
      found.add(name);
      return `(globalThis.removed === "${name}" ? ${NEUTRAL[name] ?? "true"} : ${inner})`;
    }, code);
  }

  function copy(node: ts.Node): string {
    let code = "";
    let position = node.getStart();
    node.forEachChild((child) => {
      code += source.slice(position, child.getStart()) + rewrite(child);
      position = child.end;
    });
    return code + source.slice(position, node.end);
  }

  const marked = new Set<number>();
  function rewrite(node: ts.Node): string {
    const call = ts.isExpressionStatement(node) && node.expression;
    if (
      call &&
      ts.isCallExpression(call) &&
      /^check\w*$/.test(call.expression.getText()) &&
      ts.isStringLiteral(call.arguments[0])
    ) {
      const name = call.arguments[0].text;
      const condition = call.arguments[1].getText();
      const escape = `if (globalThis.removed === "${name}" && !(${condition})) return ${EARLY_RETURN[name] ?? ""};`;
      const guarded = `${call.expression.getText()}("${name}", ${guard([name], `(${condition})`)});`;
      return `{ ${name in EARLY_RETURN ? escape : ""} ${guarded} }`;
    }
    const marker = /\/\* ([a-z\d, -]+) \*\/\s*$/.exec(source.slice(node.pos, node.getStart()));
    if (!marker || !ts.isExpression(node) || isCompound(node) || marked.has(node.pos)) return copy(node);
    marked.add(node.pos);
    return guard(marker[1].split(", "), copy(node));
  }
  return copy(file);
}

async function bundleMutant(outfile: string, found: Set<string>): Promise<Verifier> {
  await build({
    entryPoints: ["test/support/verifier-exports.ts"],
    bundle: true,
    format: "esm",
    outfile,
    plugins: [
      {
        name: "mutate",
        setup(plugin) {
          plugin.onLoad({ filter: /src.(verifier|base).[\w-]+\.ts$/ }, async ({ path }) => ({
            contents: mutate(await readFile(path, "utf8"), found),
            loader: "ts",
          }));
        },
      },
    ],
  });
  return (await import(outfile)) as Verifier;
}

test("each check has vectors that fail without it", async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "argos-mutant-"));
  t.after(() => rm(folder, { recursive: true }));
  const found = new Set<string>();
  const mutant = await bundleMutant(join(folder, "verifier.mjs"), found);
  const aimedAt = new Set(cases.flatMap((example) => example.check ?? []));
  assert.deepEqual(new Set(checks), aimedAt, "the specification's checks are those of the vectors");
  assert.deepEqual(
    checks.filter((check) => !found.has(check)),
    [],
    "each check is marked in the source",
  );

  const unnoticed: string[] = [];
  for (const example of cases.filter(({ check }) => check)) {
    Object.assign(globalThis, { removed: undefined });
    assert.deepEqual(await outcomeOf(mutant, example), expectedOf(example), "with nothing removed, the copy is right");
    Object.assign(globalThis, { removed: example.check });
    const outcome = await outcomeOf(mutant, example);
    if (isDeepStrictEqual(outcome, expectedOf(example)))
      unnoticed.push([example.check, example.level, example.name].join(": "));
  }
  assert.deepEqual(unnoticed, []);
});
