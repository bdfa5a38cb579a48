// Three charts over the same calls. Where calls outnumber pixels, a column shows the most telling
// of its calls.

import { hasCut, hasMiss, report } from "./data.js";
import { byId, dollars, svg, tokens, whole } from "./dom.js";

/**
 * @typedef {import("./data.js").Call} Call
 * @typedef {{from: number, count: number}} View The calls in sight.
 * @typedef {{left: number, right: number, calls: Call[]}} Column
 * @typedef {{element: HTMLElement, top: number, bottom: number, y: (value: number) => number}} Plot
 */

const AXIS_WIDTH = 46;
const MARKER_LANES = 28;
/** More guides than this would hide the chart. */
const MOST_CUT_GUIDES = 30;
const CHARTS = ["window-chart", "cache-chart", "cost-chart"];

const plotWidth = () => Math.max(1, byId("charts").clientWidth - AXIS_WIDTH);

/**
 * @param {View} view
 * @param {number} position In calls; a call's middle is at its index plus a half.
 */
const xOf = (view, position) => AXIS_WIDTH + ((position - view.from) / view.count) * plotWidth();

/**
 * @param {View} view
 * @param {number} clientX
 */
export function callAt(view, clientX) {
  const share = (clientX - byId("charts").getBoundingClientRect().left - AXIS_WIDTH) / plotWidth();
  return view.from + Math.min(view.count - 1, Math.max(0, Math.floor(share * view.count)));
}

/**
 * @param {Call[]} calls
 * @param {View} view
 */
export function drawCharts(calls, view) {
  const count = Math.min(view.count, plotWidth());
  const edges = Array.from({ length: count + 1 }, (_, n) => view.from + Math.round((n * view.count) / count));
  const columns = edges.slice(1).map((end, n) => ({
    left: xOf(view, edges[n]),
    right: xOf(view, end),
    calls: calls.slice(edges[n], end),
  }));
  const ticks = multiples(view.from + 1, view.from + view.count, plotWidth() / 90);
  const labels = ticks.map((number) => ({ number, x: xOf(view, number - 0.5) }));
  drawWindow(columns);
  drawCache(columns);
  drawCost(columns, labels);
}

/**
 * @param {View} view
 * @param {number} index
 */
export function moveCursor(view, index) {
  const transform = `translate(${xOf(view, index + 0.5)})`;
  for (const id of CHARTS) byId(id).querySelector(".cursor")?.setAttribute("transform", transform);
}

/** @param {Column[]} columns */
function drawWindow(columns) {
  const fullest = columns.map((column) => greatest(column.calls, (call) => call.size));
  const plot = startPlot("window-chart", greatest(fullest, (call) => call.size).size, tokens, MARKER_LANES, 4);
  stack(
    plot,
    columns,
    report.sources,
    fullest.map((call) => call.bySource),
  );
  const hasGuides = columns.filter(({ calls }) => calls.some(hasCut)).length <= MOST_CUT_GUIDES;
  for (const { left, right, calls } of columns) {
    const x = (left + right) / 2;
    if (calls.some(hasCut)) {
      if (hasGuides) plot.element.append(svg("line", { class: "cut", x1: x, x2: x, y1: 9, y2: plot.bottom }));
      plot.element.append(svg("path", { class: "cut", d: `M${x - 5} 2h10l-5 8z` }));
    }
    if (calls.some(hasMiss)) plot.element.append(svg("circle", { class: "miss", cx: x, cy: 18, r: 4 }));
  }
  addCursor(plot);
}

/** @param {Column[]} columns */
function drawCache(columns) {
  const dearest = columns.map((column) => greatest(column.calls, (call) => call.written + call.fresh));
  const most = Math.max(...dearest.map((call) => call.cached + call.written + call.fresh));
  const plot = startPlot("cache-chart", most, tokens, 6, 4);
  stack(
    plot,
    columns,
    ["cached", "written", "fresh"],
    dearest.map((call) => [call.cached, call.written, call.fresh]),
  );
  addCursor(plot);
}

