// The worker's side of a connection.
import { checkPassword, get, getIndex, match } from "../client/methods.js";
import type { Task } from "../client/retry.js";
import { Session } from "../client/session.js";
import { checkSettings, readInvitation } from "../client/settings.js";
import { ArgosError, VerificationError } from "../errors.js";
// Every query needs these. Loading them now also makes a page that forbids WebAssembly fail as it connects.
import "../lattice/secret.js";
import "../lattice/stream.js";
import type { Store } from "../types.js";
import type { Failure, Flags, Request, StoreRequest, ToMain, ToWorker } from "./messages.js";

type Stored = Extract<ToWorker, { type: "stored" }>;

/** Gives the function that receives the caller's messages. */
export function serve(post: (message: ToMain) => void): (message: ToWorker) => void {
  const running = new Map<number, AbortController>();
  const storing = new Map<number, (reply: Stored) => void>();
  let storeRequests = 0;
  let session: Session;

  async function askStore(...request: StoreRequest) {
    const id = storeRequests++;
    post({ type: "store", id, request });
    const { value, problem } = await new Promise<Stored>((resolve) => storing.set(id, resolve));
    storing.delete(id);
    if (problem !== undefined) throw new ArgosError("storage", `the store failed: ${problem}`);
    return value;
  }

  const store: Store = {
    get: (key) => askStore(key) as Promise<string | undefined>,
    compareAndSet: (...request) => askStore(...request) as Promise<boolean>,
  };

  async function perform(request: Request, flags: Flags, task: Task): Promise<unknown> {
    if (request.method === "connect" || request.method === "accept") {
      // Outside a secure context, a browser withholds WebCrypto.
      if (!("subtle" in crypto)) throw new ArgosError("unsupported", "the page must come over HTTPS");
      const settings = request.method === "accept" ? readInvitation(request.invitation) : request.settings;
      session = new Session(await checkSettings(settings), store);
      return session.connect(task);
    }
    const job = { ...task, name: request.name, freshKeys: flags.freshKeys === true };
    switch (request.method) {
      case "describe":
        return session.withDataset(job, (dataset) => dataset.description);
      case "get":
        return get(session, job, request.texts, flags);
      case "getIndex":
        return getIndex(session, job, request.indexes);
      case "match":
        return match(session, job, request.texts, flags);
      case "checkPassword":
        return checkPassword(session, job, request.password);
    }
  }

  async function answer(id: number, request: Request, flags: Flags): Promise<void> {
    const controller = new AbortController();
    const { signal } = controller;
    const step: Task["step"] = (phase, done, total) => {
      signal.throwIfAborted();
      post({ type: "progress", id, progress: { phase, done, total } });
    };
    running.set(id, controller);
    try {
      post({ type: "result", id, result: await perform(request, flags, { signal, step }) });
    } catch (error) {
      post({ type: "failure", id, failure: toFailure(error) });
    } finally {
      running.delete(id);
    }
  }

  return (message) => {
    if (message.type === "call") void answer(message.id, message.request, message.flags);
    else if (message.type === "abort") running.get(message.id)?.abort();
    else storing.get(message.id)?.(message);
  };
}

function toFailure(error: unknown): Failure {
  if (!(error instanceof ArgosError)) return { code: "internal", message: String(error) };
  const { code, message, retryAfter, index } = error as Failure;
  return { code, message, retryAfter, index, verification: error instanceof VerificationError };
}
