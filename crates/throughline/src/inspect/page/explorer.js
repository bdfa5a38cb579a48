// The charts and the panel beside them: the chosen call and the range in sight, and the keys and clicks that change them.

import { addressOf, rememberPlace } from "./address.js";
import { callAt, drawCharts, greatest, moveCursor } from "./charts.js";
import { hasCut, hasMiss, loadThread, report, threadName } from "./data.js";
import { byId, html, swatch, tokens } from "./dom.js";
import { showItems } from "./items.js";
import { searchBox } from "./search.js";
import { term } from "./terms.js";
import { showCall } from "./window.js";

/** @typedef {import("./data.js").Call} Call */

const FEWEST_IN_VIEW = 10;
const MARKERS = [
  { tone: "cut", key: "cuts", shortcut: "c", test: hasCut },
  { tone: "miss", key: "misses", shortcut: "m", test: hasMiss },
];

const charts = byId("charts");
/** @type {import("./data.js").Thread} */
let thread = { index: 0, items: [], calls: [] };
/** @type {number | undefined} */
let threadInAddress;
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
  "/": () => searchBox.focus(),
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
 * Without a call, the fullest of those that the figures count is chosen.
 * @param {import("./address.js").Place} place
 */
export function explore(place) {
  threadInAddress = place.thread;
  thread = loadThread(place.thread ?? 0);
  const { calls } = thread;
  charts.ariaValueMax = String(calls.length);
  byId("charted").textContent = report.threads.length > 1 ? threadName(thread.index) : "";
  const entries = report.sources.filter((_, n) => calls.some(({ bySource }) => bySource[n]));
  byId("legend").replaceChildren(...entries.map((key) => html("li", "", swatch(key), term(key))));
  for (const { tone, key, shortcut, test } of MARKERS) {
    document.querySelector(`[data-key=${shortcut}]`)?.toggleAttribute("disabled", !calls.some(test));
    if (calls.some(test)) byId("legend").append(html("li", "", swatch(tone), term(key)));
  }
  searchBox.value = "";
  look(calls.length);
  const wanted = place.item === undefined ? undefined : thread.items[place.item];
  const fullest = greatest(calls, ({ size, isCounted }) => (isCounted ? size : 0));
  showChosen(place.call ?? calls.indexOf(fullest), wanted);
}

/** @param {number} index */
function choose(index) {
  showChosen(index);
  rememberPlace({ thread: threadInAddress, call: chosen });
}

/**
 * @param {number} index
 * @param {import("./data.js").Item} [wanted] An item to point out.
 */
function showChosen(index, wanted) {
  chosen = Math.max(0, Math.min(thread.calls.length - 1, index));
  if (chosen < view.from || chosen >= view.from + view.count) look(view.count);
  moveCursor(view, chosen);
  showCall(thread, chosen, wanted);
  byId("call-link").setAttribute("href", addressOf({ thread: threadInAddress, call: chosen }));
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
  if (byId("item").hasAttribute("open")) return;
  if (press.key === "Escape" && !byId("tip").matches(":popover-open")) leaveSearch(typing);
  const action = KEYS_ANYWHERE[press.key] ?? (press.target === charts ? KEYS_ON_CHARTS[press.key] : undefined);
  if (!action || typing || press.ctrlKey || press.metaKey || press.altKey) return;
  press.preventDefault();
  action();
}

/** @param {boolean} isTyping */
function leaveSearch(isTyping) {
  if (searchBox.value) {
    searchBox.value = "";
    showItems(thread, chosen);
  }
  if (isTyping) charts.focus({ preventScroll: true });
}

/** A mouse chooses as it drags. A finger chooses only by a tap, so that a swipe is left to scroll the page. */
function listenToPointers() {
  const isOnTerm = (/** @type {Event} */ { target }) => target instanceof HTMLButtonElement;
  charts.addEventListener("pointerdown", (pointer) => {
    if (pointer.pointerType !== "mouse" || pointer.button !== 0 || isOnTerm(pointer)) return;
    charts.setPointerCapture(pointer.pointerId);
    choose(callAt(view, pointer.clientX));
  });
  charts.addEventListener("pointermove", (pointer) => {
    if (charts.hasPointerCapture(pointer.pointerId)) choose(callAt(view, pointer.clientX));
  });
  charts.addEventListener("click", (click) => {
    if (!isOnTerm(click)) choose(callAt(view, click.clientX));
  });
}

export function listenToExplorer() {
  document.addEventListener("keydown", onKey);
  for (const control of document.querySelectorAll("[data-key]")) {
    control.addEventListener("click", KEYS_ANYWHERE[control.getAttribute("data-key") ?? ""]);
  }
  listenToPointers();
  for (const id of ["search", "order", "list"]) byId(id).addEventListener("input", () => showItems(thread, chosen));
  new ResizeObserver(redraw).observe(charts);
}
