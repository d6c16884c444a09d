// Starts real servers on loopback, from the programs that `make build` puts in bin/.
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rename, rm, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const ARGOS = fileURLToPath(new URL("../../../bin/argos", import.meta.url));
const NATS = fileURLToPath(new URL("../../../.tools/nats-server", import.meta.url));

/** What `argos dataset build` takes. */
export interface Source {
  application: "pir" | "psi";
  content: string | Uint8Array;
  /** It tells the format. The default is `csv`. */
  extension?: string;
  flags?: string[];
}

/** A dataset file that was built before. */
export interface Built {
  file: string;
  commitment: string;
}

export interface ServerOptions {
  /** Each is served under its name, and pinned to its commitment. */
  datasets?: Record<string, Source | Built>;
  /** Names that the policy pins to the publisher's key, for `publish`. */
  published?: string[];
  /** More flags for `argos serve`, or for a fleet's gateway, such as `--allow-origin`. */
  flags?: string[];
  /** Starts a fleet of this many workers, which serves only what is published. It needs `make nats-server`. */
  workers?: number;
}

export interface Server {
  url: string;
  /** The auditor's public key. */
  auditor: string;
  /** The temporary folder in which commands run. */
  folder: string;
  /** Runs `argos` as the server's auditor and operator, and gives its standard output, trimmed. */
  argos(...args: string[]): Promise<string>;
  /** Publishes the next signed version, as a delta after the first. The flags are those of `dataset publish`. */
  publish(name: string, source: Source, ...flags: string[]): Promise<void>;
  /** Signs the policy as it now stands, waits until the server hands it out, and gives it. */
  signPolicy(): Promise<string>;
  /** Makes a client's token. From then on, only public datasets are open to callers without one. */
  createToken(): Promise<string>;
  /** Runs `argos verify --json` on a receipt file's text, trusting the auditor's key alone. It rejects on failure. */
  verify(receipt: string): Promise<unknown>;
  stop(): Promise<void>;
}

export async function startServer(options: ServerOptions): Promise<Server> {
  if (!existsSync(ARGOS)) throw new Error("run `make build` first");
  if (options.workers && !existsSync(NATS)) throw new Error("run `make nats-server` first");
  const server = new LoopbackServer(await mkdtemp(join(tmpdir(), "argos-web-")), await freePort());
  try {
    await server.start(options);
  } catch (error) {
    await server.stop();
    throw error;
  }
  return server;
}

/** Builds a dataset file, and leaves its source beside it. */
export async function buildDataset(file: string, source: Source, ...flags: string[]): Promise<Built> {
  const input = `${file}.${source.extension ?? "csv"}`;
  await writeFile(input, source.content);
  const args = ["dataset", "build", source.application, input, "-o", file, ...(source.flags ?? []), ...flags];
  return { file, commitment: (await promisify(execFile)(ARGOS, args)).stdout.trim() };
}

export async function freePort(): Promise<number> {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), "close");
  return port;
}

class LoopbackServer implements Server {
  readonly url: string;
  auditor = "";
  readonly #children: ChildProcess[] = [];
  readonly #latest = new Map<string, string>();
  #files = 0;
  #log = "";

  constructor(
    readonly folder: string,
    port: number,
  ) {
    this.url = `http://127.0.0.1:${port}`;
  }

