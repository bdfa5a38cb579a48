// What a reader does on the page, in a headless browser.

import assert from "node:assert/strict";
import { test } from "node:test";

import { CALL_AFTER_A_PAUSE, isFirefox, job, openReport } from "./support.js";

/** @typedef {import("playwright-core").Page} Page */

const MARKUP = `</script><img src=x onerror="document.title='broken'"><!-- {data} {script}`;
const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true };

const withSubagents = () => [
  ...job(30),
  ...job(5, { words: "Find it", agentId: "a" }),
  ...job(14, { words: "Test it", agentId: "b" }),
];

/**
 * @param {Page} page
 * @param {string} selector
 */
const isInView = (page, selector) =>
  page.$eval(selector, (element) => {
    const { left, top, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(left + 5, top + height / 2));
  });

/**
 * Playwright cannot touch Firefox's screen, so there it clicks.
 * @param {import("playwright-core").Locator} target
 * @param {{position?: {x: number, y: number}}} [options]
 */
const tap = (target, options) => (isFirefox ? target.click(options) : target.tap(options));

/** The text of whatever runs off the screen or out of its box. A preview is shortened on purpose. */
const cutOff = (/** @type {Page} */ page) =>
  page.$$eval("body *:not(svg *, option, select, .preview)", (elements) =>
    elements
      .filter((element) => {
        const { left, right } = element.getBoundingClientRect();
        const overflows = element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1;
        const isChart = element.closest("#charts") !== null;
        return left < 0 || right > document.documentElement.clientWidth || (overflows && !isChart);
      })
      .map((element) => `${element.tagName} ${element.textContent?.slice(0, 40)}`),
  );

test("the keyboard alone reaches every call, cut, miss and item", async (t) => {
  const { page, press } = await openReport(t, job(100));
  assert.equal(await press("c"), "Call 41 of 100");
  assert.deepEqual(await page.locator(".name").allInnerTexts(), ["summary", "Not in the log"]);
  assert.equal(await press("c", "Shift+C", "m"), `Call ${CALL_AFTER_A_PAUSE} of 100`);
  assert.match(await page.innerText("#call"), /expired after 15 idle minutes/);

  await press("/", "Escape");
  assert.equal(await press("End", "ArrowRight"), "Call 100 of 100");
  assert.equal(await press("Home", "ArrowLeft", "PageUp", "ArrowRight"), "Call 12 of 100");
  await press("/");
  await page.keyboard.type("parser in file 7");
  assert.equal(await press("Tab", "Tab", "Enter", "ArrowRight"), "Call 12 of 100");
  assert.match(await page.innerText("pre"), /^Tidy the parser in file 7\n/);
});

test("the page opens with the cost and the findings", async (t) => {
  const { page } = await openReport(t, job(39, { alwaysPauses: true }));
  assert.match(await page.innerText("#headline"), /^\$\d+\.\d\d for 39 calls\. Largest share: files read/);
  assert.match(await page.innerText("#findings li"), /^\$\d.*38 pauses outlasted the cache.*promptCacheTtl/s);
  assert.ok(await isInView(page, "#findings code"));
});

test("a cut shows the sizes before and after, and marks what went", async (t) => {
  const { page, press } = await openReport(t, job(50));
  await press("c");
  assert.match(await page.innerText(".event.cut"), /From 55\.8k tokens in the call before to 9k in this one/);
  await page.getByRole("button", { name: "79 items went" }).click();
  assert.equal(await page.locator(".item.removed").count(), 79);
  assert.equal(await page.innerText(".item.removed .name"), "Read file39.rs");
  await press("ArrowLeft");
  assert.equal(await page.locator(".item.leaving").count(), 79);
});

test("choosing a subagent changes every figure and table, and a table compares them", async (t) => {
  const { page, press, table, column } = await openReport(t, withSubagents(), { flags: ["--replay"] });
  assert.deepEqual(await column("Subagents", 2), ["30", "14", "5"]);
  const parts = () => page.locator("#headline, #figures, #tables .card:not(:first-child)").allInnerTexts();
  const whole = await parts();
  await table("Subagents").getByText("Subagent 2").click();
  await page.getByText("for 14 calls").waitFor();
  const chosen = await parts();
  assert.equal(chosen.length, whole.length);
  assert.deepEqual(
    chosen.filter((text) => whole.includes(text)),
    [],
  );
  await page.selectOption("#thread", { label: "Subagent 1: Find it" });
  assert.equal(await press(), "Call 5 of 5");
  assert.equal(await table("Each cache miss").count(), 0);
});

