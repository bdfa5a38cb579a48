//! The figures for many logs. Serialised, they are the output of `--json`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::bill::{Bill, sort_by_cost};
use super::figures::Figures;
use super::log::LogWriter;
use super::period::Day;
use super::sums::Sums;
use super::survey::{SkippedLog, Survey};
use crate::base::text::counted;

#[derive(Serialize)]
pub struct Overview {
    #[serde(flatten)]
    pub figures: Figures,
    pub projects: BTreeMap<String, Bill>,
    pub agents: BTreeMap<LogWriter, Bill>,
    /// Those with a call that counts, costliest first.
    pub conversations: Vec<ConversationBill>,
    pub repeated_calls: usize,
    pub skipped_logs: Vec<SkippedLog>,
}

#[derive(Serialize)]
pub struct ConversationBill {
    pub path: String,
    pub agent: LogWriter,
    pub title: String,
    /// The day of its first call that counts.
    pub date: Option<Day>,
    pub project: String,
    #[serde(flatten)]
    pub bill: Bill,
}

impl Overview {
    pub fn new(survey: Survey) -> Self {
        let skipped_lines = survey.logs.iter().map(|log| log.skipped_lines).sum();
        let mut logs = survey.logs;
        logs.retain(|log| log.sums.total.calls > 0);
        let total = Sums::total_of(logs.iter().map(|log| &log.sums));
        let mut overview = Self {
            figures: Figures::new(&total, skipped_lines),
            projects: BTreeMap::new(),
            agents: BTreeMap::new(),
            conversations: Vec::new(),
            repeated_calls: survey.repeated_calls,
            skipped_logs: survey.skipped,
        };
        for log in logs {
            let bill = log.sums.total;
            let project = overview.projects.entry(log.project.clone());
            project.or_default().add(&bill);
            overview.agents.entry(log.agent).or_default().add(&bill);
            overview.conversations.push(ConversationBill {
                path: log.path.display().to_string(),
                agent: log.agent,
                title: log.title,
                date: log.sums.first_day(),
                project: log.project,
                bill,
            });
        }
        sort_by_cost(&mut overview.conversations, |row| row.bill.cost_usd);
        overview
    }

    /// Such as "12 conversations, 2026-11-01 to 2026-11-30".
    pub fn title(&self) -> String {
        let conversations = counted(self.conversations.len(), "conversation");
        let mut days = self.figures.days.keys().filter(|day| day.is_known());
        match (days.next(), days.next_back()) {
            (Some(first), Some(last)) => format!("{conversations}, {first} to {last}"),
            (Some(only), None) => format!("{conversations}, {only}"),
            _ => conversations,
        }
    }

    /// What the figures leave out.
    pub fn caveats(&self) -> Vec<String> {
        let mut notes = self.figures.caveats();
        if self.repeated_calls > 0 {
            let calls = counted(self.repeated_calls, "call");
            notes.push(format!(
                "{calls} repeated in resumed or forked logs, and counted only once."
            ));
        }
        for skipped in &self.skipped_logs {
            notes.push(format!("Skipped a log: {}", skipped.error));
        }
        notes
    }
}
