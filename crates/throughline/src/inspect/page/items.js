// The list of what a call sent, and the view of one item.

import { removedAt, report, sum, windowAt } from "./data.js";
import { button, byId, counted, fact, html, swatch, tokens, whole } from "./dom.js";
import { countMatches, marked, searchPattern, snippet } from "./search.js";
import { labelOf, meaningOf, term } from "./terms.js";

/**
 * @typedef {import("./data.js").Thread} Thread
 * @typedef {import("./data.js").Call} Call
 * @typedef {import("./data.js").Item} Item
 * @typedef {{item: Item, temperature: string, mark?: string}} Listed `mark` is a term for what a cut did to it.
 */

const ITEMS_AT_ONCE = 80;
const PREVIEW_LENGTH = 100;

export const listPicker = /** @type {HTMLSelectElement} */ (byId("list"));
const orderPicker = /** @type {HTMLSelectElement} */ (byId("order"));

/**
 * @param {Thread} thread
 * @param {number} index
 * @param {Item} [wanted] An item to point out.
 */
export function showItems(thread, index, wanted) {
  const all = listPicker.value === "removed" ? removedItems(thread, index) : sentItems(thread, index);
  const pattern = searchPattern();
  let listed = all;
  byId("matches").textContent = "";
  if (pattern) {
    const matchesIn = (/** @type {Listed} */ { item }) => countMatches(`${item.label}\n${readable(item)}`, pattern);
    listed = all.filter(matchesIn);
    const matches = sum(listed.map(matchesIn));
    const found = matches === 1 ? "1 match" : `${whole(matches)} matches`;
    byId("matches").textContent = `${found} in ${whole(listed.length)} of ${counted(all.length, "item")}`;
  }
  if (orderPicker.value === "newest") listed.reverse();
  if (orderPicker.value === "largest") listed.sort((a, b) => b.item.tokens - a.item.tokens);

  const list = byId("items");
  list.replaceChildren();
  list.scrollTop = 0;
  const position = listed.findIndex(({ item }) => item === wanted);
  const rows = appendRows(listed, Math.max(ITEMS_AT_ONCE, position + 1));
  if (position >= 0) {
    rows[position].classList.add("wanted");
    list.scrollTop = rows[position].offsetTop;
  }
}

/**
 * @param {Thread} thread
 * @param {number} index
 * @returns {Listed[]}
 */
function sentItems(thread, index) {
  const call = thread.calls[index];
  const next = thread.calls.findIndex(({ aside }, n) => n > index && !aside);
  const leaving = new Set(removedAt(thread, next));
  return [...unlogged(call), ...windowAt(thread, index)].map((item) => ({
    item,
    temperature: item.temperature === "warm" && item.entry > call.hotAfter ? "hot" : item.temperature,
    mark: leaving.has(item) ? "leaving" : undefined,
  }));
}

/**
 * @param {Thread} thread
 * @param {number} index
 * @returns {Listed[]}
 */
function removedItems(thread, index) {
  return removedAt(thread, index).map((item) => ({ item, temperature: "cold", mark: "removed" }));
}

/**
 * @param {Call} call
 * @returns {Item[]}
 */
function unlogged({ bySource: [size] }) {
  const source = report.sources[0];
  const types = { origin: "system", temperature: "hot", shape: "unseen", entry: 0 };
  return size ? [{ source, label: labelOf(source), text: meaningOf(source), tokens: size, ...types }] : [];
}

/**
 * @param {Listed[]} listed
 * @param {number} count
 */
function appendRows(listed, count) {
  const rows = listed.slice(0, count).map(itemRow);
  const rest = listed.slice(count);
  const more = button("more", `Show more (${whole(rest.length)} left)`, () => {
    more.remove();
    appendRows(rest, ITEMS_AT_ONCE)[0].querySelector("button")?.focus();
  });
  byId("items").append(...rows, ...(rest.length ? [more] : []));
  return rows;
}

/** @param {Listed} listed */
function typesOf({ item, temperature }) {
  return [`origin_${item.origin}`, `temperature_${temperature}`, `shape_${item.shape}`];
}

/** @param {Listed} listed */
function itemRow(listed) {
  const { item, mark } = listed;
  const pattern = searchPattern();
  const tags = html("span", "tags");
  for (const key of [...typesOf(listed), ...(mark ? [mark] : [])]) {
    const tag = term(key);
    tag.classList.add(key);
    // Tab goes from item to item. The opened item spells these out.
    tag.tabIndex = -1;
    tags.append(tags.childNodes.length ? " · " : "", tag);
  }
  const name = button("name", marked(item.label, pattern), () => openItem(listed));
  const row = html("div", "item", swatch(item.source), name, html("span", "number", tokens(item.tokens)));
  if (mark) row.classList.add(mark);
  if (pattern) {
    row.append(html("span", "snippet", marked(snippet(readable(item), pattern), pattern)));
  } else if (["user", "replies", "results"].includes(item.source)) {
    row.append(html("span", "preview", item.text.slice(0, PREVIEW_LENGTH)));
  }
  row.append(tags);
  row.addEventListener("click", ({ target }) => {
    if (target instanceof Element && !target.closest("button")) openItem(listed);
  });
  return row;
}

/** @param {Listed} listed */
function openItem(listed) {
  const { item } = listed;
  byId("item-heading").textContent = `${item.label} · ${tokens(item.tokens)} tokens`;
  byId("item-types").replaceChildren(...typesOf(listed).map((key) => fact(labelOf(key), meaningOf(key))));
  const text = byId("item-text");
  text.replaceChildren(marked(readable(item) || "(no text)", searchPattern()));
  /** @type {HTMLDialogElement} */ (byId("item")).showModal();
  const firstMatch = text.querySelector("mark");
  text.scrollTop = firstMatch ? firstMatch.offsetTop - text.clientHeight / 2 : 0;
}

/**
 * A call's input is JSON, in which a file's lines would run together.
 * @param {Item} item
 */
function readable({ source, text }) {
  if (source !== "calls") return text;
  try {
    const fields = Object.entries(JSON.parse(text));
    const lines = fields.map(([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
    return text.startsWith("{") ? lines.join("\n") : text;
  } catch {
    // It was cut short to keep the page small.
    return text;
  }
}
