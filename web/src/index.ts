/**
 * A client of Argos, for browsers and Node. Call `connect`, and then `get`, `match` or `checkPassword`.
 *
 * Each connection has a worker, which queries, verifies and only then decrypts. No secret key and no unverified
 * output leaves it.
 */
import { open, type Thread } from "./bridge/connection.js";
import type { ToMain } from "./bridge/messages.js";
import type { Argos, ConnectOptions, Invitation, InvitationOptions } from "./types.js";

export * from "./errors.js";
export type * from "./types.js";

/** Fetches the server's policy, and checks the auditor's signature on it. */
export function connect(url: string | URL, options: ConnectOptions): Promise<Argos>;
/** Connects as an invitation says. It may be parsed, or the text of its file. */
export function connect(invitation: Invitation | string, options?: InvitationOptions): Promise<Argos>;
export function connect(target: string | URL | Invitation, options: Partial<ConnectOptions> = {}): Promise<Argos> {
  return open(startThread, target, options);
}

function startThread(receive: (message: ToMain) => void, fail: () => void): Thread {
  // Bundlers look for exactly this expression.
  const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  worker.onmessage = (event: MessageEvent<ToMain>) => {
    receive(event.data);
  };
  worker.onerror = fail;
  return worker;
}
