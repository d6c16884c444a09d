// Drives the page in Chromium. It is hosted on one origin, and its real server on another.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test, type TestContext } from "node:test";
import type { Page } from "playwright-core";
import { launchBrowser, serveFolder } from "./support/browser.js";
import { flipLastBit, isQuery, problem, startProxy } from "./support/proxy.js";
import { breached } from "./support/samples.js";
import { startServer, type Source } from "./support/server.js";

const markup = "<img src=x onerror=alert(1)> & <b>co</b>";

function directory(team: string): Source {
  const content = `Name,Team\ngrace,${team}\nmallory,${markup}\n`;
  return { application: "pir", content, flags: ["--key", "Name", "--normalize", "lower"] };
}

const members: Source = {
  application: "psi",
  content: "phone,handle\n07700 900123,ada\n07700 900456,grace\n",
  flags: ["--key", "phone", "--label", "handle", "--normalize", "phone", "--region", "GB"],
};

// The site's address must be known before its server starts, and its files only after.
const folder = await mkdtemp(join(tmpdir(), "argos-page-"));
const site = await serveFolder(folder, "");
const server = await startServer({
  datasets: { breached, members, staff: directory("compilers"), forged: directory("sales") },
  flags: ["--allow-origin", site.url, "--public", "breached,members,staff,forged"],
});
await server.createToken();
const proxy = await startProxy(server.url);
const browser = await launchBrowser();
after(() => Promise.all([browser.close(), proxy.stop(), site.stop(), server.stop(), rm(folder, { recursive: true })]));

const pageFlags = ["--server", proxy.url, "--auditor", server.auditor, "--title", `Ask ${markup}`].concat(
  ["breached", `staff=Staff </script>${markup}`, "members", "absent"].flatMap((name) => ["--dataset", name]),
);
const digest = await server.argos("page", folder, ...pageFlags);

/** Opens the page on a phone of its own. The test fails if a script throws, or the security policy is broken. */
async function visit(t: TestContext, url = site.url): Promise<Page> {
  const context = await browser.newContext({ viewport: { width: 360, height: 740 } });
  const page = await context.newPage();
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) faults.push(message.text());
  });
  t.after(async () => {
    proxy.intercept = undefined;
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return page;
}

async function answer(page: Page): Promise<string> {
  await page.locator("#outcome section, .failure").first().waitFor();
  return page.locator("main").innerText();
}

async function lookUp(page: Page, name: string): Promise<string> {
  await page.getByRole("button", { name: "Staff" }).click();
  await page.getByLabel("Name").fill(name);
  await page.getByRole("button", { name: "Look up", exact: true }).click();
  return answer(page);
}

async function expectFailure(page: Page, code: string): Promise<void> {
  const alert = await page.getByRole("alert").innerText();
  assert.match(alert, new RegExp(`Verification failed[^]*There is no result[^]*${code}: `));
  assert.equal(await page.locator("form, table, a[download]").count(), 0);
}

test("a password is checked by keyboard alone, and the receipt verifies", async (t) => {
  const page = await visit(t);
  await page.getByLabel("Password").waitFor();
  for (let tabs = 0; tabs < 5; tabs++) await page.keyboard.press("Tab");
  await page.keyboard.type("hunter2");
  await page.keyboard.press("Enter");
  assert.match(await answer(page), /has been breached[^]*level “development”[^]*could forge[^]*count of 1 check/);

  await page.keyboard.press("Tab");
  const download = page.waitForEvent("download");
  await page.keyboard.press("Enter");
  const verified = await server.verify(await readFile(await (await download).path(), "utf8"));
  assert.match(JSON.stringify(verified), /"name":"breached"/);

  await page.getByLabel("Password").fill("hunter3");
  assert.equal(await page.locator("#outcome section").count(), 0, "the old answer stays beside a new password");
  await page.keyboard.press("Enter");
  assert.match(await answer(page), /not on the list[^]*gaps/);
  assert.match(await page.locator("footer").innerText(), /operator, the page gives you no protection/);
});

test("a lookup shows text as text, within a phone's width", async (t) => {
  const page = await visit(t);
  assert.match(await lookUp(page, " GRACE"), /Found[^]*compilers/);
  assert.match(await lookUp(page, "nobody"), /Not found/);
  assert.ok((await lookUp(page, "mallory")).includes(markup));
  assert.equal(await page.locator("h1").innerText(), `Ask ${markup}`);
  assert.equal(await page.locator("img, b").count(), 0);
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 360);
});

