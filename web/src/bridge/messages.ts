// What passes between the caller's thread and a connection's worker.
import type { ErrorCode } from "../errors.js";
import type { GetOptions, Invitation, Progress } from "../types.js";

export type Flags = Pick<GetOptions, "freshKeys" | "skipInvalid" | "showMatch">;

export interface Settings {
  server: string;
  auditor: string | undefined;
  token: string | undefined;
}

export type Request =
  | { method: "connect"; settings: Settings }
  | { method: "accept"; invitation: Invitation | string }
  | { method: "describe"; name: string }
  | { method: "get" | "match"; name: string; texts: readonly string[] }
  | { method: "getIndex"; name: string; indexes: readonly number[] }
  | { method: "checkPassword"; name: string; password: string };

/** An error, which would lose its class on the way. */
export interface Failure {
  code: ErrorCode;
  message: string;
  verification?: boolean;
  retryAfter?: number;
  index?: number | undefined;
}

export type StoreRequest = [key: string] | [key: string, expected: string | undefined, value: string];

export type ToWorker =
  | { type: "call"; id: number; request: Request; flags: Flags }
  | { type: "abort"; id: number }
  | { type: "stored"; id: number; value?: string | boolean | undefined; problem?: string };

export type ToMain =
  | { type: "result"; id: number; result: unknown }
  | { type: "failure"; id: number; failure: Failure }
  | { type: "progress"; id: number; progress: Progress }
  | { type: "store"; id: number; request: StoreRequest };