  async start({ datasets = {}, published = [], flags = [], workers = 0 }: ServerOptions): Promise<void> {
    this.auditor = await this.argos("key", "create", "-o", "auditor.key");
    const publisher = await this.argos("key", "create", "-o", "publisher.key");
    await writeFile(this.#path("admin.token"), await this.argos("token", "create", "--admin", "--state", "state"));
    await this.argos("policy", "init");
    for (const name of published) await this.argos("policy", "pin", name, "--publisher", publisher);

    const args = ["--listen", new URL(this.url).host, "--state", "state", "--signed-policy", "policy.signed", ...flags];
    for (const [name, source] of Object.entries(datasets)) {
      const { file, commitment } = "file" in source ? source : await buildDataset(this.#path(`${name}.argos`), source);
      await this.argos("policy", "pin", name, commitment);
      args.push("--dataset", `${name}=${file}`);
    }

    if (workers > 0) await this.#startFleet(workers, args);
    else this.#spawn(ARGOS, "serve", ...args);
    await this.#until("/readyz", () => true);
    await this.argos("enroll", "--development", ...(workers > 0 ? ["--all"] : []));
    await this.signPolicy();
  }

  async #startFleet(workers: number, gatewayArgs: string[]): Promise<void> {
    const port = String(await freePort());
    const nats = ["--nats", `nats://127.0.0.1:${port}`];
    this.#spawn(NATS, "-js", "-sd", "nats", "-a", "127.0.0.1", "-p", port);
    this.#spawn(ARGOS, "gateway", ...nats, ...gatewayArgs);
    for (let i = 0; i < workers; i++) this.#spawn(ARGOS, "serve", ...nats, "--state", `worker-${i}`, "--shard", `${i}`);
    await this.#until("/v1/workers", (text) => (JSON.parse(text) as { workers: unknown[] }).workers.length === workers);
  }

  async argos(...args: string[]): Promise<string> {
    return (await promisify(execFile)(ARGOS, args, this.#environment("home"))).stdout.trim();
  }

  async publish(name: string, source: Source, ...flags: string[]): Promise<void> {
    const previous = this.#latest.get(name);
    const file = this.#path(`${name}-${this.#files++}.argos`);
    await buildDataset(file, source, ...(previous ? ["--previous", previous] : []));
    await this.argos(
      "dataset",
      "publish",
      name,
      file,
      "--token-file",
      "admin.token",
      "--sign",
      "publisher.key",
      ...flags,
    );
    this.#latest.set(name, file);
  }

  async signPolicy(): Promise<string> {
    await this.argos("policy", "sign", "--key", "auditor.key", "--expires", "1d", "-o", "next.signed");
    const policy = await readFile(this.#path("next.signed"), "utf8");
    await rename(this.#path("next.signed"), this.#path("policy.signed"));
    await this.#until("/v1/policy", (text) => text === policy);
    return policy;
  }

  createToken(): Promise<string> {
    return this.argos("token", "create", "--state", "state");
  }

  async verify(receipt: string): Promise<unknown> {
    const file = this.#path(`receipt-${this.#files++}.json`);
    await writeFile(file, receipt);
    const args = ["verify", file, "--auditor", this.auditor, "--json"];
    return JSON.parse((await promisify(execFile)(ARGOS, args, this.#environment("stranger"))).stdout);
  }

  async stop(): Promise<void> {
    for (const child of this.#children.toReversed()) {
      if (hasExited(child)) continue;
      // A server would give abandoned exchanges 20 seconds.
      const timer = setTimeout(() => child.kill("SIGKILL"), 2000);
      child.kill();
      await once(child, "exit");
      clearTimeout(timer);
    }
    await rm(this.folder, { recursive: true, force: true });
  }

  #path(name: string): string {
    return join(this.folder, name);
  }

  #environment(home: string) {
    const env = {
      PATH: process.env.PATH,
      ARGOS_HOME: this.#path(home),
      ARGOS_TPM: "simulator",
      ARGOS_SERVER: this.url,
    };
    return { cwd: this.folder, env };
  }

  #spawn(program: string, ...args: string[]): void {
    const child = spawn(program, args, { ...this.#environment("home"), stdio: ["ignore", "ignore", "pipe"] });
    child.stderr.on("data", (chunk: Buffer) => (this.#log = (this.#log + chunk.toString()).slice(-4000)));
    this.#children.push(child);
  }

  /** Polls a route until it answers with the text wanted. Loading a large dataset can take minutes. */
  async #until(path: string, isWanted: (text: string) => boolean): Promise<void> {
    for (const deadline = Date.now() + 600_000; Date.now() < deadline && !this.#children.some(hasExited);) {
      const response = await fetch(this.url + path).catch(() => undefined);
      const text = (await response?.text()) ?? "";
      if (response?.ok && isWanted(text)) return;
      await sleep(50);
    }
    throw new Error(`the server did not give ${path}:\n${this.#log}`);
  }
}

function hasExited(child: ChildProcess): boolean {
  return child.exitCode !== null || child.signalCode !== null;
}
