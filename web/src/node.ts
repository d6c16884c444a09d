// The package's entry under Node. It has the exports and the types of index.ts.
import { Worker } from "node:worker_threads";
import { open, type Thread } from "./bridge/connection.js";
import type { ToMain } from "./bridge/messages.js";
import type { Argos, ConnectOptions, Invitation } from "./types.js";

export * from "./errors.js";

export function connect(target: string | URL | Invitation, options: Partial<ConnectOptions> = {}): Promise<Argos> {
  return open(startThread, target, options);
}

function startThread(receive: (message: ToMain) => void, fail: () => void): Thread {
  // A worker would inherit flags such as --input-type, under which it cannot load a file.
  const worker = new Worker(new URL("./node-worker.js", import.meta.url), { execArgv: [] });
  worker.on("message", receive);
  worker.on("error", fail);
  worker.on("exit", fail);
  return worker;
}
