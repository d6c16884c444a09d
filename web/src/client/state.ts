import { ArgosError } from "../errors.js";
import type { Store } from "../types.js";

/** Changes a stored value in one step, and gives the new one. `change` runs again if another writer came first. */
export async function update(
  store: Store,
  key: string,
  change: (old: string | undefined) => string | Promise<string>,
): Promise<string> {
  for (let tries = 0; tries < 100; tries++) {
    const old = await store.get(key);
    const value = await change(old);
    if (value === old || (await store.compareAndSet(key, old, value))) return value;
  }
  throw new ArgosError("storage", "the store keeps refusing a write");
}

export function damaged(key: string): ArgosError {
  return new ArgosError("storage", `the stored value of ${key} is damaged`);
}
