import type { BuildOptions, Plugin } from "esbuild";
import { readFile } from "node:fs/promises";

/** The same source gives the same bytes, in any folder. */
export const common = {
  bundle: true,
  format: "esm",
  target: "es2022",
  charset: "utf8",
  minify: true,
  outdir: "dist",
  logLevel: "warning",
} satisfies BuildOptions;

/**
 * esbuild makes a chunk for each combination of importers, which would cut the worker's core into a dozen small files
 * that compress badly. If each module that is loaded later imports the core, it stays in one.
 */
const keepCoreWhole: Plugin = {
  name: "keep-core-whole",
  setup(build) {
    build.onLoad({ filter: /[/\\](yaml|lower|email|phone|list|passwords|match|fold|scan)\.ts$/ }, async ({ path }) => ({
      contents: `import "../bridge/serve.js";${await readFile(path, "utf8")}`,
      loader: "ts",
    }));
  },
};

/** Each dynamic import becomes a chunk, which a worker loads when a dataset needs it. */
export const workerOptions = {
  ...common,
  splitting: true,
  external: ["node:*"],
  plugins: [keepCoreWhole],
} satisfies BuildOptions;
