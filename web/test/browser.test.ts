// The package in Chromium, under a strict content security policy, against a server on another origin.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launchBrowser, openPackage, serveFolder } from "./support/browser.js";
import { flipLastBit, isQuery, startProxy } from "./support/proxy.js";
import { breached, names, staff } from "./support/samples.js";
import { startServer } from "./support/server.js";

const site = await serveFolder("dist");
const server = await startServer({ datasets: { staff, names, breached }, flags: ["--allow-origin", site.url] });
const proxy = await startProxy(server.url);
const browser = await launchBrowser();
after(async () => {
  await browser.close();
  await Promise.all([site.stop(), proxy.stop(), server.stop()]);
});
const settings = { url: proxy.url, auditor: server.auditor };

test("queries need no preflight, send no cookie, and load code only as they need it", async () => {
  const context = await browser.newContext();
  await context.addCookies([{ name: "visitor", value: "1", url: proxy.url }]);
  const page = await openPackage(context, site);
  const client = await page.evaluateHandle(({ url, auditor }) => argos.connect(url, { auditor }), settings);

  const { entries, receipt } = await client.evaluate((argos) => argos.get("staff", ["Grace"]));
  assert.deepEqual(entries, [{ key: "Grace", found: true, value: { Team: "compilers", Pay: "6100" } }]);
  await server.verify(receipt);
  assert(!site.requested.some((path) => /match|phone|yaml/.test(path)));

  assert.equal((await client.evaluate((argos) => argos.match("names", ["alan", "bob"]))).matches.length, 1);
  assert((await client.evaluate((argos) => argos.checkPassword("breached", "hunter2"))).breached);
  assert(proxy.requests.every(({ method, headers }) => method !== "OPTIONS" && !headers.cookie && !headers.referer));
});

test("a page that forbids WebAssembly fails as it connects", async (t) => {
  const strict = await serveFolder("dist", "script-src 'self'; worker-src 'self'");
  t.after(() => strict.stop());
  const page = await openPackage(await browser.newContext(), strict);
  const connecting = page.evaluate(({ url, auditor }) => argos.connect(url, { auditor }), settings);
  await assert.rejects(connecting, /WebAssembly did not load/);
});

test("keys and the newest policy last in IndexedDB, and a changed reply fails", async () => {
  const context = await browser.newContext();
  /** Looks up a key in a new page, and gives the error's code, if any. */
  async function visit() {
    const page = await openPackage(context, site);
    const code = await page.evaluate(async ({ url, auditor }) => {
      try {
        await (await argos.connect(url, { auditor })).get("staff", ["ada"]);
        return "ok";
      } catch (error) {
        return error instanceof argos.VerificationError ? error.code : String(error);
      }
    }, settings);
    await page.close();
    return code;
  }
  const old = Buffer.from(await server.signPolicy());
  await server.signPolicy();

  proxy.requests.length = 0;
  assert.deepEqual([await visit(), await visit()], ["ok", "ok"]);
  assert.equal(proxy.requests.filter(({ path }) => path.includes("upload=true")).length, 1);

  proxy.intercept = async (request, forward) => (isQuery(request) ? flipLastBit(await forward()) : forward());
  assert.equal(await visit(), "inclusion");
  proxy.intercept = async (_, forward) => ({ ...(await forward()), body: old });
  assert.equal(await visit(), "policy");
});
