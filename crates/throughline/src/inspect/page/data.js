// What is embedded in the page. Items are stored once, and each call says how its window differs
// from the one before.

/**
 * @typedef {[source: number, label: number, text: number, tokens: number, origin: string, temperature: string,
 *   shape: string, entry: number]} StoredItem
 * @typedef {[at: number, model: number, usage: [number, number, number, number], cost: number | null,
 *   bySource: number[], kept: number, added: number[], hotAfter: number, cuts: string[],
 *   aside: string | null]} StoredCall
 * @typedef {{thread: number, call: number, tokens: number, cost_usd: number | null, detail: string}} Miss
 * @typedef {{calls: number, cost_usd: number | null}} Bill
 * @typedef {Bill & {policy: string, cuts: number, rereads: number, overflows: number, peak_prompt_tokens: number}} Run
 */

/**
 * The output of `--json`.
 * @typedef {object} Figures
 * @property {string} title
 * @property {number} cache_read_tokens
 * @property {number} output_tokens
 * @property {number | null} hit_rate
 * @property {number} peak_prompt_tokens
 * @property {number} cuts
 * @property {Record<string, Bill>} models
 * @property {(Bill & {title: string})[]} threads
 * @property {{source: string, tokens: number, cost_usd: number | null}[]} sources
 * @property {{label: string, source: string, tokens: number, cost_usd: number}[]} costliest_items
 * @property {Miss[]} misses
 * @property {{calls: number, calls_right: number, predicted_read_tokens: number, recorded_read_tokens: number,
 *   error: number} | null} prediction
 * @property {{recorded_usd: number | null, predicted_cache_usd: number | null, policies: Run[]}} [replay]
 */

/**
 * @type {{agent: string, summary: Bill & Figures, caveats: string[], sources: {key: string, label: string}[],
 *   shareLabels: string[], texts: string[], threads: {items: StoredItem[], calls: StoredCall[]}[]}}
 */
export const report = JSON.parse(document.getElementById("data")?.textContent ?? "");

/**
 * @typedef {ReturnType<typeof loadThread>} Thread
 * @typedef {Thread["calls"][number]} Call
 * @typedef {Thread["items"][number]} Item
 */

/** @param {number} index */
export function loadThread(index) {
  const { items, calls } = report.threads[index];
  const misses = new Map(report.summary.misses.filter((miss) => miss.thread === index).map((m) => [m.call - 1, m]));
  let spent = 0;
  return {
    items: items.map(([source, label, text, tokens, origin, temperature, shape, entry]) => ({
      source: report.sources[source].key,
      label: report.texts[label],
      text: report.texts[text],
      tokens,
      origin,
      temperature,
      shape,
      entry,
    })),
    calls: calls.map(([at, model, usage, cost, bySource, kept, added, hotAfter, cuts, aside], number) => ({
      model: report.texts[model],
      cached: usage[0],
      written: usage[1],
      fresh: usage[2],
      output: usage[3],
      size: sum(bySource),
      spent: (spent += cost ?? 0),
      miss: misses.get(number),
      at,
      cost,
      bySource,
      kept,
      added,
      hotAfter,
      cuts,
      aside,
    })),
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

export const hasCut = (/** @type {Call} */ call) => call.cuts.length > 0;
export const hasMiss = (/** @type {Call} */ call) => call.miss !== undefined;

/** @param {number[]} numbers */
export function sum(numbers) {
  return numbers.reduce((a, b) => a + b, 0);
}
