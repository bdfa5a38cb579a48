//! `throughline stats`: what conversations cost, and how the cache did.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::{DateTime, Local};
use serde_json::{Value, json};
use throughline_context::{Dollars, Event, Model, Timestamp, Tokens, Usage};

use super::{print_json, remark, say};
use crate::base::dirs::Dirs;
use crate::base::text::one_line;
use crate::base::timestamp;
use crate::store::reader::Reader;
use crate::store::sessions::{self, Session};

#[derive(clap::Args)]
pub struct Args {
    /// Every project's conversations, not only this directory's
    #[arg(long)]
    all: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let dirs = Dirs::from_env()?;
    let (mut rows, mut total) = (Vec::new(), Tally::default());
    for session in if args.all {
        sessions::everywhere(&dirs)
    } else {
        sessions::here(&dirs)
    } {
        let mut tally = Tally::default();
        if let Err(error) = tally.read(&session, Timestamp(0)) {
            remark(&format!(
                "warning: {} is not counted in full: {error:#}",
                session.id
            ));
        }
        total.add(&tally);
        rows.push((session, tally));
    }
    if args.json {
        let row = |(session, tally): &(Session, Tally)| {
            tally.json(json!({"id": session.id, "title": session.title, "modified_ms": timestamp(session.modified)}))
        };
        let conversations: Value = rows.iter().map(row).collect();
        print_json(&json!({"conversations": conversations, "total": total.json(json!({}))}))?;
    } else if rows.is_empty() {
        say(if args.all {
            "No conversations yet."
        } else {
            "No conversations here. --all counts every project's."
        })?;
    } else {
        say(&table(&rows, &total))?;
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
    /// By cause.
    misses: BTreeMap<String, Misses>,
}

#[derive(Clone, Copy, Default)]
struct Misses {
    count: u64,
    cost: Dollars,
    planned: bool,
}

impl Tally {
    /// Counts `session` and its subagents. A conversation that branched off another begins with a copy of that one's
    /// records, which were paid for there, so nothing from before it started counts.
    fn read(&mut self, session: &Session, since: Timestamp) -> Result<()> {
        let mut reader = Reader::open(&session.transcript())?;
        let since = since.max(
            reader
                .header
                .as_ref()
                .map_or(since, |header| header.started),
        );
        let mut model = Model::new("", Tokens(0));
        for record in &mut reader {
            let record = record?;
            match record.event {
                Event::Model(new) => model = new,
                _ if record.at < since => {}
                Event::Aside(aside) => self.bill(&model, aside.usage),
                Event::Cut(_) => self.cuts += 1,
                Event::Reply(reply) => {
                    self.bill(&model, reply.usage);
                    if let Some(miss) = reply.miss {
                        let misses = Misses {
                            count: 1,
                            cost: miss.cost,
                            planned: miss.cause.is_planned(),
                        };
                        self.missed(
                            json!(miss.cause)["kind"].as_str().unwrap_or_default(),
                            misses,
                        );
                    }
                }
                _ => {}
            }
        }
        if let Some(damage) = reader.damage() {
            remark(&format!("warning: {}: {damage}", session.id));
        }
        sessions::under([sessions::agents_home(&session.dir)])
            .iter()
            .try_for_each(|agent| self.read(agent, since))
    }

    fn bill(&mut self, model: &Model, usage: Option<Usage>) {
        self.requests += 1;
        self.unpriced += u64::from(model.prices.is_none() || usage.is_none());
        let usage = usage.unwrap_or_default();
        self.usage += usage;
        self.cost += model.cost(&usage);
        self.measured += usage.read.map_or(Tokens(0), |_| usage.prompt());
    }

    fn missed(&mut self, cause: &str, more: Misses) {
        let known = self.misses.entry(cause.to_owned()).or_default();
        *known = Misses {
            count: known.count + more.count,
            cost: known.cost + more.cost,
            ..more
        };
    }

    fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.unpriced += other.unpriced;
        self.usage += other.usage;
        self.measured += other.measured;
        self.cost += other.cost;
        self.cuts += other.cuts;
        other
            .misses
            .iter()
            .for_each(|(cause, misses)| self.missed(cause, *misses));
    }

    fn hit_rate(&self) -> Option<f64> {
        self.usage.read.map(|read| read.share_of(self.measured))
    }

    /// `fields`, with the figures after them.
    fn json(&self, mut fields: Value) -> Value {
        let Usage {
            fresh,
            read,
            written,
            written_long,
            output,
            ..
        } = self.usage;
        let misses = self.misses.iter().map(
            |(
                cause,
                Misses {
                    count,
                    cost,
                    planned,
                },
            )| {
                json!({"cause": cause, "planned": planned, "count": count, "cost_usd": cost})
            },
        );
        fields["requests"] = self.requests.into();
        fields["tokens"] = json!({"fresh": fresh, "cache_read": read, "cache_write": written + written_long, "output": output});
        fields["hit_rate"] = self.hit_rate().into();
        fields["cost_usd"] = self.cost.0.into();
        fields["unpriced_requests"] = self.unpriced.into();
        fields["cuts"] = self.cuts.into();
        fields["misses"] = misses.collect();
        fields
    }

    fn cells(&self) -> [String; 7] {
        let cost = match self.unpriced {
            0 => self.cost.to_string(),
            unpriced if unpriced == self.requests => "unknown".to_owned(),
            _ => format!(">{}", self.cost),
        };
        [
            self.requests.to_string(),
            self.usage.prompt().to_string(),
            self.usage.output.to_string(),
            self.hit_rate()
                .map_or("unknown".to_owned(), |rate| format!("{:.1}%", rate * 100.0)),
            self.cuts.to_string(),
            self.misses
                .values()
                .map(|misses| misses.count)
                .sum::<u64>()
                .to_string(),
            cost,
        ]
    }
}

fn table(rows: &[(Session, Tally)], total: &Tally) -> String {
    let line = |label: &str, cells: [String; 7], title: &str| {
        format!(
            "{label:<20}{}  {title}",
            cells.map(|cell| format!("{cell:>9}")).concat()
        )
        .trim_end()
        .to_owned()
    };
    let headings = [
        "Requests", "In", "Out", "Hit rate", "Cuts", "Misses", "Cost",
    ]
    .map(str::to_owned);
    let mut lines = vec![line("Conversation", headings, "")];
    for (session, tally) in rows {
        let label = format!(
            "{:.8}  {}",
            session.id,
            DateTime::<Local>::from(session.modified).format("%Y-%m-%d")
        );
        lines.push(line(&label, tally.cells(), &one_line(&session.title, 30)));
    }
    lines.push(line("Total", total.cells(), ""));
    if !total.misses.is_empty() {
        lines.push("\nMisses by cause".to_owned());
    }
    for (
        cause,
        Misses {
            count,
            cost,
            planned,
        },
    ) in &total.misses
    {
        lines.push(format!(
            "  {cause:<18}{count:>9}{cost:>9}{}",
            if *planned { "" } else { "  unplanned" }
        ));
    }
    lines.join("\n")
}
