/** A connection to one server, or to one fleet. Nothing that it returns was decrypted before it was verified. */
export interface Argos {
  /** Looks up keys in a table, or in a list of networks or domains. */
  get(name: string, keys: readonly string[], options?: GetOptions): Promise<GetResult>;
  /** Fetches binary records by their positions, which count from 0. */
  getIndex(name: string, indexes: readonly number[], options?: QueryOptions): Promise<IndexResult>;
  /** Finds which of the items are in the server's set, with their labels if it has any. */
  match(name: string, items: readonly string[], options?: BatchOptions): Promise<MatchResult>;
  /** Checks a password against a list, or a set, of breached passwords' hashes. */
  checkPassword(name: string, password: string, options?: QueryOptions): Promise<PasswordResult>;
  /** Says what a dataset holds. The policy vouches for all of it but the letter case of names. No query is made. */
  describe(name: string, options?: CallOptions): Promise<Description>;
  /** Ends the calls in progress, and frees the connection's worker. */
  close(): void;
}

/** The content of a site's `invitation.json`. */
export interface Invitation {
  format: string;
  server: string;
  auditor: string;
  /** It is not applied: the browser, or Node, must trust the server's certificate by its own means. */
  certificate?: string;
  token?: string;
}

export interface CallOptions {
  /** Ends the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: Progress) => void) | undefined;
}

export interface InvitationOptions extends CallOptions {
  /** Where state is kept. The default is IndexedDB, or memory where there is none. */
  store?: Store | undefined;
}

export interface ConnectOptions extends InvitationOptions {
  /** The public key that must have signed the server's policy. Never take it from the server. */
  auditor: string;
  /** A bearer token. It is sent only over HTTPS, or to a loopback address. */
  token?: string | undefined;
}

export interface QueryOptions extends CallOptions {
  /** Draws new evaluation keys, so that they do not link this query to others. It costs an upload of 666 KB. */
  freshKeys?: boolean | undefined;
}

export interface BatchOptions extends QueryOptions {
  /** Lists invalid keys or items in `skipped` and goes on. Without it, the first is an `InputError`. */
  skipInvalid?: boolean | undefined;
}

export interface GetOptions extends BatchOptions {
  /** In a list of networks or domains, adds `match` to each entry that is found. */
  showMatch?: boolean | undefined;
}

/** Holds the newest policy and versions seen, and the secret of cached keys. Keep it private. */
export interface Store {
  get(key: string): Promise<string | undefined>;
  /** In one step, sets the key if its value is still `expected`, and reports whether it did. */
  compareAndSet(key: string, expected: string | undefined, value: string): Promise<boolean>;
}

/** `done` of `total` steps of a phase. A retry, which `waiting` announces, starts the phases again. */
export interface Progress {
  phase: "connecting" | "encrypting" | "querying" | "decrypting" | "waiting";
  done: number;
  total: number;
}

/** Only `measured` holds against a malicious operator. */
export type Level = "development" | "host" | "measured";

/** Something that the auditor allowed, and that weakens what a level proves. */
export type Exception = "allowed-events" | "given-ek" | "early-dma";

export interface DatasetVersion {
  name: string;
  /** In hexadecimal. */
  commitment: string;
  /** The publisher's key, if the policy follows one. Only then are there a `version` and an `expires`. */
  publisher?: string;
  version?: number;
  /** In RFC 3339. */
  expires?: string;
}

/** What was verified. Of several machines, it shows the weakest, and the exceptions of all. */
export interface Verdict {
  level: Level;
  tpm: "chip" | "firmware" | "virtual";
  machine: string;
  /** Every machine that answered. */
  machines: string[];
  /** The policy's name for the software that the machine ran. */
  reference: string;
  application: string;
  dataset: DatasetVersion;
  exceptions: Exception[];
}

/** What the server learned of the question. */
export interface Disclosed {
  /** The number of keys or items, after padding. */
  count: number;
  /** Whether cached evaluation keys link this query to the others that use them. */
  linkable: boolean;
}

export interface Note {
  /** A password list has `gaps`, or leaves out `rare-passwords`. */
  code: "gaps" | "rare-passwords";
  message: string;
}

export interface Result {
  verdict: Verdict;
  /** The text of a receipt file, for `argos verify`. It holds no question and no answer. */
  receipt: string;
  notes: Note[];
  disclosed: Disclosed;
}

/** A key or item that the dataset's rule refuses. */
export interface Skipped {
  /** Its position in the caller's list. */
  index: number;
  reason: string;
}

/** Cells by the names of their columns. They are the publisher's text: never treat them as markup. */
export type Row = Record<string, string>;

/** An element of `argos pir get --json`. A key with several rows has an entry for each. */
export type Entry =
  { key: string; found: true; value: Row; match?: string } | { key: string; found: false; value: null };

export interface GetResult extends Result {
  /** In the order and spelling asked. A skipped key has none. */
  entries: Entry[];
  skipped: Skipped[];
}

export type IndexEntry =
  { index: number; found: true; value: Uint8Array } | { index: number; found: false; value: null };

export interface IndexResult extends Result {
  entries: IndexEntry[];
}

/** An item that is in the set. One with several labels has a match for each. */
export interface Match {
  /** As the caller first spelled it. */
  item: string;
  /** Its first position in the caller's list. */
  index: number;
  /** The positions of later items with the same normal form. */
  repeats: number[];
  label?: Row;
}

export interface MatchResult extends Result {
  matches: Match[];
  skipped: Skipped[];
}

export interface PasswordResult extends Result {
  breached: boolean;
}

/** `get` takes `keys`, `ip` and `domain`; `getIndex`, `index`; `match`, `set`; and `checkPassword`, `passwords`. */
export type DatasetKind = "keys" | "index" | "ip" | "domain" | "passwords" | "set";

export type Rule = "none" | "lower" | "email" | "phone" | "hibp";

export interface Description {
  /** A set of password hashes is `passwords`, with the rule `hibp`. `match` takes it too. */
  kind: DatasetKind;
  application: "pir" | "psi";
  /** The name of the key's column, or empty. */
  key: string;
  columns: string[];
  /** How keys are normalised. */
  rule: Rule;
  /** The country of phone numbers without a calling code, or empty. */
  region: string;
  /** The number of keys, items, records or rows. */
  records: number;
  dataset: DatasetVersion;
  notes: Note[];
}
