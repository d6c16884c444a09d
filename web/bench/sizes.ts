// What a browser downloads, file by file, for each kind of use.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { brotliCompressSync, gzipSync } from "node:zlib";

const chunks = readdirSync("dist/chunks").map((name) => join("dist/chunks", name));

/** The entries, the named chunks, and all that those import statically. */
function filesFor(names: string[]): Set<string> {
  const lazy = chunks.filter((file) => names.some((name) => file.startsWith(join("dist/chunks", `${name}-`))));
  const files = new Set(["dist/index.js", "dist/worker.js", ...lazy]);
  for (const file of files) {
    for (const [, path] of readFileSync(file, "utf8").matchAll(/(?:from|import)"(\.[^"]+)"/g)) {
      files.add(join(dirname(file), path));
    }
  }
  return files;
}

const allButPhone = ["fold", "scan", "list", "passwords", "lower", "email", "match", "yaml"];
const USES = {
  "PIR alone, fold": ["fold"],
  "PIR alone, scan": ["scan"],
  "A password list": ["scan", "passwords"],
  "PSI alone": ["match"],
  "All but phone rules": allButPhone,
  Everything: [...allButPhone, "phone"],
};

export function printSizes(): void {
  const rows = Object.entries(USES).map(([use, names]) => {
    const contents = [...filesFor(names)].map((file) => readFileSync(file));
    const total = (compress: (content: Buffer) => Buffer) =>
      contents.reduce((bytes, content) => bytes + compress(content).length, 0);
    const gzip = total((content) => gzipSync(content, { level: 9 }));
    return [use, { files: contents.length, "brotli, bytes": total(brotliCompressSync), "gzip, bytes": gzip }] as const;
  });
  console.table(Object.fromEntries(rows));
}
