// Debian's Chromium, and a static site for it on an origin of its own.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join } from "node:path";
import { type Browser, type BrowserContext, chromium, type Page } from "playwright-core";
import type * as Package from "../../src/index.js";

declare global {
  /** In a page from `openPackage`. */
  var argos: typeof Package;
}

const POLICY =
  "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self'; connect-src http://127.0.0.1:*";
const TYPES: Record<string, string | undefined> = {
  ".js": "text/javascript",
  ".css": "text/css",
  ".html": "text/html",
};

export function launchBrowser(): Promise<Browser> {
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
}

export interface Site {
  url: string;
  /** The path of every request so far. */
  requested: string[];
  stop(): Promise<void>;
}

/** Serves a folder's files under a content security policy, and an empty page at /blank.html. */
export async function serveFolder(folder: string, policy = POLICY): Promise<Site> {
  const requested: string[] = [];
  const server = createServer((request, response) => {
    const { pathname } = new URL(request.url ?? "", "http://127.0.0.1");
    const path = pathname === "/" ? "/index.html" : pathname;
    requested.push(path);
    const headers = { "content-type": TYPES[extname(path)] ?? "text/plain", "content-security-policy": policy };
    (path === "/blank.html" ? Promise.resolve("<!doctype html>") : readFile(join(folder, path))).then(
      (body) => response.writeHead(200, headers).end(body),
      () => response.writeHead(404).end(),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requested,
    async stop() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
}

/** Opens an empty page of a site that serves dist, with the package as the global `argos`. */
export async function openPackage(context: BrowserContext, site: Site): Promise<Page> {
  const page = await context.newPage();
  await page.goto(`${site.url}/blank.html`);
  await page.evaluate(`import("/index.js").then((module) => { globalThis.argos = module; })`);
  return page;
}