/**
 * @param {Column[]} columns
 * @param {{number: number, x: number}[]} labels
 */
function drawCost(columns, labels) {
  const spent = columns.map((column) => greatest(column.calls, (call) => call.spent).spent);
  const plot = startPlot("cost-chart", Math.max(...spent), dollars, 6, 22);
  const first = columns[0].calls[0];
  const before = first.isCounted ? first.spent - (first.cost ?? 0) : first.spent;
  const trace = `M${AXIS_WIDTH} ${plot.y(before)}${columns.map(({ right }, n) => `L${right} ${plot.y(spent[n])}`).join("")}`;
  plot.element.append(
    svg("path", { class: "cost", d: `${trace}V${plot.bottom}H${AXIS_WIDTH}z` }),
    svg("path", { class: "cost trace", d: trace }),
    svg("text", { x: AXIS_WIDTH - 8, y: plot.bottom + 17, "text-anchor": "end" }, "call"),
    ...labels.map(({ number, x }) => svg("text", { x, y: plot.bottom + 17, "text-anchor": "middle" }, whole(number))),
  );
  addCursor(plot);
}

/**
 * Clears a chart and draws its scale.
 * @param {string} id
 * @param {number} most
 * @param {(value: number) => string} format
 * @param {number} top
 * @param {number} margin Below the plot.
 * @returns {Plot}
 */
function startPlot(id, most, format, top, margin) {
  const element = byId(id);
  const [width, bottom] = [AXIS_WIDTH + plotWidth(), element.clientHeight - margin];
  const y = (/** @type {number} */ value) => Math.round((bottom - (value / (most || 1)) * (bottom - top)) * 10) / 10;
  const levels = most ? multiples(0, most, (bottom - top) / 26, 0) : [0];
  element.replaceChildren(
    ...levels.flatMap((level) => [
      svg("line", { class: "grid", x1: AXIS_WIDTH, x2: width, y1: y(level), y2: y(level) }),
      svg("text", { x: AXIS_WIDTH - 8, y: y(level) + 4, "text-anchor": "end" }, format(level).replace(/\.00$/, "")),
    ]),
  );
  return { element, top, bottom, y };
}

/**
 * Paints the topmost layer first and each lower one over it, so that no seam shows between them.
 * @param {Plot} plot
 * @param {Column[]} columns
 * @param {string[]} tones One for each layer, bottom up.
 * @param {number[][]} values For each column, one for each layer.
 */
function stack(plot, columns, tones, values) {
  const heights = columns.map(() => 0);
  const layers = tones.flatMap((tone, layer) => {
    if (!values.some((column) => column[layer])) return [];
    const steps = columns.map(({ right }, n) => `V${plot.y((heights[n] += values[n][layer]))}H${Math.round(right)}`);
    return svg("path", { class: tone, d: `M${AXIS_WIDTH} ${plot.bottom}${steps.join("")}V${plot.bottom}z` });
  });
  plot.element.append(...layers.reverse());
}

/** @param {Plot} plot */
function addCursor(plot) {
  plot.element.append(svg("line", { class: "cursor", y1: plot.top - 4, y2: plot.bottom + 3 }));
}

/**
 * No more than about `room` round numbers from `first` to `last`.
 * @param {number} first
 * @param {number} last
 * @param {number} room
 */
function multiples(first, last, room, leastStep = 1) {
  const rough = Math.max((last - first) / room, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const start = Math.ceil(first / step);
  return Array.from({ length: Math.floor(last / step) - start + 1 }, (_, n) => (start + n) * step);
}

/**
 * @template T
 * @param {T[]} things At least one.
 * @param {(thing: T) => number} measure
 */
export function greatest(things, measure) {
  return things.reduce((best, thing) => (measure(thing) > measure(best) ? thing : best));
}
