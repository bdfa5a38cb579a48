// The page's state, which is a thread, a call and a range, and the keys and clicks that change it.

import { callAt, drawCharts, greatest, moveCursor } from "./charts.js";
import { hasCut, hasMiss, loadThread, report } from "./data.js";
import { byId, html, swatch, tokens } from "./dom.js";
import { showFigures, showTables } from "./tables.js";
import { showCall, showItems } from "./window.js";

/** @typedef {import("./data.js").Call} Call */

const FEWEST_IN_VIEW = 10;
const MARKERS = [
  { key: "cut", label: "Cut", shortcut: "c", test: hasCut },
  { key: "miss", label: "Cache miss", shortcut: "m", test: hasMiss },
];

const charts = byId("charts");
const threadPicker = /** @type {HTMLSelectElement} */ (byId("thread"));
/** @type {import("./data.js").Thread} */
let thread = { items: [], calls: [] };
let view = { from: 0, count: 0 };
let chosen = 0;

/** @type {Record<string, () => void>} */
const KEYS_ANYWHERE = {
  ArrowLeft: () => choose(chosen - 1),
  ArrowRight: () => choose(chosen + 1),
  c: () => jump(hasCut, 1),
  C: () => jump(hasCut, -1),
  m: () => jump(hasMiss, 1),
  M: () => jump(hasMiss, -1),
  "+": () => look(Math.floor(view.count / 2)),
  "=": () => look(Math.floor(view.count / 2)),
  "-": () => look(view.count * 2),
  "/": () => byId("search").focus(),
};

/**
 * Elsewhere these scroll the page.
 * @type {Record<string, () => void>}
 */
const KEYS_ON_CHARTS = {
  ArrowDown: () => choose(chosen - 1),
  ArrowUp: () => choose(chosen + 1),
  PageDown: () => choose(chosen - Math.ceil(view.count / 10)),
  PageUp: () => choose(chosen + Math.ceil(view.count / 10)),
  Home: () => choose(0),
  End: () => choose(Infinity),
};

/**
 * @param {number} index
 * @param {number} [call] The fullest, if left out.
 */
function openThread(index, call) {
  thread = loadThread(index);
  const { calls } = thread;
  threadPicker.selectedIndex = index;
  charts.ariaValueMax = String(calls.length);
  const entries = report.sources.filter((_, n) => calls.some(({ bySource }) => bySource[n]));
  for (const { key, label, shortcut, test } of MARKERS) {
    document.querySelector(`[data-key=${shortcut}]`)?.toggleAttribute("disabled", !calls.some(test));
    if (calls.some(test)) entries.push({ key, label });
  }
  byId("legend").replaceChildren(...entries.map(({ key, label }) => html("li", "", swatch(key), label)));
  look(calls.length);
  choose(call ?? calls.indexOf(greatest(calls, ({ size }) => size)));
}

/** @param {number} index */
function choose(index) {
  chosen = Math.max(0, Math.min(thread.calls.length - 1, index));
  if (chosen < view.from || chosen >= view.from + view.count) look(view.count);
  moveCursor(view, chosen);
  showCall(thread, chosen);
  charts.ariaValueNow = String(chosen + 1);
  charts.ariaValueText = `Call ${chosen + 1}, ${tokens(thread.calls[chosen].size)} tokens`;
}

/**
 * Shows about `wanted` calls, around the chosen one.
 * @param {number} wanted
 */
function look(wanted) {
  const count = Math.min(thread.calls.length, Math.max(FEWEST_IN_VIEW, wanted));
  view = { from: Math.max(0, Math.min(thread.calls.length - count, chosen - Math.floor(count / 2))), count };
  redraw();
}

function redraw() {
  drawCharts(thread.calls, view);
  moveCursor(view, chosen);
}

/**
 * Goes to the next call that passes `test`, and round at the end.
 * @param {(call: Call) => boolean} test
 * @param {1 | -1} direction
 */
function jump(test, direction) {
  const matches = thread.calls.flatMap((call, index) => (test(call) ? [index] : []));
  if (direction < 0) matches.reverse();
  choose(matches.find((index) => (index - chosen) * direction > 0) ?? matches[0] ?? chosen);
}

/** @param {KeyboardEvent} press */
function onKey(press) {
  const typing = press.target instanceof HTMLInputElement || press.target instanceof HTMLSelectElement;
  if (typing && press.key === "Escape") charts.focus();
  const action = KEYS_ANYWHERE[press.key] ?? (press.target === charts ? KEYS_ON_CHARTS[press.key] : undefined);
  if (!action || typing || press.ctrlKey || press.metaKey || press.altKey) return;
  press.preventDefault();
  action();
}

function listen() {
  document.addEventListener("keydown", onKey);
  for (const control of document.querySelectorAll("[data-key]")) {
    control.addEventListener("click", KEYS_ANYWHERE[control.getAttribute("data-key") ?? ""]);
  }
  charts.addEventListener("pointerdown", (pointer) => {
    charts.setPointerCapture(pointer.pointerId);
    choose(callAt(view, pointer.clientX));
  });
  charts.addEventListener("pointermove", (pointer) => {
    if (charts.hasPointerCapture(pointer.pointerId)) choose(callAt(view, pointer.clientX));
  });
  threadPicker.addEventListener("change", () => openThread(threadPicker.selectedIndex));
  for (const id of ["search", "order"]) byId(id).addEventListener("input", () => showItems(thread, chosen));
  new ResizeObserver(redraw).observe(charts);
}

byId("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
showFigures();
showTables((index, call) => {
  openThread(index, call);
  charts.focus();
});
threadPicker.append(
  ...report.summary.threads.map(({ title }, n) => new Option(n ? `Subagent ${n}: ${title}` : "Main conversation")),
);
threadPicker.hidden = report.threads.length < 2;
byId("explorer").hidden = report.threads.length === 0;
if (report.threads.length) {
  openThread(0);
  listen();
}
