// Opens reports written by the real binary in headless Chromium. `.ci/web` sets THROUGHLINE and CHROMIUM.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const MARKUP = `</script><img src=x onerror="document.title='broken'"><!-- {data} {script}`;
const CALLS_BETWEEN_CUTS = 40;
const CALL_AFTER_A_PAUSE = 12;

const scratch = mkdtempSync(join(tmpdir(), "throughline-page-"));
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

/**
 * A Claude Code log in which each call reads a file.
 * @param {number} calls
 * @param {{words?: string, isSidechain?: boolean}} [options]
 */
function job(calls, { words = "Tidy the parser", isSidechain = false } = {}) {
  let [seconds, cached, prompt] = [1_700_000_000, 0, 9000];
  /** @type {object[]} */
  const lines = [];
  const add = (/** @type {object} */ line) =>
    lines.push({ ...line, isSidechain, agentId: "a", timestamp: new Date(++seconds * 1000).toISOString() });
  add({ type: "user", message: { content: words } });
  for (let n = 1; n <= calls; n++) {
    const id = `${isSidechain}-${n}`;
    const usage = { cache_read_input_tokens: cached, cache_creation_input_tokens: prompt - cached, output_tokens: 50 };
    const read = { type: "tool_use", id, name: "Read", input: { file_path: `file${n}.rs` } };
    add({ type: "assistant", message: { id, model: "claude-sonnet-4-6", usage, content: [read] } });
    [cached, prompt] = [prompt, prompt + 1200];
    if (n + 1 === CALL_AFTER_A_PAUSE) [seconds, cached] = [seconds + 900, 0];
    const content = `${words} in file ${n}\n`.repeat(150);
    add({ type: "user", message: { content: [{ type: "tool_result", tool_use_id: id, content }] } });
    if (n % CALLS_BETWEEN_CUTS === 0) {
      add({ type: "system", subtype: "compact_boundary", compactMetadata: { trigger: "auto" } });
      add({ type: "user", isCompactSummary: true, message: { content: `Summary after call ${n}` } });
      [cached, prompt] = [8990, 9000];
    }
  }
  return lines;
}

/**
 * Opens the report of `lines`. The test fails if the page throws, logs an error or asks for anything else.
 * @param {import("node:test").TestContext} t
 * @param {object[]} lines
 * @param {import("playwright-core").BrowserContextOptions & {flags?: string[]}} [options]
 */
async function openReport(t, lines, { flags = [], ...options } = {}) {
  const [log, file] = [join(scratch, "log.jsonl"), join(scratch, "report.html")];
  writeFileSync(log, lines.map((line) => JSON.stringify(line)).join("\n"));
  const env = { HOME: scratch, THROUGHLINE_HOME: scratch, THROUGHLINE_MANAGED_DIR: scratch };
  execFileSync(process.env.THROUGHLINE ?? "", ["inspect", log, "--html", file, ...flags], { cwd: scratch, env });

  const page = await browser.newPage({ offline: true, ...options });
  const url = pathToFileURL(file).href;
  /** @type {unknown[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(error));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url() !== url && problems.push(request.url()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  const press = async (/** @type {string[]} */ ...keys) => {
    for (const key of keys) await page.keyboard.press(key);
    return page.innerText("#call-heading");
  };
  return { page, press, bytes: statSync(file).size };
}

test("the keyboard alone reaches every call, cut, miss and item", async (t) => {
  const { page, press } = await openReport(t, job(100));
  assert.equal(await press("c"), "Call 41 of 100");
  assert.match(await page.innerText("#call"), /Cut compaction \(auto\)/);
  assert.deepEqual(await page.locator(".name").allInnerTexts(), ["summary", "Not in the log"]);
  assert.equal(await press("c", "Shift+C", "m"), `Call ${CALL_AFTER_A_PAUSE} of 100`);
  assert.match(await page.innerText("#call"), /expired after 15 idle minutes/);

  await press("/", "Escape");
  assert.equal(await press("End", "ArrowRight"), "Call 100 of 100");
  assert.equal(await press("Home", "ArrowLeft", "PageUp", "ArrowRight"), "Call 12 of 100");
  await press("/");
  await page.keyboard.type("parser in file 7");
  assert.equal(await press("Tab", "Tab", "Enter"), "Call 12 of 100");
  assert.deepEqual(await page.locator(".name").allInnerTexts(), ["Read file7.rs"]);
  assert.match(await page.innerText("pre"), /^Tidy the parser in file 7\n/);
});

test("an item is hot for three calls, then warm", async (t) => {
  const { page } = await openReport(t, job(6));
  await page.fill("#search", "parser in file 2");
  assert.equal(await page.innerText(".tags"), "tool · warm · verbatim");
  await page.getByLabel("Previous call").click();
  assert.equal(await page.innerText(".tags"), "tool · hot · verbatim");
});

test("a click on the chart, a miss or a subagent chooses that call", async (t) => {
  const { page, press } = await openReport(t, [...job(30), ...job(5, { words: "Find it", isSidechain: true })]);
  await page.click("#window-chart", { position: { x: 50, y: 100 } });
  assert.equal(await press(), "Call 1 of 30");
  await page.selectOption("#thread", { label: "Subagent 1: Find it" });
  assert.equal(await press(), "Call 5 of 5");
  await page.getByRole("button", { name: String(CALL_AFTER_A_PAUSE), exact: true }).click();
  assert.equal(await press(), `Call ${CALL_AFTER_A_PAUSE} of 30`);
});

test("markup in a log is shown as text", async (t) => {
  const { page } = await openReport(t, job(2, { words: MARKUP }));
  await page.click("summary");
  assert.equal(await page.innerText("h1"), MARKUP);
  assert.ok((await page.innerText("pre")).startsWith(MARKUP));
  assert.equal(await page.locator("img").count(), 0);
});

test("the colours follow the system's, and the button overrules it", async (t) => {
  const { page } = await openReport(t, job(2), { colorScheme: "dark" });
  const red = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)));
  assert.ok((await red()) < 40);
  await page.click("#theme");
  assert.ok((await red()) > 220);
});

test("nothing sticks out of a phone's screen", async (t) => {
  const { page } = await openReport(t, job(50, { words: "x".repeat(99) }), {
    viewport: { width: 380, height: 800 },
    flags: ["--replay"],
  });
  assert.equal(await page.getByText("Replay: an estimate").count(), 1);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380);
});

test("a log with no calls says so", async (t) => {
  const { page } = await openReport(t, job(0));
  assert.match(await page.innerText("#byline"), /No model calls/);
});

test("at 5,000 calls the file and the document stay small, and zooming tells calls apart", async (t) => {
  const { page, press, bytes } = await openReport(t, job(5000));
  assert.ok(bytes < 7e6, `${bytes} bytes`);
  assert.ok((await page.locator("*").count()) < 3000);
  await page.focus("#charts");
  assert.equal(await press("End", ...Array(9).fill("+")), "Call 5,000 of 5,000");
  await page.click("#window-chart", { position: { x: 50, y: 100 } });
  assert.equal(await press(), "Call 4,991 of 5,000");
  assert.equal(await page.getByText("Read file4990.rs").count(), 2);
});
