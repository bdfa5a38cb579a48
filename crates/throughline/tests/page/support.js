// Writes logs, runs the real binary on them and opens its reports. `.ci/web` sets THROUGHLINE, and CHROMIUM or FIREFOX.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium, firefox } from "playwright-core";

export const CALLS_BETWEEN_CUTS = 40;
export const CALL_AFTER_A_PAUSE = 12;
export const isFirefox = Boolean(process.env.FIREFOX);

const scratch = mkdtempSync(join(tmpdir(), "throughline-page-"));
// Playwright 1.66 sends a command that Firefox 153 lacks, so package.json holds it back.
const browser = await (isFirefox
  ? firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX })
  : chromium.launch({ executablePath: process.env.CHROMIUM }));
after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

/**
 * A Claude Code log in which each call reads a file. With `agentId` it is a subagent's.
 * @param {number} calls
 * @param {{words?: string, agentId?: string, folder?: string, day?: number, alwaysPauses?: boolean}} [options]
 */
export function job(calls, { words = "Tidy the parser", agentId, folder = "", day = 0, alwaysPauses = false } = {}) {
  let seconds = 1_700_000_000 + day * 24 * 3600;
  let cached = 0;
  let prompt = 9000;
  /** @type {object[]} */
  const lines = [];
  const add = (/** @type {object} */ line) => {
    const timestamp = new Date(++seconds * 1000).toISOString();
    lines.push({ ...line, isSidechain: Boolean(agentId), agentId, cwd: `/project${day}`, timestamp });
  };
  add({ type: "user", message: { content: words } });
  for (let n = 1; n <= calls; n++) {
    const id = `${agentId}-${day}-${n}`;
    const usage = { cache_read_input_tokens: cached, cache_creation_input_tokens: prompt - cached, output_tokens: 50 };
    const read = { type: "tool_use", id, name: "Read", input: { file_path: `${folder}file${n}.rs` } };
    add({ type: "assistant", message: { id, model: "claude-sonnet-4-6", usage, content: [read] } });
    cached = prompt;
    prompt += 1200;
    if (alwaysPauses || n + 1 === CALL_AFTER_A_PAUSE) {
      seconds += 900;
      cached = 0;
    }
    const content = `${words} in file ${n}\n`.repeat(150);
    add({ type: "user", message: { content: [{ type: "tool_result", tool_use_id: id, content }] } });
    if (n % CALLS_BETWEEN_CUTS === 0) {
      add({ type: "system", subtype: "compact_boundary", compactMetadata: { trigger: "auto" } });
      add({ type: "user", isCompactSummary: true, message: { content: `Summary after call ${n}` } });
      cached = 8990;
      prompt = 9000;
    }
  }
  return lines;
}

/**
 * Opens the report of `lines`, or with `others` the overview of them all. The test fails if the page throws, logs an
 * error or asks for anything else.
 * @param {import("node:test").TestContext} t
 * @param {object[]} lines
 * @param {import("playwright-core").BrowserContextOptions & {flags?: string[], others?: object[][]}} [options]
 */
export async function openReport(t, lines, { flags = [], others = [], ...options } = {}) {
  const logs = [lines, ...others].map((log, n) => {
    const path = join(scratch, `log${n}.jsonl`);
    writeFileSync(path, log.map((line) => JSON.stringify(line)).join("\n"));
    return path;
  });
  const file = join(scratch, "report.html");
  const env = { HOME: scratch, THROUGHLINE_HOME: scratch, THROUGHLINE_MANAGED_DIR: scratch };
  execFileSync(process.env.THROUGHLINE ?? "", ["inspect", ...logs, "--html", file, ...flags], { cwd: scratch, env });

  const page = await browser.newPage({ offline: !isFirefox, ...options });
  const url = pathToFileURL(file).href;
  /** @type {unknown[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(error));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url().split("#")[0] !== url && problems.push(request.url()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  const press = async (/** @type {string[]} */ ...keys) => {
    for (const key of keys) await page.keyboard.press(key);
    return page.innerText("#call-heading");
  };
  const table = (/** @type {string} */ name) => page.locator(`table[aria-label="${name}"]`);
  /** The text of each cell in a table's column, counted from 1. */
  const column = (/** @type {string} */ name, /** @type {number} */ n) =>
    table(name).locator(`td:nth-child(${n})`).allInnerTexts();
  return { page, press, table, column, bytes: statSync(file).size };
}
