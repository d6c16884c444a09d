// The packed package, in an empty project outside the checkout.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";
import { breached, names, staff } from "./support/samples.js";
import { startServer } from "./support/server.js";

const project = await mkdtemp(join(tmpdir(), "argos-project-"));

async function run(program: string, args: string[], env: Record<string, string> = {}): Promise<string> {
  return (await promisify(execFile)(program, args, { cwd: project, env: { ...process.env, ...env } })).stdout;
}

before(async () => {
  // `npm test` has just built dist, and other tests are reading it.
  const tarball = await run("npm", ["pack", resolve("."), "--ignore-scripts", "--silent"]);
  await writeFile(join(project, "package.json"), '{"type": "module"}');
  await run("npm", ["install", `./${tarball.trim()}`, "--offline", "--no-audit", "--no-fund"]);
});
after(() => rm(project, { recursive: true }));

test("the guide's example prints what the guide shows, and ends without closing its connection", async (t) => {
  const server = await startServer({ datasets: { staff, names, breached } });
  t.after(() => server.stop());
  const guide = await readFile("../docs/guide/web.md", "utf8");
  const example = /```js\n(.*?)```/s.exec(guide)?.[1] ?? "";
  await writeFile(join(project, "example.js"), example);

  const printed = await run(process.execPath, ["example.js"], {
    ARGOS_SERVER: server.url,
    ARGOS_AUDITOR: server.auditor,
  });
  const shown = Array.from(example.matchAll(/^console\.log.*; \/\/ (.*)$/gm), ([, line]) => `${line}\n`);
  assert.equal(shown.length, 4);
  assert.equal(printed, shown.join(""));
});

test("it exports only connect and its errors", async () => {
  const list = `console.log(Object.keys(await import("@argos/argos")).join(" "))`;
  const exported = (await run(process.execPath, ["--input-type=module", "-e", list])).trim().split(" ");
  assert.deepEqual(
    exported.filter((name) => !name.endsWith("Error")),
    ["connect"],
  );
  const inner = `await import("@argos/argos/dist/node-worker.js")`;
  await assert.rejects(run(process.execPath, ["--input-type=module", "-e", inner]), /ERR_PACKAGE_PATH_NOT_EXPORTED/);
});

test("its types check in a strict project", async () => {
  const source = `import { connect, type Entry } from "@argos/argos";
    export const entries: Entry[] = (await (await connect("", { auditor: "" })).get("", [""])).entries;`;
  await writeFile(join(project, "typed.ts"), source);
  await run(resolve("node_modules/.bin/tsc"), ["--strict", "--noEmit", "--module", "nodenext", "typed.ts"]);
});