test("a file of contacts is matched, even in UTF-16", async (t) => {
  const page = await visit(t);
  await page.getByRole("button", { name: "Match contacts" }).click();
  const text = "\ufeffName;Mobile\r\nZoë;+44 7700 900456\r\nBo;07700 900999\r\nCy;ask me\r\nDi;07700900456\r\n";
  const buffer = Buffer.from(text, "utf16le");
  await page.getByLabel("A file of contacts").setInputFiles({ name: "book.csv", mimeType: "text/csv", buffer });
  await page.getByText("4 lines taken").waitFor();
  await page.getByRole("button", { name: "Match", exact: true }).click();
  assert.match(await answer(page), /2 of 3 lines matched[^]*Zoë, Di\s+\+44 7700 900456\s+grace[^]*1 line could not be/);
});

test("a file in another encoding is not matched", async (t) => {
  const page = await visit(t);
  await page.getByRole("button", { name: "Match contacts" }).click();
  const buffer = Buffer.from("zoë\nbo\n", "latin1");
  await page.getByLabel("A file of contacts").setInputFiles({ name: "list.txt", mimeType: "text/plain", buffer });
  await page.getByText("not in UTF-8").waitFor();
  assert.equal(await page.getByLabel("Phone numbers").inputValue(), "");
});

test("a changed reply fails, and is not asked for again", async (t) => {
  const page = await visit(t);
  assert.match(await lookUp(page, "grace"), /compilers/);
  proxy.requests.length = 0;
  proxy.intercept = async (request, forward) => (isQuery(request) ? flipLastBit(await forward()) : forward());
  assert.doesNotMatch(await lookUp(page, "grace"), /compilers/);
  await expectFailure(page, "inclusion");
  assert.equal(proxy.requests.filter(isQuery).length, 1);
});

test("a swapped dataset fails", async (t) => {
  proxy.intercept = (request, forward) => forward({ ...request, path: request.path.replace("/staff", "/forged") });
  await expectFailure(await visit(t), "dataset");
});

test("an older policy fails, after the page has seen a newer one", async (t) => {
  const older = await server.signPolicy();
  await server.signPolicy();
  const page = await visit(t);
  await page.getByLabel("Password").waitFor();
  proxy.intercept = async (request, forward) => {
    const reply = await forward();
    return request.path === "/v1/policy" ? { ...reply, body: Buffer.from(older) } : reply;
  };
  await page.reload();
  await expectFailure(page, "(policy|rollback)");
});

test("a refusal is not a failure, and the server cannot put words on the page", async (t) => {
  const page = await visit(t);
  await page.getByRole("button", { name: "absent" }).click();
  assert.match(await page.locator("#task").innerText(), /No answer from the server/);
  proxy.intercept = async (request, forward) => {
    if (!isQuery(request)) return forward();
    const refusal = problem(400, "invalid");
    return { ...refusal, headers: { "access-control-allow-origin": site.url } };
  };
  const shown = await lookUp(page, "grace");
  assert.match(shown, /No answer from the server/);
  assert.doesNotMatch(shown, /a test|Verification failed/);
});

test("the page may reach nothing but its server", async (t) => {
  const page = await (await browser.newContext()).newPage();
  t.after(() => page.close());
  await page.goto(site.url);
  const reaches = (url: string) => page.evaluate(`fetch("${url}/healthz").then(() => true, () => false)`);
  assert.deepEqual([await reaches(proxy.url), await reaches(server.url)], [true, false]);
});

test("the same flags give the same page, and no folder is overwritten", async () => {
  assert.equal(await server.argos("page", "again", ...pageFlags), digest);
  await assert.rejects(server.argos("page", "again", ...pageFlags), /is not empty/);
  await assert.rejects(server.argos("page", "bad", ...pageFlags, "--server", "https://a;b"), /not a server URL/);
});

test("argos demo --web serves the page on sample data", async (t) => {
  const demo = spawn(new URL("../../bin/argos", import.meta.url).pathname, ["demo", "--web"]);
  t.after(() => demo.kill());
  const [printed] = (await once(demo.stdout, "data")) as [Buffer];
  const page = await visit(t, /Open (\S+)/.exec(printed.toString())?.[1]);
  await page.getByLabel("Password").fill("hunter2");
  await page.keyboard.press("Enter");
  assert.match(await answer(page), /has been breached/);
});
