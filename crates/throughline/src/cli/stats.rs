//! `throughline stats`: what conversations cost, and how the cache did.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::{DateTime, Local};
use serde_json::{Value, json};
use throughline_context::{Dollars, Event, Miss, Model, Timestamp, Tokens, Usage};

use crate::base::dirs::Dirs;
use crate::base::print::{print_json, print_line, print_to_stderr};
use crate::base::text::one_line;
use crate::base::timestamp;
use crate::store::reader::Reader;
use crate::store::sessions::{self, StoredSession};

const HEADINGS: [&str; 7] = [
    "Requests", "In", "Out", "Hit rate", "Cuts", "Misses", "Cost",
];
/// What is left for a title on a terminal of 120 columns.
const TITLE_CHARACTERS: usize = 30;

#[derive(clap::Args)]
pub struct StatsArgs {
    /// Every project's conversations, not only this directory's
    #[arg(long)]
    all: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

struct ConversationStats {
    session: StoredSession,
    tally: Tally,
}

pub fn run(args: &StatsArgs) -> Result<()> {
    let dirs = Dirs::from_env()?;
    let sessions = if args.all {
        sessions::everywhere(&dirs)
    } else {
        sessions::here(&dirs)
    };
    let mut conversations = Vec::new();
    let mut total = Tally::default();
    for session in sessions {
        let mut tally = Tally::default();
        if let Err(error) = tally.add_transcript(&session, Timestamp(0)) {
            let id = &session.id;
            print_to_stderr(&format!("warning: {id} is not counted in full: {error:#}"));
        }
        total.add(&tally);
        conversations.push(ConversationStats { session, tally });
    }

    if args.json {
        print_json(&as_json(&conversations, &total))?;
    } else if !conversations.is_empty() {
        print_line(&table(&conversations, &total))?;
    } else if args.all {
        print_line("No conversations yet.")?;
    } else {
        print_line("No conversations here. --all counts every project's.")?;
    }
    Ok(())
}

#[derive(Default)]
struct Tally {
    requests: u64,
    /// Requests whose cost is unknown, for want of prices or of reported usage.
    unpriced: u64,
    usage: Usage,
    /// The prompts for which the provider reported cache reads.
    measured: Tokens,
    cost: Dollars,
    cuts: u64,
    misses_by_cause: BTreeMap<String, Misses>,
}

#[derive(Clone, Copy, Default)]
struct Misses {
    count: u64,
    cost: Dollars,
    planned: bool,
}

impl Tally {
    /// Counts `session` and its subagents. A conversation that branched off another begins with a
    /// copy of that one's records, which were paid for there, so nothing from before it started
    /// counts.
    fn add_transcript(&mut self, session: &StoredSession, mut since: Timestamp) -> Result<()> {
        let mut reader = Reader::open(&session.transcript())?;
        if let Some(header) = &reader.header {
            since = since.max(header.started);
        }
        let mut model = Model::new("", Tokens(0));
        for record in &mut reader {
            let record = record?;
            match record.event {
                Event::Model(new) => model = new,
                _ if record.at < since => {}
                Event::Aside(aside) => self.add_request(&model, aside.usage),
                Event::Cut(_) => self.cuts += 1,
                Event::Reply(reply) => {
                    self.add_request(&model, reply.usage);
                    if let Some(miss) = &reply.miss {
                        self.add_miss(miss);
                    }
                }
                _ => {}
            }
        }
        if let Some(damage) = reader.damage() {
            print_to_stderr(&format!("warning: {}: {damage}", session.id));
        }
        for subagent in sessions::under([sessions::agents_home(&session.dir)]) {
            self.add_transcript(&subagent, since)?;
        }
        Ok(())
    }

    fn add_request(&mut self, model: &Model, usage: Option<Usage>) {
        self.requests += 1;
        if model.prices.is_none() || usage.is_none() {
            self.unpriced += 1;
        }
        let Some(usage) = usage else { return };
        self.usage += usage;
        self.cost += model.cost(&usage);
        if usage.read.is_some() {
            self.measured += usage.prompt();
        }
    }

