// The figures for the whole log.

import { report, sum } from "./data.js";
import { button, byId, date, dollars, fact, html, percent, swatch, tokens, whole } from "./dom.js";

const { summary } = report;

export function showFigures() {
  const started = date(report.threads[0]?.calls[0][0] ?? 0);
  const delegated = sum(summary.threads.slice(1).map((thread) => thread.calls));
  const missCost = summary.cost_usd === null ? null : sum(summary.misses.map((miss) => miss.cost_usd ?? 0));
  const perCall = summary.cost_usd === null ? null : summary.cost_usd / summary.calls;
  const figures = [
    ["Cost", dollars(summary.cost_usd), perCall === null ? "no prices" : `${dollars(perCall)} a call`],
    [
      "Calls",
      whole(summary.calls),
      delegated ? `${whole(delegated)} by subagents` : `${tokens(summary.output_tokens)} tokens out`,
    ],
    ["Cache hit rate", percent(summary.hit_rate), `${tokens(summary.cache_read_tokens)} tokens read`],
    ["Fullest window", tokens(summary.peak_prompt_tokens), "tokens"],
    ["Cuts", whole(summary.cuts), "rewrites of the history"],
    ["Cache misses", whole(summary.misses.length), missCost ? `${dollars(missCost)} more than hits` : ""],
  ];
  document.title = `${summary.title} · Throughline`;
  byId("title").textContent = summary.title;
  byId("byline").textContent = [
    summary.calls ? "" : "No model calls",
    `Recorded by ${report.agent}`,
    ...Object.keys(summary.models),
    started,
  ]
    .filter(Boolean)
    .join(" · ");
  byId("figures").append(...figures.map(([term, value, note]) => fact(term, value, html("small", "", note))));
  byId("caveats").textContent = report.caveats.join(" ");
}

/** @param {(thread: number, call: number) => void} goTo */
export function showTables(goTo) {
  byId("tables").append(
    ...[sourcesTable(), costliestTable(), missesTable(goTo), replayTable(), predictionTable()].flat(),
  );
}

function sourcesTable() {
  const amounts = summary.sources.map((share) => (summary.cost_usd ? (share.cost_usd ?? 0) : share.tokens));
  const rows = summary.sources.map(({ source, tokens: count, cost_usd }, n) => {
    const meter = html("i", source);
    meter.style.width = percent(amounts[n] / Math.max(...amounts));
    const name = html("span", "", swatch(source), report.shareLabels[n]);
    return [name, html("span", "meter", meter), tokens(count), dollars(cost_usd), percent(amounts[n] / sum(amounts))];
  });
  return card(
    "Where it went",
    "Summed over every call that carried it.",
    ["Source", ""],
    ["Tokens", "Cost", "Share"],
    rows,
  );
}

/** @param {(thread: number, call: number) => void} goTo */
function missesTable(goTo) {
  const rows = summary.misses.map(({ thread, call, detail, tokens: count, cost_usd }) => [
    button(thread ? `${call} of subagent ${thread}` : whole(call), () => goTo(thread, call - 1)),
    detail,
    tokens(count),
    dollars(cost_usd),
  ]);
  const note = "Calls that read less than the one before had left in the cache, and what that cost beyond a hit.";
  return card("Cache misses", note, ["Call", "Likely cause"], ["Tokens", "Cost"], rows);
}

function costliestTable() {
  const rows = summary.costliest_items.map((item) => [
    html("span", "words", swatch(item.source), item.label),
    tokens(item.tokens),
    dollars(item.cost_usd),
  ]);
  return card(
    "Costliest items",
    "An item is paid for again on every call until it is cut.",
    ["Item"],
    ["Tokens", "Cost"],
    rows,
  );
}

function replayTable() {
  if (!summary.replay) return [];
  const { recorded_usd: recorded, predicted_cache_usd: predicted, policies } = summary.replay;
  const change = (/** @type {number | null} */ cost) => {
    if (!recorded || cost === null) return "";
    if (percent(Math.abs(cost / recorded - 1)) === percent(0)) return "the same";
    const [tone, word] = cost > recorded ? ["loss", "more"] : ["saving", "less"];
    return html("span", tone, `${percent(Math.abs(cost / recorded - 1))} ${word}`);
  };
  const rows = [
    ["Recorded", whole(summary.cuts), "", tokens(summary.peak_prompt_tokens), dollars(recorded), ""],
    ["Recorded, with the predicted cache", "", "", "", dollars(predicted), change(predicted)],
    ...policies.map((run) => [
      `Throughline, ${run.policy}${run.overflows ? ` (${whole(run.overflows)} calls did not fit)` : ""}`,
      ...[
        whole(run.cuts),
        whole(run.rereads),
        tokens(run.peak_prompt_tokens),
        dollars(run.cost_usd),
        change(run.cost_usd),
      ],
    ]),
  ];
  const note = "It assumes that the model takes the same steps, and that the cache keeps what it should.";
  return card("Replay: an estimate", note, ["Run"], ["Cuts", "Re-reads", "Peak", "Cost", "Change"], rows);
}

function predictionTable() {
  const { prediction } = summary;
  if (!prediction) return [];
  return card(
    "Predicted cache reads",
    "From times and sizes alone, against what the provider reported.",
    ["Measure"],
    ["Value"],
    [
      ["Tokens predicted", tokens(prediction.predicted_read_tokens)],
      ["Tokens recorded", tokens(prediction.recorded_read_tokens)],
      ["Calls predicted right", `${whole(prediction.calls_right)} of ${whole(prediction.calls)}`],
      ["Errors, as a share of the prompt tokens", percent(prediction.error)],
    ],
  );
}

/**
 * A table under a heading, or nothing if it has no rows.
 * @param {string} title
 * @param {string} note
 * @param {string[]} words The columns of text.
 * @param {string[]} numbers The columns of numbers, which follow them.
 * @param {(Node | string)[][]} rows
 */
function card(title, note, words, numbers, rows) {
  const line = (/** @type {"th" | "td"} */ tag, /** @type {(Node | string)[]} */ cells) =>
    html("tr", "", ...cells.map((cell, n) => html(tag, n < words.length ? "" : "number", cell)));
  const head = html("thead", "", line("th", [...words, ...numbers]));
  const table = html("table", "", head, html("tbody", "", ...rows.map((cells) => line("td", cells))));
  const section = html("section", "card", html("h2", "", title), html("p", "note", note), html("div", "scroll", table));
  return rows.length ? [section] : [];
}
