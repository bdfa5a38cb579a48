//! What is in the window now, by source, and what a compaction would do to each part.

use std::fmt;

use serde::Serialize;
use throughline_context::{Context, Fate, Kind, Origin, Policy, Tokens};

use crate::agent::Status;

/// The width of the bar in the plain-text map.
const BAR_CELLS: usize = 64;

#[derive(Clone, Debug, Serialize)]
pub struct WindowMap {
    pub model: String,
    pub window: Tokens,
    pub tokens: Tokens,
    /// The size above which a cut is forced.
    pub compaction_point: Tokens,
    /// The size at which the next cut is expected.
    pub next_cut: Tokens,
    /// In the order in which they first appear in the prompt.
    pub items: Vec<Row>,
}

/// Everything of one kind from one source.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub kind: Kind,
    pub origin: Origin,
    pub source: String,
    pub count: usize,
    pub tokens: Tokens,
    pub after_compaction: Fate,
}

impl Row {
    /// Its source, in words for people where the engine has a name of its own for it.
    pub fn name(&self) -> &str {
        match (self.kind, self.source.as_str()) {
            (Kind::Ledger, _) => "list of earlier steps",
            (Kind::Memo, "your hand-off memo") => "the memo",
            (Kind::Facts, "session facts") => "directory, date and system",
            (Kind::Words, "user message") => "your messages",
            (Kind::Reminder, "boundary") => "notice of the last cut",
            (Kind::Reminder, "near miss") => "correction of a call",
            (Kind::Pin, "files you changed") => "files that the model changed",
            (Kind::Pin, "your plan") => "the plan",
            (Kind::Pin, "your to-do list") => "the to-do list",
            (_, source) => source,
        }
    }
}

/// One stretch of the window, to be drawn in one colour.
#[derive(Clone, Debug)]
pub struct Area {
    pub name: &'static str,
    /// Tells it apart where there is no colour.
    pub symbol: char,
    pub tokens: Tokens,
}

/// The stretches of the window, from its start to its end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Zone {
    System,
    Instructions,
    Rules,
    Kept,
    Conversation,
    Results,
    Free,
    Reserve,
}

const ZONES: [(Zone, &str, char); 8] = [
    (Zone::System, "system and tools", 'S'),
    (Zone::Instructions, "instructions and memory", 'I'),
    (Zone::Rules, "rules and skills", 'R'),
    (Zone::Kept, "pins, memo and files", 'K'),
    (Zone::Conversation, "conversation", 'C'),
    (Zone::Results, "tool results", 'T'),
    (Zone::Free, "free", '·'),
    (Zone::Reserve, "beyond a forced cut", '×'),
];

fn zone_of(kind: Kind) -> Zone {
    match kind {
        Kind::System | Kind::Tool => Zone::System,
        Kind::Instructions | Kind::Memory | Kind::Listing | Kind::Facts => Zone::Instructions,
        Kind::Rule | Kind::Skill => Zone::Rules,
        Kind::Pin | Kind::Ledger | Kind::Memo | Kind::File => Zone::Kept,
        Kind::Result => Zone::Results,
        _ => Zone::Conversation,
    }
}

impl WindowMap {
    pub(super) fn new(context: &Context, policy: &Policy) -> Self {
        let mut rows: Vec<Row> = Vec::new();
        for item in context.items() {
            let source = if item.kind == Kind::Tool {
                "tool definitions"
            } else {
                &item.source
            };
            let is_alike = |row: &&mut Row| {
                row.kind == item.kind && row.origin == item.origin && row.source == source
            };
            if let Some(row) = rows.iter_mut().find(is_alike) {
                row.count += 1;
                row.tokens += item.tokens;
                continue;
            }
            rows.push(Row {
                kind: item.kind,
                origin: item.origin,
                source: source.to_owned(),
                count: 1,
                tokens: item.tokens,
                after_compaction: item.fate,
            });
        }
        Self {
            model: context.model().id.clone(),
            window: context.window(),
            tokens: context.tokens(),
            compaction_point: context.compaction_point(policy),
            next_cut: Status::of(context, policy).next_cut,
            items: rows,
        }
    }

    /// The whole window from start to end, always as the same areas in the same order.
    pub fn areas(&self) -> [Area; ZONES.len()] {
        ZONES.map(|(zone, name, symbol)| Area {
            name,
            symbol,
            tokens: self.tokens_in(zone),
        })
    }

