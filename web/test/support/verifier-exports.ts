// The verifier, as one module that the mutation test can bundle.
export { VerificationError } from "../../src/errors.js";
export { parsePublicKey } from "../../src/verifier/note.js";
export { openPolicy } from "../../src/verifier/policy.js";
export { verifyReceipt } from "../../src/verifier/verify.js";
