// The package's sizes, and its times in Chromium against real servers.
//
//   npm run bench -- [--log-records 20] [--runs 5] [--datasets FOLDER] [--only fold,scan,psi] [--sizes]
//
// --datasets keeps the built datasets in a folder, and reuses those that are there. --sizes measures no times.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import type { Page } from "playwright-core";
import { range } from "../src/base/bytes.js";
import { launchBrowser, openPackage, serveFolder } from "../test/support/browser.js";
import { buildDataset, type Built, type Source, startServer } from "../test/support/server.js";
import { printSizes } from "./sizes.js";

const { values: flags } = parseArgs({
  options: {
    "log-records": { type: "string", default: "20" },
    runs: { type: "string", default: "5" },
    datasets: { type: "string" },
    only: { type: "string", default: "fold,scan,psi" },
    sizes: { type: "boolean", default: false },
  },
});
const records = 2 ** Number(flags["log-records"]);

const keysUpTo = (count: number) => range(count).map((i) => `key${i % records}`);

/** Entries of about 128 bytes, by key, or a set without labels. */
function sourceOf(name: string): Source {
  if (name === "psi") return { application: "psi", content: keysUpTo(records).join("\n"), extension: "txt" };
  const rows = keysUpTo(records).map((key) => `${key},${key.padEnd(116, ".")}\n`);
  return { application: "pir", content: `key,value\n${rows.join("")}`, flags: ["--key", "key", "--scheme", name] };
}

async function datasetOf(name: string, folder: string): Promise<Built> {
  const file = resolve(folder, `${name}-${records}.argos`);
  const note = `${file}.commitment`;
  if (!existsSync(note)) await writeFile(note, (await buildDataset(file, sourceOf(name))).commitment);
  return { file, commitment: await readFile(note, "utf8") };
}

/** The queries that a new visitor makes, in order, with the number of keys in each. */
function queriesOf(name: string): [label: string, count: number][] {
  const repeat = (label: string) => range(3).map((): [string, number] => [label, 1]);
  if (name === "psi") return [["one item, first", 1], ...repeat("one item, later"), ["1,000 items", 1000]];
  return [["first lookup", 1], ...repeat("later lookups")];
}

/** The milliseconds that the worker has spent waiting for the server since this was last called. */
function waited(page: Page, url: string): Promise<number> {
  return page.workers()[0].evaluate((url) => {
    // With one shard, no two requests overlap.
    const requests = performance.getEntriesByType("resource").filter(({ name }) => name.startsWith(url));
    performance.clearResourceTimings();
    return requests.reduce((total, { duration }) => total + duration, 0);
  }, url);
}

/** Gives each query's time, less that of its requests. The first includes loading and compiling its scheme. */
async function visit(page: Page, name: string, settings: { url: string; auditor: string }) {
  const client = await page.evaluateHandle(({ url, auditor }) => argos.connect(url, { auditor }), settings);
  await waited(page, settings.url);
  const times: [string, number][] = [];
  for (const [label, count] of queriesOf(name)) {
    const { elapsed, found } = await client.evaluate(
      async (argos, { name, keys }) => {
        const start = performance.now();
        const found =
          name === "psi"
            ? (await argos.match(name, keys)).matches
            : (await argos.get(name, keys)).entries.filter((entry) => entry.found);
        return { elapsed: performance.now() - start, found: found.length };
      },
      { name, keys: keysUpTo(count) },
    );
    assert.equal(found, Math.min(count, records));
    times.push([`${name}: ${label}`, elapsed - (await waited(page, settings.url))]);
  }
  return times;
}

async function printTimes(folder: string): Promise<void> {
  const site = await serveFolder("dist");
  const browser = await launchBrowser();
  const samples = new Map<string, number[]>();
  try {
    for (const name of flags.only.split(",")) {
      const datasets = { [name]: await datasetOf(name, folder) };
      const server = await startServer({ datasets, flags: ["--allow-origin", site.url] });
      try {
        for (let run = 0; run < Number(flags.runs); run++) {
          const context = await browser.newContext();
          const times = await visit(await openPackage(context, site), name, {
            url: server.url,
            auditor: server.auditor,
          });
          for (const [label, time] of times) samples.set(label, [...(samples.get(label) ?? []), Math.round(time)]);
          await context.close();
        }
      } finally {
        await server.stop();
      }
    }
    console.log(`Chromium ${browser.version()}, ${records} records, without the network's and the server's time`);
  } finally {
    await browser.close();
    await site.stop();
  }
  const rows = [...samples].map(([label, times]) => {
    times.sort((a, b) => a - b);
    return [
      label,
      { "least, ms": times[0], "median, ms": times[times.length >> 1], "most, ms": times.at(-1) },
    ] as const;
  });
  console.table(Object.fromEntries(rows));
}

printSizes();
if (!flags.sizes) {
  const folder = flags.datasets ?? (await mkdtemp(join(tmpdir(), "argos-bench-")));
  await mkdir(folder, { recursive: true });
  try {
    await printTimes(folder);
  } finally {
    if (!flags.datasets) await rm(folder, { recursive: true });
  }
}
