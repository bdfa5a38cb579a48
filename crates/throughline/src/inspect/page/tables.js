// The tables for whatever the page is about: many logs, one log or one of its threads.

import { linkTo } from "./address.js";
import { report, sum, threadName } from "./data.js";
import { byId, html, percent, swatch, tokens, whole } from "./dom.js";
import { numberColumn, tableCard, termColumn, textColumn } from "./table.js";
import { labelOf, meaningOf, term } from "./terms.js";

/**
 * @typedef {import("./data.js").Figures} Figures
 * @typedef {import("./data.js").Bill} Bill
 */

/**
 * @param {Figures} figures
 * @param {number | undefined} thread The one that they are of, if they are not of everything.
 */
export function showTables(figures, thread) {
  const tables = [
    subagentsTable(),
    sourcesTable(figures),
    unloggedTable(figures),
    costliestTable(figures, thread),
    causesTable(figures),
    missesTable(thread),
    replayTable(figures),
    predictionTable(figures),
  ];
  byId("tables").replaceChildren(...tables.flat());
}

/**
 * A link keeps the page about the whole log as long as it stays in the main conversation.
 * @param {{thread: number, call: number}} row
 * @param {number | undefined} chosenThread
 */
const placeOf = ({ thread, call }, chosenThread) => ({ thread: thread || chosenThread, call: call - 1 });

function subagentsTable() {
  if (report.threads.length < 2) return [];
  return tableCard({
    title: "Subagents",
    note: "A subagent has a window of its own, for a task that it was handed. Choose one to see only its figures.",
    rows: report.threads.map(({ title, figures }, index) => ({ ...figures, title, index })),
    columns: [
      textColumn(
        "Conversation",
        (row) => threadName(row.index),
        (row) => html("span", "", linkTo({ thread: row.index }, threadName(row.index)), html("small", "", row.title)),
      ),
      termColumn("call_count", "whole", (row) => row.calls),
      termColumn("hit_rate", "percent", (row) => row.hit_rate),
      termColumn("peak", "tokens", (row) => row.peak_prompt_tokens),
      numberColumn("Cost", "dollars", (row) => row.cost_usd),
    ],
  });
}

/** @param {Figures} figures */
function sourcesTable(figures) {
  const amountOf = (/** @type {import("./data.js").Amount} */ row) =>
    figures.cost_usd ? (row.cost_usd ?? 0) : row.tokens;
  const amounts = figures.sources.map(amountOf);
  return tableCard({
    title: "Where it went",
    note: "Each thing in the window is paid for again on every call that carries it. These are the sums.",
    rows: figures.sources,
    columns: [
      textColumn(
        "Source",
        (row) => labelOf(row.source),
        (row) => {
          const meter = html("i", `meter ${row.source}`);
          meter.style.width = percent(amountOf(row) / Math.max(...amounts));
          return html("span", "", term(row.source), meter);
        },
      ),
      termColumn("tokens", "tokens", (row) => row.tokens),
      numberColumn("Cost", "dollars", (row) => row.cost_usd),
      numberColumn("Share", "percent", (row) => amountOf(row) / sum(amounts)),
    ],
  });
}

/** @param {Figures} figures */
function unloggedTable(figures) {
  return tableCard({
    title: labelOf("unlogged"),
    note: meaningOf("unlogged"),
    rows: figures.sources.flatMap((source) => source.parts ?? []),
    columns: [
      textColumn(
        "Part",
        (row) => labelOf(row.part),
        (row) => explained(row.part),
      ),
      termColumn("tokens", "tokens", (row) => row.tokens),
      numberColumn("Cost", "dollars", (row) => row.cost_usd),
    ],
  });
}

/** @param {string} key */
const explained = (key) => html("span", "", labelOf(key), html("small", "", meaningOf(key)));

/**
 * @param {Figures} figures
 * @param {number | undefined} thread
 */
function costliestTable(figures, thread) {
  return tableCard({
    title: "Costliest items",
    note: "An item is one message, file or result. It is paid for again on every call until it is cut.",
    rows: figures.costliest_items,
    columns: [
      textColumn(
        "Item",
        (row) => row.label,
        (row) => {
          const name = report.overview ? row.label : linkTo({ ...placeOf(row, thread), item: row.index }, row.label);
          return html("span", "", swatch(row.source), name);
        },
      ),
      termColumn("tokens", "tokens", (row) => row.tokens),
      termColumn("carried", "whole", (row) => row.calls),
      numberColumn("Cost", "dollars", (row) => row.cost_usd),
    ],
  });
}

