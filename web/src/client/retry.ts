// docs/spec/client.md, "Starting over".
import { UnavailableError } from "../errors.js";
import type { Step } from "./plan.js";

/** One call of the public interface. */
export interface Task {
  signal: AbortSignal;
  step: Step;
}

const ATTEMPTS = 8;

/** Repeats an attempt after a refusal that may pass. Any other error, a failed check above all, ends it. */
export async function withRetries<T>({ signal, step }: Task, attempt: () => Promise<T>): Promise<T> {
  for (let n = 1; ; n++) {
    try {
      return await attempt();
    } catch (error) {
      const wait = error instanceof UnavailableError && n < ATTEMPTS ? waitAfter(error, n) : undefined;
      if (wait === undefined) throw error;
      step("waiting", n, ATTEMPTS);
      await sleep(wait, signal);
    }
  }
}

/** In milliseconds, or nothing if the refusal is final. */
function waitAfter({ code, retryAfter }: UnavailableError, n: number): number | undefined {
  const backoff = 25 * 2 ** (n - 1) * (1 + Math.random());
  if (code === "gone" || code === "keys-missing") return n <= 2 ? 0 : backoff;
  if ((code === "busy" || code === "unreachable") && retryAfter <= 60) return 1000 * retryAfter + backoff;
  return undefined;
}

async function sleep(milliseconds: number, signal: AbortSignal): Promise<void> {
  await new Promise((resolve) => {
    setTimeout(resolve, milliseconds);
    signal.addEventListener("abort", resolve);
  });
  signal.throwIfAborted();
}
