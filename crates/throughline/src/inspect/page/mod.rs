//! The report as one HTML file. `data.js` describes what is embedded in it.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::figures::Figures;
use super::glossary::TERMS;
use super::labels::LONGEST_LABEL;
use super::log::ItemSource;
use super::overview::Overview;
use super::summary::Summary;
use super::timeline::{ModelCall, Timeline};
use crate::base::text::inert;

/// When a log holds more text than this, the page has only the start of its longest items.
const MOST_TEXT_BYTES: usize = 4 << 20;
/// Each imports only from those before it, so joining them without their imports makes one module.
const MODULES: [&str; 14] = [
    include_str!("data.js"),
    include_str!("dom.js"),
    include_str!("terms.js"),
    include_str!("address.js"),
    include_str!("table.js"),
    include_str!("figures.js"),
    include_str!("tables.js"),
    include_str!("overview.js"),
    include_str!("search.js"),
    include_str!("items.js"),
    include_str!("window.js"),
    include_str!("charts.js"),
    include_str!("explorer.js"),
    include_str!("main.js"),
];

pub fn one_log(summary: &Summary, timelines: &[Timeline]) -> String {
    let mut texts = TextTable::default();
    let mut threads = Vec::new();
    for (timeline, bill) in timelines.iter().zip(&summary.threads) {
        let figures = Figures::new(&bill.sums, 0);
        let mut thread = scope(&figures, figures.caveats());
        thread["title"] = json!(bill.title);
        thread["items"] = item_rows(timeline, &mut texts);
        let calls = timeline.calls.iter();
        thread["calls"] = calls.map(|call| call_row(call, &mut texts)).collect();
        threads.push(thread);
    }
    let mut byline = vec![format!("Recorded by {}", summary.agent.name())];
    byline.extend(summary.figures.models.keys().cloned());
    byline.extend(summary.date.map(|day| day.to_string()));
    render(json!({
        "title": summary.title,
        "byline": byline.join(" · "),
        "whole": scope(&summary.figures, summary.caveats()),
        "misses": summary.misses,
        "texts": texts.clipped(),
        "threads": threads,
    }))
}

pub fn many_logs(overview: &Overview) -> String {
    let agents: Vec<_> = overview.agents.keys().map(|agent| agent.name()).collect();
    render(json!({
        "title": overview.title(),
        "byline": agents.join(" · "),
        "whole": scope(&overview.figures, overview.caveats()),
        "misses": [],
        "texts": [],
        "threads": [],
        "overview": {
            "conversations": overview.conversations,
            "projects": overview.projects,
            "agents": overview.agents,
        },
    }))
}

fn scope(figures: &Figures, caveats: Vec<String>) -> Value {
    json!({"figures": figures, "headline": figures.headline(), "caveats": caveats})
}

fn render(mut data: Value) -> String {
    data["terms"] = json!(*TERMS);
    data["sources"] = json!(ItemSource::ALL);
    let script = MODULES
        .iter()
        .flat_map(|module| module.split_inclusive('\n'))
        .filter(|l| !l.starts_with("import "));
    // The data goes in last, so that nothing in it is taken for a placeholder, and without `<`, so
    // that nothing in it can end its element.
    include_str!("page.html")
        .replacen("{style}", include_str!("page.css"), 1)
        .replacen("{script}", &script.collect::<String>(), 1)
        .replacen("{data}", &data.to_string().replace('<', "\\u003c"), 1)
}

/// Items and calls are rows without field names, to keep the page small.
fn item_rows<'a>(timeline: &Timeline<'a>, texts: &mut TextTable<'a>) -> Value {
    let mut items = Vec::new();
    for (item, carried) in timeline.thread.items.iter().zip(&timeline.carried) {
        let size = carried.size;
        let label = texts.index(&item.label);
        // An item without a size was never sent, so the page never shows it.
        let text = texts.index(if size.is_some() { &item.text } else { "" });
        items.push(json!([
            item.source as usize,
            label,
            text,
            size,
            item.origin,
            item.temperature,
            item.shape,
            item.entry
        ]));
    }
    Value::Array(items)
}

fn call_row<'a>(call: &ModelCall<'a>, texts: &mut TextTable<'a>) -> Value {
    let usage = call.usage();
    let tokens = [
        usage.read.unwrap_or_default(),
        usage.written + usage.written_long,
        usage.fresh,
        usage.output,
    ];
    // Digits below a millionth of a dollar would only make the page larger.
    let cost = call.cost().map(|cost| (cost.0 * 1e6).round() / 1e6);
    let model = texts.index(&call.response.model.id);
    let cuts: Vec<_> = call.cuts.iter().map(|cut| inert(cut)).collect();
    json!([
        call.at,
        model,
        tokens,
        cost,
        call.by_source,
        call.kept,
        call.added,
        call.hot_after,
        cuts,
        call.response.aside,
        call.is_counted
    ])
}

/// Each distinct text, once.
#[derive(Default)]
struct TextTable<'a> {
    list: Vec<&'a str>,
    indices: HashMap<&'a str, usize>,
}

impl<'a> TextTable<'a> {
    fn index(&mut self, text: &'a str) -> usize {
        if let Some(&index) = self.indices.get(text) {
            return index;
        }
        let index = self.list.len();
        self.list.push(text);
        self.indices.insert(text, index);
        index
    }

    /// Every text, cut short if together they are over the budget.
    fn clipped(&self) -> Vec<String> {
        let most = self.longest_allowed();
        let mut clipped = Vec::new();
        for text in &self.list {
            let (start, rest) = text.split_at(text.floor_char_boundary(most));
            let mut shown = inert(start).into_owned();
            if !rest.is_empty() {
                shown += &format!("\n… and {} more bytes, which are in the log.", rest.len());
            }
            clipped.push(shown);
        }
        clipped
    }

    /// The greatest length, in bytes, to which the texts can be cut and stay within the budget.
    /// Short texts stay whole, and the long ones share what is left equally.
    fn longest_allowed(&self) -> usize {
        /// Room for any label and its ellipsis, at four bytes a character.
        const LEAST_BYTES: usize = (LONGEST_LABEL + 1) * 4;
        let mut lengths: Vec<_> = self.list.iter().map(|text| text.len()).collect();
        lengths.sort_unstable();
        let mut left = MOST_TEXT_BYTES;
        for (placed, &length) in lengths.iter().enumerate() {
            let share = left / (lengths.len() - placed);
            if length > share {
                return share.max(LEAST_BYTES);
            }
            left -= length;
        }
        usize::MAX
    }
}
