// Builds the page beside the programs, where `argos page` and `argos demo --web` find it.
import { build } from "esbuild";
import { copyFile, readFile, rm, writeFile } from "node:fs/promises";
import { common, workerOptions } from "../scripts/options.js";

const outdir = "../bin/argos-web";

await rm(outdir, { recursive: true, force: true });
await build({ ...common, outdir, entryPoints: ["page/main.ts", "page/style.css"] });
await build({ ...workerOptions, outdir, entryPoints: ["src/worker.ts"] });
for (const name of ["index.html", "icon.svg"]) {
  await copyFile(`page/${name}`, `${outdir}/${name}`);
}

const ofPackage = await readFile("dist/THIRD-PARTY-LICENSES", "utf8");
const ofParser = await readFile("node_modules/papaparse/LICENSE", "utf8");
await writeFile(`${outdir}/THIRD-PARTY-LICENSES`, `${ofPackage}\npapaparse\n\n${ofParser}`);