    fn tokens_in(&self, zone: Zone) -> Tokens {
        // A prompt that has grown past the compaction point leaves nothing free.
        let end_of_free = self.compaction_point.max(self.tokens);
        match zone {
            Zone::Free => end_of_free - self.tokens,
            Zone::Reserve => self.window - end_of_free.min(self.window),
            _ => {
                let rows = self.items.iter().filter(|row| zone_of(row.kind) == zone);
                rows.map(|row| row.tokens).sum()
            }
        }
    }

    /// How many of `cells` each of the [`areas`](Self::areas) fills. One that is not empty fills at
    /// least one.
    pub fn widths(&self, cells: usize) -> [usize; ZONES.len()] {
        let width = |area: Area| (area.tokens.share_of(self.window) * cells as f64).ceil() as usize;
        let mut widths = self.areas().map(width);
        // Rounding up makes them too wide together, and the widest will miss the excess least.
        let excess = widths.iter().sum::<usize>().saturating_sub(cells);
        if let Some(widest) = widths.iter_mut().max() {
            *widest = widest.saturating_sub(excess);
        }
        widths
    }

    /// The `count` rows that take the most room, the largest first.
    pub fn largest(&self, count: usize) -> Vec<&Row> {
        let mut rows: Vec<&Row> = self.items.iter().collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.tokens));
        rows.truncate(count);
        rows
    }

    /// The rows, one a line, under a heading.
    pub fn table(&self) -> String {
        let mut rows: Vec<&Row> = self.items.iter().collect();
        rows.sort_by_key(|row| zone_of(row.kind));
        let mut table = format!(
            "Tokens  {:<15}  {:<13}  {:<19}  Name",
            "What", "From", "After a compaction"
        );
        for row in rows {
            table += &format!(
                "\n{:>6}  {:<15}  {:<13}  {:<19}  {}",
                row.tokens,
                kind_in_words(row.kind),
                origin_in_words(row.origin),
                fate(row.after_compaction),
                row.name()
            );
            if row.count > 1 {
                table += &format!(" ({})", row.count);
            }
        }
        table
    }
}

fn kind_in_words(kind: Kind) -> &'static str {
    match kind {
        Kind::System => "system prompt",
        Kind::Tool => "tools",
        Kind::Instructions => "instructions",
        Kind::Memory => "memory",
        Kind::Listing => "what is on hand",
        Kind::Facts => "surroundings",
        Kind::Rule => "rule",
        Kind::Skill => "skill",
        Kind::Pin => "pin",
        Kind::Words => "message",
        Kind::Ledger => "earlier work",
        Kind::Memo => "memo",
        Kind::File => "file",
        Kind::Prose => "reply",
        Kind::Thinking => "thinking",
        Kind::Call => "tool call",
        Kind::Result => "tool result",
        _ => "note",
    }
}

fn origin_in_words(origin: Origin) -> &'static str {
    match origin {
        Origin::Policy => "administrator",
        Origin::User => "you",
        Origin::Project => "the project",
        Origin::Assistant => "the model",
        Origin::Tool => "a tool",
        Origin::Hook => "a hook",
        _ => "Throughline",
    }
}

fn fate(fate: Fate) -> &'static str {
    match fate {
        Fate::Unchanged => "unchanged",
        Fate::Reloaded => "reloaded",
        Fate::Pinned => "kept",
        Fate::Restored => "restored if it fits",
        Fate::WithItsFiles => "kept with its files",
        _ => "summarised",
    }
}

impl fmt::Display for WindowMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            model,
            window,
            tokens,
            compaction_point,
            ..
        } = self;
        writeln!(
            f,
            "{model}: {tokens} of {window} tokens; a cut is forced above {compaction_point}\n"
        )?;
        for (area, cells) in self.areas().into_iter().zip(self.widths(BAR_CELLS)) {
            f.write_str(&area.symbol.to_string().repeat(cells))?;
        }
        writeln!(f)?;
        for area in self.areas().iter().filter(|area| area.tokens > Tokens(0)) {
            writeln!(f, "{} {:>6}  {}", area.symbol, area.tokens, area.name)?;
        }
        write!(f, "\n{}", self.table())
    }
}
