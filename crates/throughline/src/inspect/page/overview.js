// What only the page for many logs has: the cost by day, and the totals by conversation, project, model and agent.

import { byId, dollars, html, percent } from "./dom.js";
import { tableCard, textColumn } from "./table.js";
import { billColumns } from "./tables.js";
import { labelOf } from "./terms.js";

/**
 * @typedef {import("./data.js").Bill} Bill
 * @typedef {import("./data.js").Conversation} Conversation
 */

const DAY_MS = 24 * 60 * 60 * 1000;
/** More bars than this would each be thinner than a pixel on a phone. */
const MOST_DAYS_CHARTED = 180;

/**
 * @param {import("./data.js").Figures} figures
 * @param {NonNullable<import("./data.js").Report["overview"]>} overview
 */
export function showOverview(figures, { conversations, projects, agents }) {
  const agentsByName = Object.entries(agents).map(([agent, bill]) => [labelOf(`agent_${agent}`), bill]);
  const totals = [
    totalsTable("Project", projects, "The directory that each conversation was started in."),
    totalsTable("Model", figures.models, "Subagents and side calls count towards the model that they used."),
    totalsTable("Agent", Object.fromEntries(agentsByName), "The program that wrote the log."),
    totalsTable("Day", figures.days, "Each call counts on the day that it was made, in local time."),
  ];
  byId("overview").hidden = false;
  byId("overview").append(
    ...daysChart(figures.days),
    ...conversationsTable(conversations),
    html("div", "tables", ...totals.flat()),
  );
}

/** @param {Record<string, Bill>} days */
function daysChart(days) {
  const starts = Object.keys(days).map(Date.parse).filter(Number.isFinite);
  if (starts.length < 2) return [];
  const last = Math.max(...starts);
  const first = Math.max(Math.min(...starts), last - (MOST_DAYS_CHARTED - 1) * DAY_MS);
  const charted = [];
  for (let start = first; start <= last; start += DAY_MS) {
    const day = new Date(start).toISOString().slice(0, 10);
    charted.push({ day, cost: days[day]?.cost_usd ?? 0 });
  }
  const most = Math.max(...charted.map(({ cost }) => cost));
  if (!most) return [];
  const bars = charted.map(({ day, cost }) => {
    const bar = html("i", "");
    bar.style.height = percent(cost / most);
    bar.title = `${day}: ${dollars(cost)}`;
    return bar;
  });
  const ends = [charted[0], charted[charted.length - 1]].map(({ day }) => html("span", "", day));
  return [
    html(
      "section",
      "card",
      html("h2", "", "Cost by day"),
      html("p", "note", `The tallest bar is ${dollars(most)}.`),
      html("div", "days", ...bars),
      html("p", "note ends", ...ends),
    ),
  ];
}

/** @param {Conversation[]} conversations */
function conversationsTable(conversations) {
  const describe = (/** @type {Conversation} */ row) =>
    html(
      "span",
      "",
      row.title,
      html("small", "", `${labelOf(`agent_${row.agent}`)} in ${row.project}`),
      html("small", "path", row.path),
    );
  return tableCard({
    title: "Conversations",
    note: "To explore one call by call, run throughline inspect with its path and --html report.html.",
    rows: conversations,
    columns: [
      textColumn("Conversation", (row) => row.title, describe),
      { heading: "Date", isNumber: true, value: (row) => row.date ?? "", show: (row) => row.date ?? "unknown" },
      ...billColumns(),
    ],
  });
}

/**
 * @param {string} heading
 * @param {Record<string, Bill>} bills
 * @param {string} note
 */
function totalsTable(heading, bills, note) {
  return tableCard({
    title: `By ${heading.toLowerCase()}`,
    note,
    rows: Object.entries(bills).map(([name, bill]) => ({ ...bill, name })),
    columns: [textColumn(heading, (row) => row.name), ...billColumns()],
  });
}
