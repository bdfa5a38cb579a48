//! The summary for a terminal.

use throughline_context::{Dollars, Tokens};

use super::log::Agent;
use super::replay::Estimate;
use super::summary::{Prediction, Summary};
use crate::base::text::counted;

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
    let models: Vec<_> = summary.models.keys().map(String::as_str).collect();
    let delegated: usize = summary
        .threads
        .iter()
        .skip(1)
        .map(|thread| thread.bill.calls)
        .sum();
    let subagents = format!(
        ", {delegated} of them by {}",
        counted(summary.threads.len() - 1, "subagent")
    );
    vec![
        format!("{}: {}", summary.agent.name(), summary.title),
        String::new(),
        format!(
            "Cost      {} on {}",
            money(total.cost_usd),
            if models.is_empty() {
                "an unknown model".into()
            } else {
                models.join(", ")
            }
        ),
        format!(
            "Calls     {}{}",
            total.calls,
            if delegated > 0 { &subagents } else { "" }
        ),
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
        let part = match share
            .cost_usd
            .zip(summary.total.cost_usd)
            .filter(|(_, whole)| whole.0 > 0.0)
        {
            Some((cost, whole)) => cost.0 / whole.0,
            None => share.tokens.share_of(tokens),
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
    let rows = (summary.costliest_items.iter()).map(|item| {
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
    if summary.misses.is_empty() {
        return summary
            .hit_rate
            .map(|_| "No cache misses.".to_owned())
            .into_iter()
            .collect();
    }
    let cost = summary
        .misses
        .iter()
        .filter_map(|placed| placed.miss.cost_usd)
        .reduce(|a, b| a + b);
    let rows = summary.misses.iter().map(|placed| {
        let (miss, subagent) = (&placed.miss, format!(" (subagent {})", placed.thread));
        let place = if placed.thread > 0 { &subagent } else { "" };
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
        let change = cost
            .zip(estimate.recorded_usd)
            .filter(|(_, recorded)| recorded.0 > 0.0);
        let change = change.map_or(String::new(), |(cost, recorded)| {
            let change = cost.0 / recorded.0 - 1.0;
            match change {
                _ if change <= -SAME => format!("{} less", percent(-change)),
                _ if change >= SAME => format!("{} more", percent(change)),
                _ => "the same".to_owned(),
            }
        });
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
    lines.push("  It assumes that the model takes the same steps, and that the cache keeps what it should.".to_owned());
    lines
}

/// What the figures leave out.
pub fn caveats(summary: &Summary) -> Vec<String> {
    let unpriced = summary
        .models
        .iter()
        .filter(|(_, bill)| bill.cost_usd.is_none())
        .map(|(id, _)| id.as_str());
    let unpriced = unpriced.collect::<Vec<_>>().join(", ");
    let unbilled_cuts = if summary.agent == Agent::ClaudeCode {
        summary.cuts
    } else {
        0
    };
    let notes = [
        (
            summary.skipped_lines,
            "line",
            "skipped as unreadable".to_owned(),
        ),
        (
            summary.calls_without_usage,
            "call",
            "without usage, counted as free".to_owned(),
        ),
        (
            unbilled_cuts,
            "compaction",
            "left out of the cost: Claude Code does not log their usage".to_owned(),
        ),
        (
            summary.unpriced_calls,
            "call",
            format!("left out of the cost: add {unpriced} to the `models` setting"),
        ),
    ];
    let notes = notes.into_iter().filter(|(count, ..)| *count > 0);
    notes
        .map(|(count, noun, rest)| format!("{} {rest}.", counted(count, noun)))
        .collect()
}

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
