// What is embedded in the page. Items are stored once, and each call says how its window differs
// from the one before.

/**
 * @typedef {[source: number, label: number, text: number, tokens: number, origin: string, temperature: string,
 *   shape: string, entry: number]} StoredItem
 * @typedef {[at: number, model: number, usage: [number, number, number, number], cost: number | null,
 *   bySource: number[], kept: number, added: number[], hotAfter: number, cuts: string[],
 *   aside: string | null, isCounted: boolean]} StoredCall
 * @typedef {{tokens: number, cost_usd: number | null}} Amount
 * @typedef {Amount & {thread: number, call: number, cause: string, detail: string}} Miss
 * @typedef {{calls: number, cost_usd: number | null, cache_read_tokens: number, cache_write_tokens: number,
 *   fresh_tokens: number, output_tokens: number}} Bill
 * @typedef {Bill & {policy: string, cuts: number, rereads: number, overflows: number, peak_prompt_tokens: number,
 *   change: number | null}} Run
 * @typedef {Amount & {label: string, source: string, thread: number, call: number, calls: number, index: number}} Costly
 * @typedef {Bill & {path: string, agent: string, title: string, date: string | null, project: string}} Conversation
 */

/**
 * The part of `--json` that is the same for one thread, one log and many logs.
 * @typedef {object} Details
 * @property {number | null} hit_rate
 * @property {number} peak_prompt_tokens
 * @property {number} cuts
 * @property {number} unpriced_calls
 * @property {{usd: number, summary: string, step: string}[]} findings
 * @property {Record<string, Bill>} models
 * @property {Record<string, Bill>} days
 * @property {(Amount & {source: string, parts?: (Amount & {part: string})[]})[]} sources
 * @property {Costly[]} costliest_items
 * @property {(Amount & {cause: string, misses: number})[]} miss_causes
 * @property {{calls: number, calls_right: number, predicted_read_tokens: number, recorded_read_tokens: number,
 *   error: number} | null} prediction
 * @property {{recorded_usd: number | null, predicted_cache_usd: number | null, policies: Run[]}} [replay]
 * @typedef {Bill & Details} Figures
 */

/**
 * What the page can be about: everything, or one thread.
 * @typedef {{figures: Figures, headline: string, caveats: string[]}} Scope
 */

/**
 * @typedef {object} Report
 * @property {string} title
 * @property {string} byline
 * @property {Record<string, {label: string, meaning: string}>} terms
 * @property {string[]} sources The terms that a window is split into, bottom up.
 * @property {Scope} whole
 * @property {string[]} texts
 * @property {Miss[]} misses
 * @property {(Scope & {title: string, items: StoredItem[], calls: StoredCall[]})[]} threads
 * @property {{conversations: Conversation[], projects: Record<string, Bill>, agents: Record<string, Bill>}} [overview]
 */

/** @type {Report} */
export const report = JSON.parse(document.getElementById("data")?.textContent ?? "");

/**
 * @typedef {ReturnType<typeof loadThread>} Thread
 * @typedef {Thread["calls"][number]} Call
 * @typedef {Thread["items"][number]} Item
 */

/** @param {number} index */
export function loadThread(index) {
  const { items, calls } = report.threads[index];
  const misses = new Map(report.misses.filter((miss) => miss.thread === index).map((m) => [m.call - 1, m]));
  let spent = 0;
  return {
    index,
    items: items.map(([source, label, text, tokens, origin, temperature, shape, entry]) => ({
      source: report.sources[source],
      label: report.texts[label],
      text: report.texts[text],
      tokens,
      origin,
      temperature,
      shape,
      entry,
    })),
    calls: calls.map(([at, model, usage, cost, bySource, kept, added, hotAfter, cuts, aside, isCounted], number) => {
      if (isCounted) spent += cost ?? 0;
      return {
        model: report.texts[model],
        cached: usage[0],
        written: usage[1],
        fresh: usage[2],
        output: usage[3],
        size: sum(bySource),
        miss: misses.get(number),
        spent,
        at,
        cost,
        bySource,
        kept,
        added,
        hotAfter,
        cuts,
        aside,
        isCounted,
      };
    }),
  };
}

/**
 * The items that a call sent, in order.
 * @param {Thread} thread
 * @param {number} index
 */
export function windowAt(thread, index) {
  /** @type {Item[]} */
  const items = [];
  for (const { kept, added } of thread.calls.slice(0, index + 1)) {
    items.length = kept;
    for (const item of added) items.push(thread.items[item]);
  }
  return items;
}

/**
 * The items of the call before that a call's cuts took out of the window.
 * @param {Thread} thread
 * @param {number} index
 */
export function removedAt(thread, index) {
  const call = thread.calls[index];
  if (!call || !hasCut(call)) return [];
  const remaining = new Set(windowAt(thread, index));
  return windowAt(thread, index - 1).filter((item) => !remaining.has(item));
}

export const hasCut = (/** @type {Call} */ call) => call.cuts.length > 0;
export const hasMiss = (/** @type {Call} */ call) => call.miss !== undefined;
export const threadName = (/** @type {number} */ index) => (index ? `Subagent ${index}` : "Main conversation");

/** @param {number[]} numbers */
export function sum(numbers) {
  return numbers.reduce((a, b) => a + b, 0);
}