    fn add_miss(&mut self, miss: &Miss) {
        // A cause goes by the name that it has in the transcript.
        let cause = json!(miss.cause);
        let misses = Misses {
            count: 1,
            cost: miss.cost,
            planned: miss.cause.is_planned(),
        };
        self.add_misses(cause["kind"].as_str().unwrap_or_default(), misses);
    }

    fn add_misses(&mut self, cause: &str, more: Misses) {
        let misses = self.misses_by_cause.entry(cause.to_owned()).or_default();
        misses.count += more.count;
        misses.cost += more.cost;
        misses.planned = more.planned;
    }

    fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.unpriced += other.unpriced;
        self.usage += other.usage;
        self.measured += other.measured;
        self.cost += other.cost;
        self.cuts += other.cuts;
        for (cause, misses) in &other.misses_by_cause {
            self.add_misses(cause, *misses);
        }
    }

    fn hit_rate(&self) -> Option<f64> {
        self.usage.read.map(|read| read.share_of(self.measured))
    }

    /// Adds the figures to a JSON object.
    fn write_into(&self, object: &mut Value) {
        let mut misses = Vec::new();
        for (cause, of_cause) in &self.misses_by_cause {
            misses.push(json!({
                "cause": cause,
                "planned": of_cause.planned,
                "count": of_cause.count,
                "cost_usd": of_cause.cost,
            }));
        }
        object["requests"] = json!(self.requests);
        object["tokens"] = json!({
            "fresh": self.usage.fresh,
            "cache_read": self.usage.read,
            "cache_write": self.usage.written + self.usage.written_long,
            "output": self.usage.output,
        });
        object["hit_rate"] = json!(self.hit_rate());
        object["cost_usd"] = json!(self.cost);
        object["unpriced_requests"] = json!(self.unpriced);
        object["cuts"] = json!(self.cuts);
        object["misses"] = json!(misses);
    }

    /// One for each of the [`HEADINGS`].
    fn cells(&self) -> [String; HEADINGS.len()] {
        let hit_rate = match self.hit_rate() {
            Some(rate) => format!("{:.1}%", rate * 100.0),
            None => "unknown".to_owned(),
        };
        let misses: u64 = self
            .misses_by_cause
            .values()
            .map(|misses| misses.count)
            .sum();
        let cost = if self.unpriced == 0 {
            self.cost.to_string()
        } else if self.unpriced == self.requests {
            "unknown".to_owned()
        } else {
            format!(">{}", self.cost)
        };
        [
            self.requests.to_string(),
            self.usage.prompt().to_string(),
            self.usage.output.to_string(),
            hit_rate,
            self.cuts.to_string(),
            misses.to_string(),
            cost,
        ]
    }
}

fn as_json(conversations: &[ConversationStats], total: &Tally) -> Value {
    let mut rows = Vec::new();
    for ConversationStats { session, tally } in conversations {
        let mut row = json!({
            "id": session.id,
            "title": session.title,
            "modified_ms": timestamp(session.modified),
        });
        tally.write_into(&mut row);
        rows.push(row);
    }
    let mut report = json!({"conversations": rows, "total": {}});
    total.write_into(&mut report["total"]);
    report
}

fn table(conversations: &[ConversationStats], total: &Tally) -> String {
    let mut lines = vec![table_line("Conversation", &HEADINGS.map(str::to_owned), "")];
    for ConversationStats { session, tally } in conversations {
        let date = DateTime::<Local>::from(session.modified).format("%Y-%m-%d");
        let label = format!("{:.8}  {date}", session.id);
        let title = one_line(&session.title, TITLE_CHARACTERS);
        lines.push(table_line(&label, &tally.cells(), &title));
    }
    lines.push(table_line("Total", &total.cells(), ""));
    if !total.misses_by_cause.is_empty() {
        lines.push("\nMisses by cause".to_owned());
    }
    for (cause, misses) in &total.misses_by_cause {
        let remark = if misses.planned { "" } else { "  unplanned" };
        lines.push(format!(
            "  {cause:<18}{:>9}{:>9}{remark}",
            misses.count, misses.cost
        ));
    }
    lines.join("\n")
}

fn table_line(label: &str, cells: &[String], title: &str) -> String {
    let mut line = format!("{label:<20}");
    for cell in cells {
        line += &format!("{cell:>9}");
    }
    format!("{line}  {title}").trim_end().to_owned()
}