test("tables start with the costliest, and sort by any column", async (t) => {
  const { table, column } = await openReport(t, withSubagents());
  const costs = (await column("Where it went", 3)).map((cost) => Number(cost.slice(1)));
  assert.deepEqual(
    costs,
    costs.toSorted((a, b) => b - a),
  );
  const calls = table("Subagents").getByRole("button", { name: /^Calls/ });
  await calls.click();
  await calls.click();
  assert.deepEqual(await column("Subagents", 2), ["5", "14", "30"]);
});

test("a miss and a costly item lead to their call, with its heading in view", async (t) => {
  const { page, table } = await openReport(t, withSubagents(), PHONE);
  await table("Each cache miss").getByText("Call 12 of subagent 2").click();
  await page.getByRole("heading", { name: "Call 12 of 14" }).waitFor();
  assert.ok(await isInView(page, "#call-heading"));

  // The second time, the address is already that of the link.
  for (let time = 0; time < 2; time++) {
    await table("Costliest items").getByText("Read file2.rs").click();
    await page.getByRole("heading", { name: "Call 3 of 14" }).waitFor();
    assert.ok(await isInView(page, "#call-heading"));
  }
  assert.equal(await page.innerText(".wanted .name"), "Read file2.rs");
});

test("a call's link survives a reload, and one that leads nowhere does no harm", async (t) => {
  const { page, press } = await openReport(t, withSubagents());
  await page.selectOption("#thread", { label: "Subagent 2: Test it" });
  await page.getByLabel("Previous call").click();
  assert.equal(await page.getAttribute("#call-link", "href"), "#thread=2&call=13");
  await page.waitForFunction(() => location.hash === "#thread=2&call=13");
  await page.reload();
  assert.equal(await press(), "Call 13 of 14");
  assert.match(await page.innerText("#headline"), /for 14 calls/);
  await page.evaluate(() => (location.hash = "thread=9&call=x"));
  await page.getByRole("heading", { name: "Call 30 of 30" }).waitFor();
});

test("search counts and marks its matches, and Esc clears it with the box", async (t) => {
  const { page, press } = await openReport(t, job(6));
  await page.fill("#search", "PARSER in file 2");
  assert.equal(await page.innerText("#matches"), "150 matches in 1 of 12 items");
  assert.equal(await page.innerText(".snippet mark"), "parser in file 2");
  await page.fill("#search", "(.*");
  assert.equal(await page.innerText("#matches"), "0 matches in 0 of 12 items");
  await press("Escape");
  assert.equal(await page.inputValue("#search"), "");
  assert.equal(await page.locator(".item").count(), 12);
});

test("an item opens large, and Esc closes only it", async (t) => {
  const { page, press } = await openReport(t, job(6));
  await page.fill("#search", "parser in file 2");
  await page.click(".name");
  const box = await page.locator("pre").boundingBox();
  assert.ok(box && box.width > 900 && box.height > 450, JSON.stringify(box));
  assert.equal(await page.locator("pre mark").count(), 150);
  await press("Escape");
  assert.equal(await page.isVisible("dialog"), false);
  assert.equal(await page.inputValue("#search"), "parser in file 2");
});

test("an item is hot for three calls, then warm", async (t) => {
  const { page } = await openReport(t, job(6));
  await page.fill("#search", "parser in file 2");
  assert.equal(await page.innerText(".tags"), "tool · warm · verbatim");
  await page.getByLabel("Previous call").click();
  assert.equal(await page.innerText(".tags"), "tool · hot · verbatim");
});

test("every term has an explanation, which a tap shows beside it", async (t) => {
  const { page, press } = await openReport(t, [...job(50), ...job(3, { agentId: "a" })], {
    ...PHONE,
    flags: ["--replay"],
  });
  await press("c");
  const unexplained = await page.$$eval(".term:not([title*=' '])", (terms) => terms.map((term) => term.textContent));
  assert.deepEqual(unexplained, []);
  for (const place of ["#figures dt", "#legend", ".facts dt", ".tags", ".event", "th"]) {
    await tap(page.locator(`${place} .term`).first());
    assert.ok(await isInView(page, "#tip"), place);
    assert.match(await page.innerText("#tip"), /^.+\. .{10,}/);
    await press("Escape");
  }
});

