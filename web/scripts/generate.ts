// Writes src/generated: the kernels as WebAssembly, and the tables that the specification's vectors carry.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";

const folder = "src/generated";

async function write(name: string, type: string, value: unknown): Promise<void> {
  const source = `// Written by scripts/generate.ts.\nexport default ${JSON.stringify(value)} as ${type};\n`;
  await writeFile(`${folder}/${name}.ts`, source);
}

async function compile(name: string, pages: number): Promise<void> {
  const binary = `${folder}/${name}.wasm`;
  const flags = `-O3 --runtime stub --noAssert --initialMemory ${pages} --use abort= --outFile ${binary}`;
  const compiler = "node_modules/assemblyscript/bin/asc.js";
  execFileSync(process.execPath, [compiler, `kernels/${name}.ts`, ...flags.split(" ")], { stdio: "inherit" });
  await write(`${name}-kernel`, "string", await readFile(binary, "base64"));
}

interface Tables {
  assigned: [number, number][];
  phone_regions: unknown[];
}

await mkdir(folder, { recursive: true });

// The compiler takes seconds, so it runs only if something that it reads has changed.
const kernels = (await readdir("kernels")).map((name) => `kernels/${name}`);
const hash = createHash("sha256");
for (const file of [...kernels, "scripts/generate.ts", "package.json"]) hash.update(await readFile(file));
const stamp = hash.digest("hex");
if (stamp !== (await readFile(`${folder}/stamp`, "utf8").catch(() => ""))) {
  await compile("ring", 2);
  await compile("ristretto", 8);
  await writeFile(`${folder}/stamp`, stamp);
}

const tables = JSON.parse(await readFile("../docs/vectors/normalisation.json", "utf8")) as Tables;
const edges = tables.assigned.flatMap(([first, last]) => [first, last + 1]);
const gaps = edges.map((edge, i) => edge - (i === 0 ? 0 : edges[i - 1]));
await write("assigned", "number[]", gaps);
await write("phone-regions", 'import("../data/phone.js").Region[]', tables.phone_regions);
