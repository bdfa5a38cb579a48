// A table under a heading, which sorts by any column.

import { button, dollars, html, percent, tokens, whole } from "./dom.js";
import { labelOf, term } from "./terms.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {(row: Row) => string | number | null} value What it sorts by.
 * @property {(row: Row) => Node | string} show
 * @property {boolean} isNumber
 * @property {string} [term] The term that explains the heading.
 */

const ROWS_AT_ONCE = 12;
const MORE_ROWS = 200;
const FORMATS = { dollars, percent, tokens, whole };

/**
 * @template Row
 * @param {string} heading
 * @param {(row: Row) => string} value
 * @param {(row: Row) => Node | string} [show]
 * @returns {Column<Row>}
 */
export function textColumn(heading, value, show = value) {
  return { heading, value, show, isNumber: false };
}

/**
 * @template Row
 * @param {string} heading
 * @param {keyof typeof FORMATS} format
 * @param {(row: Row) => number | null} value
 * @returns {Column<Row>}
 */
export function numberColumn(heading, format, value) {
  const show = (/** @type {Row} */ row) => {
    const number = value(row);
    if (number === null) return format === "dollars" ? "unknown" : "";
    return FORMATS[format](number);
  };
  return { heading, value, show, isNumber: true };
}

/**
 * A column of numbers whose heading is a term of the glossary.
 * @template Row
 * @param {string} key
 * @param {keyof typeof FORMATS} format
 * @param {(row: Row) => number | null} value
 * @returns {Column<Row>}
 */
export function termColumn(key, format, value) {
  return { ...numberColumn(labelOf(key), format, value), term: key };
}

/**
 * Nothing if there are no rows. It starts with the costliest first, unless `keepsOrder`.
 * @template Row
 * @param {{title: string, note: string, rows: Row[], columns: Column<Row>[], keepsOrder?: boolean}} table
 */
export function tableCard({ title, note, rows, columns, keepsOrder = false }) {
  if (!rows.length) return [];
  const body = html("tbody", "");
  let sortedBy = keepsOrder ? undefined : columns.find(({ heading }) => heading === "Cost");
  let isDescending = true;
  let shown = ROWS_AT_ONCE;

  const more = button("more", "", () => {
    shown += MORE_ROWS;
    fill();
  });
  const headings = columns.map((column) => {
    const sort = button("sort", column.heading, () => {
      isDescending = column === sortedBy ? !isDescending : column.isNumber;
      sortedBy = column;
      fill();
    });
    const cell = html("th", classOf(column), sort);
    if (column.term) cell.append(helpFor(column.term));
    return cell;
  });

  function fill() {
    const ordered = sortedBy ? sorted(rows, sortedBy, isDescending) : rows;
    const line = (/** @type {Row} */ row) =>
      html("tr", "", ...columns.map((column) => html("td", classOf(column), column.show(row))));
    body.replaceChildren(...ordered.slice(0, shown).map(line));
    for (const [n, cell] of headings.entries()) {
      const direction = isDescending ? "descending" : "ascending";
      cell.setAttribute("aria-sort", columns[n] === sortedBy ? direction : "none");
    }
    more.textContent = `Show more (${whole(Math.max(0, rows.length - shown))} left)`;
    more.hidden = rows.length <= shown;
  }

  fill();
  const table = html("table", "", html("thead", "", html("tr", "", ...headings)), body);
  table.ariaLabel = title;
  return [html("section", "card", html("h2", "", title), html("p", "note", note), table, more)];
}

/** @param {{isNumber: boolean}} column */
const classOf = (column) => (column.isNumber ? "number" : "words");

/** @param {string} key */
function helpFor(key) {
  const help = term(key, "?");
  help.classList.add("help");
  help.ariaLabel = `Explain: ${labelOf(key)}`;
  return help;
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>} column
 * @param {boolean} isDescending
 */
function sorted(rows, column, isDescending) {
  const direction = isDescending ? -1 : 1;
  return rows.toSorted((a, b) => {
    const first = column.value(a) ?? -1;
    const second = column.value(b) ?? -1;
    if (typeof first === "number" && typeof second === "number") return direction * (first - second);
    return direction * String(first).localeCompare(String(second), "en", { numeric: true });
  });
}
