// Bundles the package into dist. Run scripts/generate.ts first.
import { build } from "esbuild";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { minify } from "terser";
import { common, workerOptions } from "./options.js";

await rm("dist", { recursive: true, force: true });

// Each entry for a caller's thread is one file, so that a page can bundle it and copy the worker's files beside it.
await build({ ...common, entryPoints: ["src/index.ts"] });
await build({ ...common, entryPoints: ["src/node.ts"], platform: "node" });
await build({ ...workerOptions, entryPoints: ["src/worker.ts"], chunkNames: "chunks/[name]-[hash]" });
await build({ ...workerOptions, entryPoints: ["src/node-worker.ts"], chunkNames: "node-chunks/[name]-[hash]" });

// A second pass takes about 4% off what a browser downloads.
for (const file of ["index.js", ...(await readdir("dist/chunks")).map((name) => `chunks/${name}`)]) {
  const { code = "" } = await minify(await readFile(`dist/${file}`, "utf8"), { module: true, compress: { passes: 2 } });
  await writeFile(`dist/${file}`, code);
}

const licence = await readFile("node_modules/@noble/ciphers/LICENSE", "utf8");
const metadata = "The metadata of phone numbers is libphonenumber's, under the Apache License, Version 2.0.\n";
await writeFile("dist/THIRD-PARTY-LICENSES", `@noble/ciphers\n\n${licence}\n\n${metadata}`);