/** @param {Figures} figures */
function causesTable(figures) {
  return tableCard({
    title: "Cache misses by cause",
    note: meaningOf("misses"),
    rows: figures.miss_causes,
    columns: [
      textColumn(
        "Cause",
        (row) => labelOf(`cause_${row.cause}`),
        (row) => explained(`cause_${row.cause}`),
      ),
      numberColumn("Misses", "whole", (row) => row.misses),
      termColumn("tokens", "tokens", (row) => row.tokens),
      numberColumn("Cost", "dollars", (row) => row.cost_usd),
    ],
  });
}

/** @param {number | undefined} thread */
function missesTable(thread) {
  const name = (/** @type {import("./data.js").Miss} */ miss) =>
    `Call ${miss.call}${miss.thread ? ` of subagent ${miss.thread}` : ""}`;
  return tableCard({
    title: "Each cache miss",
    note: "The tokens that were not read from the cache, and what they cost beyond a hit.",
    rows: report.misses.filter((miss) => thread === undefined || miss.thread === thread),
    columns: [
      textColumn("Call", name, (miss) =>
        html("span", "", linkTo(placeOf(miss, thread), name(miss)), html("small", "", miss.detail)),
      ),
      termColumn("tokens", "tokens", (miss) => miss.tokens),
      numberColumn("Cost", "dollars", (miss) => miss.cost_usd),
    ],
  });
}

/** @param {Figures} figures */
function replayTable({ replay, cuts, peak_prompt_tokens }) {
  if (!replay) return [];
  const recorded = { cuts, rereads: null, overflows: 0, peak_prompt_tokens, change: null };
  const rows = [
    { ...recorded, key: "run_recorded", cost_usd: replay.recorded_usd },
    { ...recorded, key: "run_predicted", cost_usd: replay.predicted_cache_usd },
    ...replay.policies.map((run) => ({ ...run, key: `run_${run.policy}` })),
  ];
  return tableCard({
    title: "Replay: an estimate",
    note:
      "It assumes that the model takes the same steps, and that the cache keeps what it should. " +
      "So each policy is compared with the row that has the predicted cache, not with the recorded bill.",
    rows,
    keepsOrder: true,
    columns: [
      textColumn(
        "Run",
        (row) => labelOf(row.key),
        (row) => {
          const overflows = row.overflows ? `${whole(row.overflows)} of its calls did not fit the window` : "";
          return html("span", "", term(row.key), html("small", "", overflows));
        },
      ),
      termColumn("cuts", "whole", (row) => row.cuts),
      termColumn("rereads", "whole", (row) => row.rereads),
      termColumn("peak", "tokens", (row) => row.peak_prompt_tokens),
      numberColumn("Cost", "dollars", (row) => row.cost_usd),
      { heading: "Change", isNumber: true, value: (row) => row.change, show: (row) => changeInCost(row.change) },
    ],
  });
}

/** @param {number | null} change */
function changeInCost(change) {
  if (change === null) return "";
  const size = percent(Math.abs(change));
  if (size === percent(0)) return "the same";
  return change > 0 ? html("span", "loss", `${size} more`) : html("span", "saving", `${size} less`);
}

/** @param {Figures} figures */
function predictionTable({ prediction }) {
  if (!prediction) return [];
  const rows = [
    ["Tokens predicted", tokens(prediction.predicted_read_tokens)],
    ["Tokens recorded", tokens(prediction.recorded_read_tokens)],
    ["Calls predicted right", `${whole(prediction.calls_right)} of ${whole(prediction.calls)}`],
    ["Errors, as a share of the prompts", percent(prediction.error)],
  ];
  const facts = rows.map(([name, value]) => html("div", "", html("dt", "", name), html("dd", "", value)));
  const heading = html("h2", "", labelOf("prediction"));
  return [html("section", "card", heading, html("p", "note", meaningOf("prediction")), html("dl", "pairs", ...facts))];
}

/**
 * The columns that every table of bills ends with.
 * @template {Bill} Row
 * @returns {import("./table.js").Column<Row>[]}
 */
export function billColumns() {
  const allTokens = (/** @type {Bill} */ bill) =>
    bill.cache_read_tokens + bill.cache_write_tokens + bill.fresh_tokens + bill.output_tokens;
  return [
    termColumn("call_count", "whole", (bill) => bill.calls),
    termColumn("tokens", "tokens", allTokens),
    numberColumn("Cost", "dollars", (bill) => bill.cost_usd),
  ];
}
