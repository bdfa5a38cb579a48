// The panel for one call: its bill, and what happened to its window and its cache.

import { hasCut, removedAt, report, sum } from "./data.js";
import { button, byId, counted, date, dollars, fact, html, tokens, whole } from "./dom.js";
import { listPicker, showItems } from "./items.js";
import { labelOf, term } from "./terms.js";

/** @typedef {import("./data.js").Thread} Thread */

/**
 * @param {Thread} thread
 * @param {number} index
 * @param {import("./data.js").Item} [wanted] An item to point out.
 */
export function showCall(thread, index, wanted) {
  const call = thread.calls[index];
  const parts = report.sources.flatMap((key, n) => {
    const part = html("i", key);
    part.style.flexGrow = String(call.bySource[n]);
    part.title = `${labelOf(key)}: ${tokens(call.bySource[n])}`;
    return call.bySource[n] ? [part] : [];
  });
  const counts = { cached: call.cached, written: call.written, fresh: call.fresh, output: call.output };
  byId("call-heading").textContent = `Call ${whole(index + 1)} of ${whole(thread.calls.length)}`;
  byId("call").replaceChildren(
    html("p", "note", [`${tokens(call.size)} tokens`, call.model, date(call.at)].filter(Boolean).join(" · ")),
    html("div", "split", ...parts),
    html(
      "dl",
      "facts",
      ...Object.entries(counts).map(([key, count]) => fact(term(key), tokens(count))),
      fact(term("cost"), dollars(call.cost)),
    ),
    ...events(thread, index),
  );
  listPicker.value = "sent";
  listPicker.hidden = !hasCut(call);
  showItems(thread, index, wanted);
}

/**
 * @param {Thread} thread
 * @param {number} index
 */
function events(thread, index) {
  const call = thread.calls[index];
  const { miss } = call;
  const found = [];
  if (hasCut(call)) found.push(cutEvent(thread, index));
  if (miss) {
    const cost = `${tokens(miss.tokens)} tokens, ${dollars(miss.cost_usd)}: ${miss.detail}`;
    found.push(html("p", "event miss", term("misses", "Miss"), ` ${cost}`));
  }
  if (call.aside) {
    const text = ` ${call.aside}. Below is the conversation's last window before it.`;
    found.push(html("p", "event aside", term("side_calls", "Side call"), text));
  }
  if (!call.isCounted) found.push(html("p", "event aside", term("uncounted")));
  return found;
}

/**
 * @param {Thread} thread
 * @param {number} index
 */
function cutEvent(thread, index) {
  const call = thread.calls[index];
  const before = thread.calls[index - 1];
  const event = html("p", "event cut", term("cuts", "Cut"), " ");
  if (before) {
    const sizes = `From ${tokens(before.size)} tokens in the call before to ${tokens(call.size)} in this one. `;
    const removed = removedAt(thread, index);
    const size = tokens(sum(removed.map((item) => item.tokens)));
    const show = button("link", `${counted(removed.length, "item")} went (${size} tokens)`, () => {
      listPicker.value = "removed";
      showItems(thread, index);
    });
    event.append(sizes, show);
  }
  event.append(...call.cuts.map((cut) => html("small", "", cut)));
  return event;
}
