/** The verifier's errors, as the protocol names them, and those of a live client. */
export type VerificationCode =
  | "malformed"
  | "policy"
  | "expired"
  | "key"
  | "revoked"
  | "quote"
  | "level"
  | "pcrs"
  | "head"
  | "inclusion"
  | "program"
  | "dataset"
  | "rollback"
  | "statement";

export type UnavailableCode =
  | "unreachable"
  | "busy"
  | "quota"
  | "unauthorized"
  | "unknown-dataset"
  | "no-policy"
  | "gone"
  | "keys-missing"
  | "refused";

export type ErrorCode =
  | VerificationCode
  | UnavailableCode
  | "input"
  /** The dataset or the environment needs something that this client lacks. */
  | "unsupported"
  | "storage"
  /** An item of a match found no bin, which has a chance below 2^-46. */
  | "placement"
  | "closed"
  | "internal";

/** Every error of this package. No message quotes a key, an item or a password. */
export class ArgosError extends Error {
  override name = "ArgosError";

  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}

/** A check failed: the server may be cheating. There is no result, and nothing was tried again. */
export class VerificationError extends ArgosError {
  override name = "VerificationError";
  declare readonly code: VerificationCode;
}

/** The server gave no answer, or refused. That proves nothing either way. */
export class UnavailableError extends ArgosError {
  override name = "UnavailableError";
  declare readonly code: UnavailableCode;

  constructor(
    code: UnavailableCode,
    message: string,
    /** The seconds that the server asked the client to wait, or 0. */
    readonly retryAfter = 0,
  ) {
    super(code, message);
  }
}

/** The server stayed busy through every retry, or asked for a wait of over a minute. */
export class BusyError extends UnavailableError {
  override name = "BusyError";
}

/** The quota is spent for `retryAfter` seconds. */
export class QuotaError extends UnavailableError {
  override name = "QuotaError";
}

/** The token is missing or wrong. */
export class UnauthorizedError extends UnavailableError {
  override name = "UnauthorizedError";
}

/** The server has no dataset of that name. */
export class UnknownDatasetError extends UnavailableError {
  override name = "UnknownDatasetError";
}

/** The caller's mistake. No query was sent. */
export class InputError extends ArgosError {
  override name = "InputError";

  constructor(
    message: string,
    /** The position of the key or item at fault, if one is. */
    readonly index?: number,
  ) {
    super("input", message);
  }
}
