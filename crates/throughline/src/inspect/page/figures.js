// The top of the page: the cost, what to do about it, and the main figures.

import { sum } from "./data.js";
import { byId, dollars, fact, html, percent, tokens, whole } from "./dom.js";
import { term } from "./terms.js";

/** @param {import("./data.js").Scope} scope */
export function showFigures({ figures, headline, caveats }) {
  byId("headline").textContent = headline;
  byId("findings").replaceChildren(
    ...figures.findings.map(({ usd, summary, step }) =>
      html(
        "li",
        "",
        html("strong", "", dollars(usd)),
        html("p", "", ...withCode(summary)),
        html("p", "step", ...withCode(step)),
      ),
    ),
  );
  const misses = sum(figures.miss_causes.map((cause) => cause.misses));
  const missCost = sum(figures.miss_causes.map((cause) => cause.cost_usd ?? 0));
  const pricedCalls = figures.calls - figures.unpriced_calls;
  const perCall = figures.cost_usd === null ? "no prices" : `${dollars(figures.cost_usd / pricedCalls)} a call`;
  const facts = [
    ["cost", dollars(figures.cost_usd), perCall],
    ["call_count", whole(figures.calls), `${tokens(figures.output_tokens)} tokens out`],
    ["hit_rate", percent(figures.hit_rate), `${tokens(figures.cache_read_tokens)} tokens read`],
    ["peak", tokens(figures.peak_prompt_tokens), "tokens"],
    ["cuts", whole(figures.cuts), "rewrites of the history"],
    ["misses", whole(misses), missCost ? `${dollars(missCost)} more than hits` : ""],
  ];
  byId("figures").replaceChildren(
    ...facts.map(([key, value, note]) => fact(term(key), value, html("small", "", note))),
  );
  byId("caveats").replaceChildren(...caveats.map((caveat) => html("li", "", ...withCode(caveat))));
}

/**
 * Sets what stands between backticks as code.
 * @param {string} text
 */
function withCode(text) {
  return text.split("`").map((part, n) => (n % 2 ? html("code", "", part) : part));
}
