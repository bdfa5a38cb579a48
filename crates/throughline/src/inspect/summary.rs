//! The figures for one log. Serialised, they are the output of `--json`.

use serde::Serialize;
use throughline_context::Timestamp;

use super::bill::Bill;
use super::cache::PricedMiss;
use super::figures::Figures;
use super::labels::Title;
use super::log::{Log, LogWriter};
use super::period::Day;
use super::sums::{Replaying, Sums};
use super::timeline::Timeline;
use crate::base::text::counted;

#[derive(Serialize)]
pub struct Summary {
    pub agent: LogWriter,
    pub title: String,
    /// The day of the first call.
    pub date: Option<Day>,
    pub project: String,
    #[serde(flatten)]
    pub figures: Figures,
    pub threads: Vec<ThreadBill>,
    pub misses: Vec<PlacedMiss>,
    #[serde(skip)]
    calls_outside_period: usize,
}

#[derive(Serialize)]
pub struct ThreadBill {
    pub title: String,
    #[serde(flatten)]
    pub bill: Bill,
    /// The page can show each thread by itself.
    #[serde(skip)]
    pub sums: Sums,
}

#[derive(Serialize)]
pub struct PlacedMiss {
    /// An index into `threads`.
    pub thread: usize,
    /// Counted from 1 within the thread.
    pub call: usize,
    pub at_ms: Timestamp,
    #[serde(flatten)]
    pub miss: PricedMiss,
}

impl Summary {
    pub fn new(log: &Log, timelines: &[Timeline], replaying: Replaying) -> Self {
        let by_thread = Sums::of_threads(log.agent, timelines, replaying);
        let total = Sums::total_of(&by_thread);
        let mut threads = Vec::new();
        for (thread, sums) in log.threads.iter().zip(by_thread) {
            threads.push(ThreadBill {
                title: thread.title.as_str().to_owned(),
                bill: sums.total,
                sums,
            });
        }
        Self {
            agent: log.agent,
            title: title_of(log),
            date: total.first_day(),
            project: project_of(log),
            figures: Figures::new(&total, log.skipped),
            threads,
            misses: misses(timelines),
            calls_outside_period: calls_outside_period(timelines),
        }
    }

    /// What the figures leave out.
    pub fn caveats(&self) -> Vec<String> {
        let mut notes = self.figures.caveats();
        if self.calls_outside_period > 0 {
            let calls = counted(self.calls_outside_period, "call");
            notes.push(format!("{calls} left out by `--since` or `--until`."));
        }
        notes
    }
}

/// A log that is read by itself repeats no other, so only the period leaves out calls of its own.
fn calls_outside_period(timelines: &[Timeline]) -> usize {
    let calls = timelines.iter().flat_map(|timeline| &timeline.calls);
    calls
        .filter(|call| !call.is_counted && !call.response.is_inherited)
        .count()
}

pub fn title_of(log: &Log) -> String {
    let main = log.threads.first();
    let title = main.map_or(&Title::None, |thread| &thread.title);
    title.as_str().to_owned()
}

/// The directory that the conversation was started in.
pub fn project_of(log: &Log) -> String {
    match log.threads.first() {
        Some(thread) if !thread.cwd.is_empty() => thread.cwd.clone(),
        _ => "unknown".to_owned(),
    }
}

fn misses(timelines: &[Timeline]) -> Vec<PlacedMiss> {
    let mut misses = Vec::new();
    for (thread, timeline) in timelines.iter().enumerate() {
        for (number, call) in (1..).zip(&timeline.calls) {
            if let Some(miss) = call.miss.as_deref().filter(|_| call.is_counted) {
                misses.push(PlacedMiss {
                    thread,
                    call: number,
                    at_ms: call.at,
                    miss: miss.clone(),
                });
            }
        }
    }
    misses
}
