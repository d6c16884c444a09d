// The caller's side of a connection. It passes calls to the worker, and serves it the store.
import {
  ArgosError,
  BusyError,
  InputError,
  QuotaError,
  UnauthorizedError,
  type UnavailableCode,
  UnavailableError,
  UnknownDatasetError,
  VerificationError,
} from "../errors.js";
import type { Argos, ConnectOptions, GetOptions, Invitation, Store } from "../types.js";
import type { Failure, Request, StoreRequest, ToMain, ToWorker } from "./messages.js";
import { defaultStore } from "./stores.js";

/** A worker. Node's keeps the process alive between `ref` and `unref`. */
export interface Thread {
  postMessage(message: ToWorker): void;
  terminate(): unknown;
  ref?(): void;
  unref?(): void;
}

type StartThread = (receive: (message: ToMain) => void, fail: () => void) => Thread;

interface Pending {
  resolve(result: unknown): void;
  reject(reason: unknown): void;
  options: GetOptions;
}

export async function open(
  start: StartThread,
  target: string | URL | Invitation,
  options: Partial<ConnectOptions>,
): Promise<Argos> {
  const bridge = new Bridge(start, options.store ?? (await defaultStore()));
  try {
    await bridge.call(firstRequest(target, options), options);
  } catch (error) {
    bridge.close();
    throw error;
  }
  return {
    get: (name, texts, options) => bridge.call({ method: "get", name, texts }, options),
    getIndex: (name, indexes, options) => bridge.call({ method: "getIndex", name, indexes }, options),
    match: (name, texts, options) => bridge.call({ method: "match", name, texts }, options),
    checkPassword: (name, password, options) => bridge.call({ method: "checkPassword", name, password }, options),
    describe: (name, options) => bridge.call({ method: "describe", name }, options),
    close() {
      bridge.close();
    },
  };
}

function firstRequest(target: string | URL | Invitation, { auditor, token }: Partial<ConnectOptions>): Request {
  if (target instanceof URL || (typeof target === "string" && !/^\s*\{/.test(target))) {
    return { method: "connect", settings: { server: target.toString(), auditor, token } };
  }
  if (auditor !== undefined || token !== undefined) {
    throw new InputError("an invitation brings its own auditor and token");
  }
  return { method: "accept", invitation: target };
}

class Bridge {
  readonly #thread: Thread;
  readonly #store: Store;
  readonly #pending = new Map<number, Pending>();
  #calls = 0;
  #closed: ArgosError | undefined;

  constructor(start: StartThread, store: Store) {
    this.#store = store;
    this.#thread = start(this.#receive.bind(this), () => {
      this.close(new ArgosError("unsupported", "the worker or its WebAssembly did not load, or has stopped"));
    });
  }

  async call<T>(request: Request, options: GetOptions = {}): Promise<T> {
    const { signal, freshKeys, skipInvalid, showMatch } = options;
    signal?.throwIfAborted();
    if (this.#closed) throw this.#closed;

    const id = this.#calls++;
    try {
      this.#thread.postMessage({ type: "call", id, request, flags: { freshKeys, skipInvalid, showMatch } });
    } catch {
      throw new InputError("the arguments must be plain strings, numbers and arrays");
    }
    const abort = () => {
      this.#thread.postMessage({ type: "abort", id });
      this.#pending.get(id)?.reject(signal?.reason);
    };
    signal?.addEventListener("abort", abort);
    this.#thread.ref?.();
    try {
      return await new Promise((resolve, reject) => this.#pending.set(id, { resolve, reject, options }));
    } finally {
      signal?.removeEventListener("abort", abort);
      this.#pending.delete(id);
      if (this.#pending.size === 0) this.#thread.unref?.();
    }
  }

  close(reason = new ArgosError("closed", "the connection is closed")): void {
    this.#closed ??= reason;
    this.#thread.terminate();
    for (const pending of this.#pending.values()) pending.reject(this.#closed);
  }

  #receive(message: ToMain): void {
    if (message.type === "store") {
      void this.#useStore(message.id, message.request);
      return;
    }
    const pending = this.#pending.get(message.id);
    if (message.type === "result") pending?.resolve(message.result);
    else if (message.type === "failure") pending?.reject(revive(message.failure));
    else pending?.options.onProgress?.(message.progress);
  }

  async #useStore(id: number, request: StoreRequest): Promise<void> {
    try {
      const value = await (request.length === 1 ? this.#store.get(...request) : this.#store.compareAndSet(...request));
      this.#thread.postMessage({ type: "stored", id, value });
    } catch (error) {
      this.#thread.postMessage({ type: "stored", id, problem: String(error) });
    }
  }
}

const REFUSALS: Record<string, typeof UnavailableError | undefined> = {
  busy: BusyError,
  quota: QuotaError,
  unauthorized: UnauthorizedError,
  "unknown-dataset": UnknownDatasetError,
};

function revive({ code, message, verification, retryAfter, index }: Failure): ArgosError {
  if (verification) return new VerificationError(code, message);
  if (code === "input") return new InputError(message, index);
  if (retryAfter === undefined) return new ArgosError(code, message);
  return new (REFUSALS[code] ?? UnavailableError)(code as UnavailableCode, message, retryAfter);
}
