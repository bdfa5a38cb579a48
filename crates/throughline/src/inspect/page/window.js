// The panel for one call: its bill, and what the model saw.

import { report, windowAt } from "./data.js";
import { button, byId, date, dollars, fact, html, swatch, tokens, whole } from "./dom.js";

/**
 * @typedef {import("./data.js").Thread} Thread
 * @typedef {import("./data.js").Call} Call
 * @typedef {import("./data.js").Item} Item
 */

const ITEMS_AT_ONCE = 80;
const PREVIEW_LENGTH = 100;
const UNLOGGED =
  "The provider counted these tokens, but the log does not hold them. " +
  "Usually they are the system prompt, the tools and what the agent added without logging it.";

/**
 * @param {Thread} thread
 * @param {number} index
 */
export function showCall(thread, index) {
  const call = thread.calls[index];
  const { miss, aside } = call;
  const parts = report.sources.flatMap(({ key, label }, n) => {
    const part = html("i", key);
    part.style.flexGrow = String(call.bySource[n]);
    part.title = `${label}: ${tokens(call.bySource[n])}`;
    return call.bySource[n] ? [part] : [];
  });
  const counts = { Cached: call.cached, Written: call.written, Fresh: call.fresh, Output: call.output };
  byId("call-heading").textContent = `Call ${whole(index + 1)} of ${whole(thread.calls.length)}`;
  byId("call").replaceChildren(
    html("p", "note", [`${tokens(call.size)} tokens`, call.model, date(call.at)].filter(Boolean).join(" · ")),
    html("div", "split", ...parts),
    html(
      "dl",
      "facts",
      ...Object.entries(counts).map(([term, n]) => fact(term, tokens(n))),
      fact("Cost", dollars(call.cost)),
    ),
    ...call.cuts.map((cut) => event("cut", "Cut", cut)),
    ...(miss
      ? [event("miss", "Miss", `${tokens(miss.tokens)} tokens, ${dollars(miss.cost_usd)}. Cause: ${miss.detail}`)]
      : []),
    ...(aside ? [event("aside", "Side call", `${aside}. Below is the conversation's last window before it.`)] : []),
  );
  showItems(thread, index);
}

/**
 * @param {Thread} thread
 * @param {number} index
 */
export function showItems(thread, index) {
  const call = thread.calls[index];
  const valueOf = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (byId(id)).value;
  const query = valueOf("search").trim().toLowerCase();
  const items = [...unlogged(call), ...windowAt(thread, index)].filter(
    (item) => !query || `${item.label}\n${item.text}`.toLowerCase().includes(query),
  );
  if (valueOf("order") === "newest") items.reverse();
  if (valueOf("order") === "largest") items.sort((a, b) => b.tokens - a.tokens);
  byId("items").replaceChildren(...(items.length ? [] : [html("p", "note", "Nothing in this window matches.")]));
  byId("items").scrollTop = 0;
  appendRows(items, call);
}

/**
 * @param {Call} call
 * @returns {Item[]}
 */
function unlogged({ bySource: [size] }) {
  const { key: source, label } = report.sources[0];
  const types = { origin: "system", temperature: "hot", shape: "unknown", entry: 0 };
  return size ? [{ source, label, text: UNLOGGED, tokens: size, ...types }] : [];
}

/**
 * @param {Item[]} items
 * @param {Call} call
 */
function appendRows(items, call) {
  const rows = items.slice(0, ITEMS_AT_ONCE).map((item) => row(item, call));
  const rest = items.slice(ITEMS_AT_ONCE);
  const more = button(`Show more (${whole(rest.length)} left)`, () => {
    more.remove();
    appendRows(rest, call)[0].querySelector("summary")?.focus();
  });
  byId("items").append(...rows, ...(rest.length ? [more] : []));
  return rows;
}

/**
 * @param {Item} item
 * @param {Call} call
 */
function row(item, call) {
  const temperature = item.temperature === "warm" && item.entry > call.hotAfter ? "hot" : item.temperature;
  const preview = ["user", "replies", "results"].includes(item.source) ? item.text.slice(0, PREVIEW_LENGTH) : "";
  const summary = html(
    "summary",
    "",
    swatch(item.source),
    html("span", "name", item.label, html("span", "", preview)),
    html("span", "number", tokens(item.tokens)),
    html("span", "tags", `${item.origin} · `, html("b", temperature, temperature), ` · ${item.shape}`),
  );
  const details = html("details", "", summary);
  details.addEventListener("toggle", () => details.append(html("pre", "", readable(item) || "(no text)")), {
    once: true,
  });
  return details;
}

/**
 * A call's input is JSON, in which a file's lines would run together.
 * @param {Item} item
 */
function readable({ source, text }) {
  if (source !== "calls" || !text.endsWith("}")) return text;
  const fields = Object.entries(JSON.parse(text));
  return fields
    .map(([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join("\n");
}

/**
 * @param {string} tone
 * @param {string} name
 * @param {string} text
 */
function event(tone, name, text) {
  return html("p", `event ${tone}`, html("strong", "", name), ` ${text}`);
}
