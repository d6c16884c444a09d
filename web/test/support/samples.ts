// Small datasets of each kind.
import { createHash } from "node:crypto";
import type { Source } from "./server.js";

export const staff: Source = {
  application: "pir",
  content: "Name,Team,Pay\nada,engines,5200\ngrace,compilers,6100\nedsger,theory,5800\n",
  flags: ["--key", "Name", "--normalize", "lower"],
};

export const names: Source = { application: "psi", content: "ada\nalan\ngrace\n", extension: "txt" };

/** Lines of Have I Been Pwned. */
export function hashLines(...passwords: string[]): string {
  return passwords
    .map((password) => `${createHash("sha1").update(password).digest("hex").toUpperCase()}:12\n`)
    .join("");
}

export const breached: Source = {
  application: "pir",
  content: hashLines("hunter2", "pässword "),
  extension: "txt",
  flags: ["--format", "hibp"],
};

export function withFlags(source: Source, ...flags: string[]): Source {
  return { ...source, flags: [...(source.flags ?? []), ...flags] };
}