test("at 360 px nothing is cut off, and a label keeps its file's name", async (t) => {
  const long = { words: "x".repeat(99), folder: "directory/".repeat(20) };
  const lines = [...job(50, long), ...job(3, { ...long, agentId: "a" })];
  const { page, press } = await openReport(t, lines, { ...PHONE, flags: ["--replay"] });
  assert.equal(await page.getByText("Replay: an estimate").count(), 1);
  assert.match(await page.innerText(".name"), /\/file39\.rs$/);
  assert.deepEqual(await cutOff(page), []);
  await press("c");
  await page.click(".name");
  assert.deepEqual(await cutOff(page), []);
});

test("a swipe over a chart scrolls without choosing a call, and a tap chooses one", async (t) => {
  const { page, press } = await openReport(t, job(30), PHONE);
  await page.$eval("#window-chart", (chart) => chart.scrollIntoView({ block: "center" }));
  const start = { x: 120, y: 420 };
  if (isFirefox) {
    // Firefox cannot be sent a swipe, so it gets the events that one starts with.
    for (const type of ["pointerdown", "pointermove", "pointercancel"]) {
      await page.dispatchEvent("#window-chart", type, { pointerType: "touch", clientX: start.x, clientY: start.y });
    }
  } else {
    const before = await page.evaluate(() => scrollY);
    const browser = await page.context().newCDPSession(page);
    await browser.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [start] });
    for (let y = start.y; y > 200; y -= 40) {
      await browser.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: [{ x: start.x, y }] });
    }
    await page.waitForFunction((top) => scrollY > top + 100, before);
    // The page coasts on after the finger lifts, and a tap during that time would only stop it.
    const scroll = await page.evaluateHandle(() => {
      const state = { hasEnded: false };
      addEventListener("scrollend", () => (state.hasEnded = true));
      return state;
    });
    await browser.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
    await page.waitForFunction((state) => state.hasEnded, scroll);
  }
  assert.equal(await press(), "Call 30 of 30");
  await tap(page.locator("#window-chart"), { position: { x: 48, y: 100 } });
  await page.getByRole("heading", { name: "Call 1 of 30" }).waitFor();
});

test("the overview has the totals by day, project and conversation, and fits a phone", async (t) => {
  const others = [job(20, { words: MARKUP, day: 2 })];
  const { page, column } = await openReport(t, job(5), { ...PHONE, others, flags: ["--replay"] });
  assert.equal(await page.innerText("h1"), "2 conversations, 2023-11-14 to 2023-11-16");
  assert.equal(await page.locator(".days i").count(), 3);
  assert.deepEqual(await column("By project", 1), ["/project2", "/project0"]);
  assert.ok((await column("Conversations", 1))[0].startsWith(MARKUP));
  assert.deepEqual(await cutOff(page), []);
});

test("markup in a log is shown as text", async (t) => {
  const { page } = await openReport(t, job(2, { words: MARKUP }));
  await page.fill("#search", "<img");
  await page.click(".name");
  assert.equal(await page.innerText("h1"), MARKUP);
  assert.ok((await page.innerText("pre")).startsWith(MARKUP));
  assert.equal(await page.locator("img").count(), 0);
});

test(
  "the colours follow the system's, and the button overrules it",
  { skip: isFirefox && "Playwright cannot set Firefox's theme" },
  async (t) => {
    const { page } = await openReport(t, job(2), { colorScheme: "dark" });
    const red = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)?.[0]));
    assert.ok((await red()) < 40);
    await page.click("#theme");
    assert.ok((await red()) > 220);
  },
);

test("a log with no calls says so", async (t) => {
  const { page } = await openReport(t, job(0));
  assert.equal(await page.innerText("#headline"), "No model calls.");
});

test("at 5,000 calls the file and the document stay small, and zooming tells calls apart", async (t) => {
  const { page, press, bytes } = await openReport(t, job(5000));
  assert.ok(bytes < 7e6, `${bytes} bytes`);
  assert.ok((await page.locator("*").count()) < 3000);
  await page.focus("#charts");
  assert.equal(await press("End", ...Array(9).fill("+")), "Call 5,000 of 5,000");
  await page.click("#window-chart", { position: { x: 50, y: 100 } });
  assert.equal(await press(), "Call 4,991 of 5,000");
  assert.equal(await page.locator("#items").getByText("Read file4990.rs").count(), 2);
});
