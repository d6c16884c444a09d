// The package as it was built, with the types of its source.
import type { TestContext } from "node:test";
import type * as Package from "../../src/index.js";
import type { Argos, ConnectOptions, Store } from "../../src/index.js";

export const argos = (await import(new URL("../../dist/node.js", import.meta.url).href)) as typeof Package;

export function mapStore(values = new Map<string, string>()): Store {
  return {
    get: (key) => Promise.resolve(values.get(key)),
    compareAndSet(key, expected, value) {
      const unchanged = values.get(key) === expected;
      if (unchanged) values.set(key, value);
      return Promise.resolve(unchanged);
    },
  };
}

/** Connects for the length of a test, with a new store unless one is given. */
export async function connectFor(t: TestContext, url: string, options: ConnectOptions): Promise<Argos> {
  const client = await argos.connect(url, { store: mapStore(), ...options });
  t.after(() => {
    client.close();
  });
  return client;
}
