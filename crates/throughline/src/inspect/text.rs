//! The summary for a terminal.

use throughline_context::{Dollars, Tokens};

use super::log::LogWriter;
use super::replay::Estimate;
use super::summary::{Prediction, Summary};
use crate::base::text::counted;

/// In characters, for a share of 100%.
const BAR_WIDTH: f64 = 20.0;
/// A smaller change would be shown as 0.0%.
const SAME: f64 = 0.0005;

pub fn render(summary: &Summary) -> String {
    let sections = [
        overview(summary),
        sources(summary),
        costliest(summary),
        misses(summary),
        summary.prediction.as_ref().map_or(Vec::new(), prediction),
        summary.replay.as_ref().map_or(Vec::new(), replay),
        caveats(summary),
    ];
    sections
        .iter()
        .filter(|lines| !lines.is_empty())
        .map(|lines| lines.join("\n"))
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn overview(summary: &Summary) -> Vec<String> {
    let total = &summary.total;
    if total.calls == 0 {
        return vec![format!(
            "{}: this log holds no model calls",
            summary.agent.name()
        )];
    }
    let mut models: Vec<_> = summary.models.keys().map(String::as_str).collect();
    if models.is_empty() {
        models.push("an unknown model");
    }
    let delegated: usize = summary
        .threads
        .iter()
        .skip(1)
        .map(|thread| thread.bill.calls)
        .sum();
    let mut calls = total.calls.to_string();
    if delegated > 0 {
        let subagents = counted(summary.threads.len() - 1, "subagent");
        calls += &format!(", {delegated} of them by {subagents}");
    }
    vec![
        format!("{}: {}", summary.agent.name(), summary.title),
        String::new(),
        format!(
            "Cost      {} on {}",
            money(total.cost_usd),
            models.join(", ")
        ),
        format!("Calls     {calls}"),
        format!(
            "Tokens    {} read from the cache, {} written to it, {} fresh, {} out",
            total.cache_read_tokens,
            total.cache_write_tokens,
            total.fresh_tokens,
            total.output_tokens
        ),
        format!(
            "Hit rate  {}",
            summary.hit_rate.map_or("unknown".to_owned(), percent)
        ),
        format!(
            "Window    {} at its fullest, {}",
            summary.peak_prompt_tokens,
            counted(summary.cuts, "cut")
        ),
    ]
}

fn sources(summary: &Summary) -> Vec<String> {
    let tokens: Tokens = summary.sources.iter().map(|share| share.tokens).sum();
    let rows = summary.sources.iter().map(|share| {
        // Shares are of the cost, or of the tokens where there are no prices.
        let part = match (share.cost_usd, summary.total.cost_usd) {
            (Some(cost), Some(whole)) if whole.0 > 0.0 => cost.0 / whole.0,
            _ => share.tokens.share_of(tokens),
        };
        let bar = "█".repeat((part.clamp(0.0, 1.0) * BAR_WIDTH).round() as usize);
        format!(
            "  {:<22}{:>8}{:>10}{:>8}  {bar}",
            share.label,
            share.tokens,
            money(share.cost_usd),
            percent(part)
        )
    });
    section(
        format!(
            "{:<24}{:>8}{:>10}{:>8}",
            "Where it went", "tokens", "cost", "share"
        ),
        rows,
    )
}

fn costliest(summary: &Summary) -> Vec<String> {
    let rows = summary.costliest_items.iter().map(|item| {
        format!(
            "  {:>8}{:>8} tokens  {}",
            item.cost_usd, item.tokens, item.label
        )
    });
    section(
        "Costliest items, over all the calls that carried them".to_owned(),
        rows,
    )
}

fn misses(summary: &Summary) -> Vec<String> {
    // Where no reads were reported, an absence of misses would say nothing.
    if summary.misses.is_empty() && summary.hit_rate.is_some() {
        return vec!["No cache misses.".to_owned()];
    }
    let cost = summary
        .misses
        .iter()
        .filter_map(|placed| placed.miss.cost_usd)
        .reduce(|a, b| a + b);
    let rows = summary.misses.iter().map(|placed| {
        let miss = &placed.miss;
        let place = match placed.thread {
            0 => String::new(),
            subagent => format!(" (subagent {subagent})"),
        };
        format!(
            "  call {:<5}{:>8} tokens{:>9}  {}{place}",
            placed.call,
            miss.tokens,
            money(miss.cost_usd),
            miss.detail
        )
    });
    section(
        format!(
            "Cache misses: {}, costing {} more than hits",
            summary.misses.len(),
            money(cost)
        ),
        rows,
    )
}

fn prediction(prediction: &Prediction) -> Vec<String> {
    let Prediction {
        calls,
        calls_right,
        predicted_read_tokens,
        recorded_read_tokens,
        error,
    } = prediction;
    vec![
        "Cache reads predicted from times and sizes alone".to_owned(),
        format!(
            "  {predicted_read_tokens} predicted, {recorded_read_tokens} recorded; right on {calls_right} of {calls} calls"
        ),
        format!(
            "  the errors add up to {} of the prompt tokens",
            percent(*error)
        ),
    ]
}

fn replay(estimate: &Estimate) -> Vec<String> {
    let row = |name: &str, cost: Option<Dollars>, rest: String| {
        let change = compare(cost, estimate.recorded_usd);
        format!("  {name:<26}{:>9}{change:>12}{rest}", money(cost))
    };
    let mut lines = vec![
        format!(
            "{:<28}{:>9}{:>12}{:>6}{:>10}{:>8}",
            "Replay: an estimate", "cost", "", "cuts", "re-reads", "peak"
        ),
        format!("  {:<26}{:>9}", "recorded", money(estimate.recorded_usd)),
        row(
            "recorded, predicted cache",
            estimate.predicted_cache_usd,
            String::new(),
        ),
    ];
    for run in &estimate.policies {
        let mut rest = format!(
            "{:>6}{:>10}{:>8}",
            run.cuts, run.rereads, run.peak_prompt_tokens
        );
        if run.overflows > 0 {
            rest += &format!(
                "  {} did not fit the window",
                counted(run.overflows, "call")
            );
        }
        lines.push(row(
            &format!("Throughline, {}", run.policy),
            run.cost_usd,
            rest,
        ));
    }
    let assumptions = "  It assumes that the model takes the same steps, and that the cache keeps \
        what it should.";
    lines.push(assumptions.to_owned());
    lines
}

/// Such as "12.5% less". Empty if either cost is unknown.
fn compare(cost: Option<Dollars>, recorded: Option<Dollars>) -> String {
    let change = match (cost, recorded) {
        (Some(cost), Some(recorded)) if recorded.0 > 0.0 => cost.0 / recorded.0 - 1.0,
        _ => return String::new(),
    };
    if change <= -SAME {
        format!("{} less", percent(-change))
    } else if change >= SAME {
        format!("{} more", percent(change))
    } else {
        "the same".to_owned()
    }
}

/// What the figures leave out.
pub fn caveats(summary: &Summary) -> Vec<String> {
    let mut notes = Vec::new();
    if summary.skipped_lines > 0 {
        let lines = counted(summary.skipped_lines, "line");
        notes.push(format!("{lines} skipped as unreadable."));
    }
    if summary.calls_without_usage > 0 {
        let calls = counted(summary.calls_without_usage, "call");
        notes.push(format!("{calls} without usage, counted as free."));
    }
    if summary.agent == LogWriter::ClaudeCode && summary.cuts > 0 {
        let compactions = counted(summary.cuts, "compaction");
        notes.push(format!(
            "{compactions} left out of the cost: Claude Code does not log their usage."
        ));
    }
    if summary.unpriced_calls > 0 {
        let calls = counted(summary.unpriced_calls, "call");
        let unpriced = summary
            .models
            .iter()
            .filter(|(_, bill)| bill.cost_usd.is_none());
        let ids: Vec<_> = unpriced.map(|(id, _)| id.as_str()).collect();
        let ids = ids.join(", ");
        notes.push(format!(
            "{calls} left out of the cost: add {ids} to the `models` setting."
        ));
    }
    notes
}

/// A heading and its rows, or nothing if there are no rows.
fn section(heading: String, rows: impl Iterator<Item = String>) -> Vec<String> {
    let lines: Vec<_> = [heading]
        .into_iter()
        .chain(rows.map(|row| row.trim_end().to_owned()))
        .collect();
    if lines.len() > 1 { lines } else { Vec::new() }
}

fn money(amount: Option<Dollars>) -> String {
    amount.map_or("unknown".to_owned(), |amount| amount.to_string())
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}
