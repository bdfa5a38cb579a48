//! The report for a terminal.

mod sections;

use throughline_context::Dollars;

use super::bill::{Bill, sort_by_cost};
use super::overview::Overview;
use super::period::Period;
use super::summary::{PlacedMiss, Summary};
use crate::base::text::counted;

/// Longer lists show only their costliest rows. The page and the JSON have them all.
const MOST_ROWS: usize = 10;
/// A month's worth.
const MOST_DAYS: usize = 31;
/// In characters. Sentences are wrapped at it.
const WIDTH: usize = 100;

pub fn one_log(summary: &Summary, period: Period) -> String {
    let figures = &summary.figures;
    let agent = summary.agent.name();
    if figures.total.calls == 0 {
        let nothing = format!("{agent}: this log holds no model calls{}", within(period));
        return joined(&[vec![nothing], figures.caveats()]);
    }
    let delegated: usize = summary.threads[1..]
        .iter()
        .map(|thread| thread.bill.calls)
        .sum();
    let mut calls = figures.total.calls.to_string();
    if delegated > 0 {
        let subagents = counted(summary.threads.len() - 1, "subagent");
        calls += &format!(", {delegated} of them by {subagents}");
    }
    joined(&[
        vec![format!("{agent}: {}", summary.title)],
        sections::advice(figures),
        sections::totals(figures, &calls),
        sections::sources(figures),
        sections::costliest_items(figures),
        sections::miss_causes(figures),
        costliest_misses(&summary.misses),
        sections::prediction(figures),
        sections::replay(figures),
        summary.caveats(),
    ])
}

pub fn many_logs(overview: &Overview, period: Period) -> String {
    let figures = &overview.figures;
    if figures.total.calls == 0 {
        let nothing = format!("These logs hold no model calls{}", within(period));
        return joined(&[vec![nothing], overview.caveats()]);
    }
    let projects = overview
        .projects
        .iter()
        .map(|(name, bill)| (one_line_path(name), *bill));
    let models = figures
        .models
        .iter()
        .map(|(name, bill)| (name.clone(), *bill));
    let agents = overview
        .agents
        .iter()
        .map(|(agent, bill)| (agent.name().to_owned(), *bill));
    joined(&[
        vec![overview.title()],
        sections::advice(figures),
        sections::totals(figures, &figures.total.calls.to_string()),
        days(overview),
        bills("By project", projects.collect()),
        bills("By model", models.collect()),
        bills("By agent", agents.collect()),
        conversations(overview),
        sections::sources(figures),
        sections::costliest_items(figures),
        sections::miss_causes(figures),
        sections::replay(figures),
        overview.caveats(),
    ])
}

fn within(period: Period) -> &'static str {
    if period.is_bounded() {
        " in that period"
    } else {
        ""
    }
}

fn costliest_misses(misses: &[PlacedMiss]) -> Vec<String> {
    let mut misses: Vec<_> = misses.iter().collect();
    sort_by_cost(&mut misses, |placed| placed.miss.cost_usd);
    let mut rows = Vec::new();
    for placed in misses.iter().take(MOST_ROWS) {
        let miss = &placed.miss;
        let place = match placed.thread {
            0 => String::new(),
            subagent => format!(" (subagent {subagent})"),
        };
        rows.push(format!(
            "  call {:<5}{:>8} tokens{:>9}  {}{place}",
            placed.call,
            miss.tokens,
            money(miss.cost_usd),
            miss.detail
        ));
    }
    rows.extend(left_out(misses.len()));
    section("Costliest misses".to_owned(), rows)
}

fn days(overview: &Overview) -> Vec<String> {
    let days = &overview.figures.days;
    let earlier = days.len().saturating_sub(MOST_DAYS);
    let mut rows = Vec::new();
    if earlier > 0 {
        let mut sum = Bill::default();
        for bill in days.values().take(earlier) {
            sum.add(bill);
        }
        rows.push(bill_row(&counted(earlier, "earlier day"), &sum));
    }
    for (day, bill) in days.iter().skip(earlier) {
        rows.push(bill_row(&day.to_string(), bill));
    }
    section(bill_heading("By day"), rows)
}

fn bills(heading: &str, mut bills: Vec<(String, Bill)>) -> Vec<String> {
    sort_by_cost(&mut bills, |(_, bill)| bill.cost_usd);
    let shown = bills.iter().take(MOST_ROWS);
    let mut rows: Vec<_> = shown.map(|(name, bill)| bill_row(name, bill)).collect();
    rows.extend(left_out(bills.len()));
    section(bill_heading(heading), rows)
}

fn bill_heading(heading: &str) -> String {
    format!("{heading:<12}{:>8}{:>8}{:>10}", "cost", "calls", "tokens")
}

fn bill_row(name: &str, bill: &Bill) -> String {
    let cost = money(bill.cost_usd);
    format!("{cost:>20}{:>8}{:>10}  {name}", bill.calls, bill.tokens())
}

fn conversations(overview: &Overview) -> Vec<String> {
    let mut rows = Vec::new();
    for row in overview.conversations.iter().take(MOST_ROWS) {
        let date = row.date.map_or("unknown".to_owned(), |day| day.to_string());
        let cost = money(row.bill.cost_usd);
        rows.push(format!(
            "  {cost:>8}  {date}  {}: {}",
            row.agent.name(),
            row.title
        ));
        rows.push(format!("{:12}{}", "", one_line_path(&row.path)));
    }
    rows.extend(left_out(overview.conversations.len()));
    section("Costliest conversations".to_owned(), rows)
}

/// A path is shown whole, so that it can be copied.
fn one_line_path(path: &str) -> String {
    path.replace('\n', "\u{fffd}")
}

fn left_out(count: usize) -> Option<String> {
    let rest = count.saturating_sub(MOST_ROWS);
    (rest > 0).then(|| format!("  and {rest} more, which --html and --json list"))
}

fn joined(sections: &[Vec<String>]) -> String {
    let filled = sections.iter().filter(|lines| !lines.is_empty());
    let texts: Vec<_> = filled.map(|lines| lines.join("\n")).collect();
    texts.join("\n\n")
}

/// A heading and its rows, or nothing if there are no rows.
fn section(heading: String, rows: Vec<String>) -> Vec<String> {
    if rows.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![heading];
    lines.extend(rows.iter().map(|row| row.trim_end().to_owned()));
    lines
}

/// `text` in lines that all start at the column where `lead` ends.
fn wrapped(lead: &str, text: &str) -> Vec<String> {
    let indent = lead.chars().count();
    let mut lines = Vec::new();
    let mut line = lead.to_owned();
    for word in text.split(' ') {
        let length = line.chars().count();
        if length > indent && length + word.chars().count() > WIDTH {
            lines.push(line.trim_end().to_owned());
            line = " ".repeat(indent);
        }
        line += word;
        line += " ";
    }
    lines.push(line.trim_end().to_owned());
    lines
}

fn money(amount: Option<Dollars>) -> String {
    amount.map_or("unknown".to_owned(), |amount| amount.to_string())
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}
