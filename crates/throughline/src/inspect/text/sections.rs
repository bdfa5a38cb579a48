//! The parts of the report that are the same for one log and for many.

use super::{money, percent, section, wrapped};
use crate::base::text::counted;
use crate::inspect::bill::Amount;
use crate::inspect::cache::MissCause;
use crate::inspect::figures::Figures;
use crate::inspect::glossary;
use crate::inspect::sums::MissTotal;

/// In characters, for a share of 100%.
const BAR_WIDTH: f64 = 20.0;
/// A smaller change would be shown as 0.0%.
const SAME: f64 = 0.0005;

pub fn advice(figures: &Figures) -> Vec<String> {
    let mut lines = wrapped("", &figures.headline());
    for finding in &figures.findings {
        let lead = format!("  {:>8}  ", finding.usd);
        lines.push(String::new());
        lines.extend(wrapped(&lead, &finding.summary));
        lines.extend(wrapped(
            &format!("{}→ ", " ".repeat(lead.len())),
            &finding.step,
        ));
    }
    lines
}

pub fn totals(figures: &Figures, calls: &str) -> Vec<String> {
    let total = &figures.total;
    let mut models: Vec<_> = figures.models.keys().map(String::as_str).collect();
    if models.is_empty() {
        models.push("an unknown model");
    }
    let cost = format!("{} on {}", money(total.cost_usd), models.join(", "));
    let hit_rate = figures.hit_rate.map_or("unknown".to_owned(), percent);
    let mut lines = wrapped("Cost      ", &cost);
    lines.extend([
        format!("Calls     {calls}"),
        format!(
            "Tokens    {} read from the cache, {} written to it, {} fresh, {} out",
            total.cache_read_tokens,
            total.cache_write_tokens,
            total.fresh_tokens,
            total.output_tokens
        ),
        format!("Hit rate  {hit_rate}"),
        format!(
            "Window    {} at its fullest, {}",
            figures.peak_prompt_tokens,
            counted(figures.cuts, "cut")
        ),
    ]);
    lines
}

pub fn sources(figures: &Figures) -> Vec<String> {
    let row = |name: String, amount: Amount| {
        let share = percent(figures.share_of_total(amount));
        let cost = money(amount.cost_usd);
        format!("  {name:<24}{:>8}{cost:>10}{share:>8}", amount.tokens)
    };
    let mut rows = Vec::new();
    let mut explanations = Vec::new();
    for share in &figures.sources {
        let term = glossary::term("", share.source);
        let length = figures.share_of_total(share.amount).clamp(0.0, 1.0) * BAR_WIDTH;
        let bar = "█".repeat(length.round() as usize);
        rows.push(format!("{}  {bar}", row(term.label.clone(), share.amount)));
        if !share.parts.is_empty() {
            explanations.push(term);
        }
        for part in &share.parts {
            let term = glossary::term("", part.part);
            rows.push(row(format!("  {}", term.label), part.amount));
            explanations.push(term);
        }
    }
    if !explanations.is_empty() {
        rows.push(String::new());
    }
    for term in explanations {
        rows.extend(wrapped(&format!("  {:<23}", term.label), &term.meaning));
    }
    let heading = format!(
        "{:<26}{:>8}{:>10}{:>8}",
        "Where it went", "tokens", "cost", "share"
    );
    section(heading, rows)
}

pub fn costliest_items(figures: &Figures) -> Vec<String> {
    let rows = figures.costliest_items.iter().map(|item| {
        format!(
            "  {:>8}{:>8} tokens  {}",
            item.cost_usd, item.tokens, item.label
        )
    });
    let heading = "Costliest items, over all the calls that carried them";
    section(heading.to_owned(), rows.collect())
}

pub fn miss_causes(figures: &Figures) -> Vec<String> {
    // Where no reads were reported, an absence of misses would say nothing.
    if figures.miss_causes.is_empty() && figures.hit_rate.is_some() {
        return vec!["No cache misses.".to_owned()];
    }
    let mut all = MissTotal::default();
    let mut rows = Vec::new();
    for row in &figures.miss_causes {
        all.add(row.total);
        let term = glossary::term("cause_", row.cause);
        let amount = row.total.amount;
        let cost = money(amount.cost_usd);
        let lead = format!(
            "  {:>6}{:>12} tokens{cost:>9}  ",
            row.total.misses, amount.tokens
        );
        if row.cause == MissCause::Unknown {
            rows.extend(wrapped(&lead, &format!("{}. {}", term.label, term.meaning)));
        } else {
            rows.push(lead + &term.label);
        }
    }
    let cost = money(all.amount.cost_usd);
    let heading = format!(
        "Cache misses: {}, costing {cost} more than hits",
        all.misses
    );
    section(heading, rows)
}

pub fn prediction(figures: &Figures) -> Vec<String> {
    let Some(prediction) = &figures.prediction else {
        return Vec::new();
    };
    vec![
        "Cache reads predicted from times and sizes alone".to_owned(),
        format!(
            "  {} predicted, {} recorded; right on {} of {} calls",
            prediction.predicted_read_tokens,
            prediction.recorded_read_tokens,
            prediction.calls_right,
            prediction.calls
        ),
        format!(
            "  the errors add up to {} of the prompt tokens",
            percent(prediction.error)
        ),
    ]
}

pub fn replay(figures: &Figures) -> Vec<String> {
    let Some(estimate) = &figures.replay else {
        return Vec::new();
    };
    let start = |name: &str, cost| format!("  {name:<26}{:>9}", money(cost));
    let mut lines = vec![
        format!(
            "{:<28}{:>9}{:>12}{:>6}{:>10}{:>8}",
            "Replay: an estimate", "cost", "", "cuts", "re-reads", "peak"
        ),
        start("recorded", estimate.recorded_usd),
        start("recorded, predicted cache", estimate.predicted_cache_usd),
    ];
    for run in &estimate.policies {
        let mut line = format!(
            "{}{:>12}{:>6}{:>10}{:>8}",
            start(&format!("Throughline, {}", run.policy), run.cost_usd),
            run.change.map(change_in_words).unwrap_or_default(),
            run.cuts,
            run.rereads,
            run.peak_prompt_tokens
        );
        if run.overflows > 0 {
            line += &format!(
                "  {} did not fit the window",
                counted(run.overflows, "call")
            );
        }
        lines.push(line);
    }
    lines.extend(wrapped(
        "  ",
        "It assumes that the model takes the same steps, and that the cache keeps what it should. \
         So each policy is compared with the row that has the predicted cache.",
    ));
    lines
}

/// Such as "12.5% less".
fn change_in_words(change: f64) -> String {
    if change <= -SAME {
        format!("{} less", percent(-change))
    } else if change >= SAME {
        format!("{} more", percent(change))
    } else {
        "the same".to_owned()
    }
}
