import type { Store } from "../types.js";

const memory = new Map<string, string>();

const memoryStore: Store = {
  get: (key) => Promise.resolve(memory.get(key)),
  compareAndSet(key, expected, value) {
    const unchanged = memory.get(key) === expected;
    if (unchanged) memory.set(key, value);
    return Promise.resolve(unchanged);
  },
};

let shared: Promise<Store> | undefined;

/** IndexedDB, or memory where it is absent or the browser denies it. All connections share it. */
export function defaultStore(): Promise<Store> {
  shared ??= openDatabase().then(databaseStore, () => memoryStore);
  return shared;
}

function openDatabase(): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open("argos", 1);
    request.onupgradeneeded = () => request.result.createObjectStore("state");
    request.onsuccess = () => {
      resolve(request.result);
    };
    request.onerror = reject;
  });
}

function databaseStore(database: IDBDatabase): Store {
  /** Reads a key, and in the same transaction writes `value` if the key holds `expected`. Gives what it read. */
  function transact(key: string, expected?: string, value?: string): Promise<string | undefined> {
    return new Promise((resolve, reject) => {
      const transaction = database.transaction("state", value === undefined ? "readonly" : "readwrite");
      const state = transaction.objectStore("state");
      const read = state.get(key) as IDBRequest<string | undefined>;
      read.onsuccess = () => {
        if (value !== undefined && read.result === expected) state.put(value, key);
      };
      transaction.oncomplete = () => {
        resolve(read.result);
      };
      transaction.onabort = () => {
        reject(transaction.error ?? new Error("aborted"));
      };
    });
  }
  return {
    get: (key) => transact(key),
    compareAndSet: async (key, expected, value) => (await transact(key, expected, value)) === expected,
  };
}
