//! The report as one HTML file. `data.js` describes what is embedded in it.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::log::Source;
use super::summary::Summary;
use super::text::caveats;
use super::timeline::Timeline;
use crate::base::text::inert;

/// When a log holds more text than this, the page has only the start of its longest items.
const MOST_TEXT_BYTES: usize = 4 << 20;
/// Each imports only from those before it, so joining them without their imports makes one module.
const MODULES: [&str; 6] = [
    include_str!("data.js"),
    include_str!("dom.js"),
    include_str!("charts.js"),
    include_str!("window.js"),
    include_str!("tables.js"),
    include_str!("main.js"),
];

pub fn render(summary: &Summary, timelines: &[Timeline]) -> String {
    let mut texts = Texts::default();
    let threads: Vec<_> = timelines
        .iter()
        .map(|timeline| thread(timeline, &mut texts))
        .collect();
    let data = json!({
        "agent": summary.agent.name(),
        "summary": summary,
        "caveats": caveats(summary),
        "sources": Source::ALL.map(|source| json!({"key": source, "label": source.label()})),
        "shareLabels": summary.sources.iter().map(|share| share.label).collect::<Vec<_>>(),
        "texts": texts.clipped(),
        "threads": threads,
    });
    let script = MODULES
        .iter()
        .flat_map(|module| module.split_inclusive('\n'))
        .filter(|l| !l.starts_with("import "));
    // The data goes in last, so that nothing in it is taken for a placeholder, and without `<`, so that nothing in
    // it can end its element.
    include_str!("page.html")
        .replacen("{style}", include_str!("page.css"), 1)
        .replacen("{script}", &script.collect::<String>(), 1)
        .replacen("{data}", &data.to_string().replace('<', "\\u003c"), 1)
}

fn thread<'a>(timeline: &Timeline<'a>, texts: &mut Texts<'a>) -> Value {
    let items = timeline
        .thread
        .items
        .iter()
        .zip(&timeline.sizes)
        .map(|(item, size)| {
            let (label, text) = (
                texts.index(&item.label),
                texts.index(size.map_or("", |_| &item.text)),
            );
            json!([
                item.source as usize,
                label,
                text,
                size,
                item.origin,
                item.temperature,
                item.shape,
                item.entry
            ])
        });
    let items: Vec<_> = items.collect();
    let calls = timeline.calls.iter().map(|call| {
        let (usage, response) = (call.usage(), call.response);
        let tokens = [
            usage.read.unwrap_or_default(),
            usage.written + usage.written_long,
            usage.fresh,
            usage.output,
        ];
        let cost = call.cost().map(|cost| (cost.0 * 1e6).round() / 1e6);
        let (model, cuts) = (
            texts.index(&response.model.id),
            call.cuts.iter().map(|cut| inert(cut)).collect::<Vec<_>>(),
        );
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
            response.aside
        ])
    });
    json!({"items": items, "calls": calls.collect::<Vec<_>>()})
}

/// Each distinct text, once.
#[derive(Default)]
struct Texts<'a> {
    list: Vec<&'a str>,
    indices: HashMap<&'a str, usize>,
}

impl<'a> Texts<'a> {
    fn index(&mut self, text: &'a str) -> usize {
        *self.indices.entry(text).or_insert_with(|| {
            self.list.push(text);
            self.list.len() - 1
        })
    }

    /// Every text, cut at the greatest length that keeps them all within the budget.
    fn clipped(&self) -> Vec<String> {
        /// Room for any label.
        const LEAST_BYTES: usize = 404;
        let mut lengths: Vec<_> = self.list.iter().map(|text| text.len()).collect();
        lengths.sort_unstable();
        let mut left = MOST_TEXT_BYTES;
        let most =
            lengths
                .iter()
                .zip((1..=lengths.len()).rev())
                .find_map(|(&length, remaining)| {
                    let share = left / remaining;
                    left = left.saturating_sub(length);
                    (length > share).then_some(share.max(LEAST_BYTES))
                });
        let clip = |text: &&str| match text
            .split_at(text.floor_char_boundary(most.unwrap_or(usize::MAX)))
        {
            (start, "") => inert(start).into_owned(),
            (start, rest) => format!(
                "{}\n… and {} more bytes, which are in the log.",
                inert(start),
                rest.len()
            ),
        };
        self.list.iter().map(clip).collect()
    }
}
