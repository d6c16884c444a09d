// Checks have the names of docs/spec/protocol.md and policy.md. One that does not simply throw is marked by a comment
// of its name, before its expression. test/mutation.test.ts finds both kinds, and removes each in turn.
import { type VerificationCode, VerificationError } from "../errors.js";

export type Check = (name: string, condition: unknown) => asserts condition;

export function failure(code: VerificationCode, name: string): VerificationError {
  return new VerificationError(code, `verification failed (${code}): the check "${name}" did not pass`);
}

/** Gives checks that fail with one code. */
export function checker(code: VerificationCode): Check {
  return (name, condition) => {
    if (!condition) throw failure(code, name);
  };
}
