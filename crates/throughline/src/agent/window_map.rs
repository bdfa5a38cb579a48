//! What is in the window now, by source, and what a compaction would do to each part.

use std::fmt;
use std::rc::Rc;

use anyhow::{Result, ensure};
use serde::Serialize;
use throughline_context::{Context, Fate, Kind, Origin, Policy, Tokens};

use super::Role;
use super::{Agent, Shared, Start};
use crate::store::reader::Reader;
use crate::store::{Transcript, sessions};

const BAR_CELLS: usize = 64;

#[derive(Clone, Debug, Serialize)]
pub struct WindowMap {
    pub model: String,
    pub window: Tokens,
    pub tokens: Tokens,
    /// The size above which a cut is forced.
    pub compaction_point: Tokens,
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

/// One stretch of the window, to be drawn in one colour.
#[derive(Clone, Debug)]
pub struct Area {
    pub name: &'static str,
    /// Tells it apart where there is no colour.
    pub symbol: char,
    pub tokens: Tokens,
}

const AREAS: [(&str, char); 8] = [
    ("system and tools", 'S'),
    ("instructions and memory", 'I'),
    ("rules and skills", 'R'),
    ("kept from cuts", 'K'),
    ("conversation", 'C'),
    ("tool results", 'T'),
    ("free", '·'),
    ("past the compaction point", '×'),
];

/// The index in [`AREAS`].
fn area_of(kind: Kind) -> usize {
    match kind {
        Kind::System | Kind::Tool => 0,
        Kind::Instructions | Kind::Memory | Kind::Listing | Kind::Facts => 1,
        Kind::Rule | Kind::Skill => 2,
        Kind::Pin | Kind::Ledger | Kind::Memo | Kind::File => 3,
        Kind::Result => 5,
        _ => 4,
    }
}

impl WindowMap {
    fn new(context: &Context, policy: &Policy) -> Self {
        let mut items: Vec<Row> = Vec::new();
        for item in context.items() {
            let (kind, origin) = (item.kind, item.origin);
            let source = if kind == Kind::Tool {
                "tool definitions"
            } else {
                &item.source
            };
            match items
                .iter_mut()
                .find(|row| (row.kind, row.origin, &*row.source) == (kind, origin, source))
            {
                Some(row) => (row.count, row.tokens) = (row.count + 1, row.tokens + item.tokens),
                None => {
                    let source = source.to_owned();
                    items.push(Row {
                        kind,
                        origin,
                        source,
                        count: 1,
                        tokens: item.tokens,
                        after_compaction: item.fate,
                    });
                }
            }
        }
        let (model, compaction_point) =
            (context.model().id.clone(), context.compaction_point(policy));
        Self {
            model,
            window: context.window(),
            tokens: context.tokens(),
            compaction_point,
            items,
        }
    }

    /// The whole window from start to end, always as the same areas in the same order.
    pub fn areas(&self) -> [Area; AREAS.len()] {
        let mut areas = AREAS.map(|(name, symbol)| Area {
            name,
            symbol,
            tokens: Tokens(0),
        });
        self.items
            .iter()
            .for_each(|row| areas[area_of(row.kind)].tokens += row.tokens);
        let [.., free, reserve] = &mut areas;
        free.tokens = self.compaction_point - self.tokens;
        reserve.tokens = self.window - self.compaction_point.max(self.tokens);
        areas
    }

    /// How many of `cells` each of the [`areas`](Self::areas) fills. One that is not empty fills at least one.
    pub fn widths(&self, cells: usize) -> [usize; AREAS.len()] {
        let width = |area: Area| (area.tokens.share_of(self.window) * cells as f64).ceil() as usize;
        let mut widths = self.areas().map(width);
        let excess = widths.iter().sum::<usize>().saturating_sub(cells);
        widths
            .iter_mut()
            .max()
            .into_iter()
            .for_each(|widest| *widest = widest.saturating_sub(excess));
        widths
    }

    /// The rows, one a line, under a heading.
    pub fn table(&self) -> String {
        let line = |row: &Row| {
            let kind = format!("{:?}", row.kind).to_lowercase();
            let count = if row.count > 1 {
                format!(" ({})", row.count)
            } else {
                String::new()
            };
            let (origin, fate) = (row.origin.as_str(), fate(row.after_compaction));
            format!(
                "\n{:>6}  {kind:<12}  {origin:<9}  {fate:<19}  {}{count}",
                row.tokens, row.source
            )
        };
        let mut rows: Vec<_> = self.items.iter().collect();
        rows.sort_by_key(|row| area_of(row.kind));
        let heading = format!(
            "Tokens  {:<12}  {:<9}  {:<19}  Source",
            "Kind", "Origin", "After a compaction"
        );
        heading + &rows.into_iter().map(line).collect::<String>()
    }
}

fn fate(fate: Fate) -> &'static str {
    match fate {
        Fate::Unchanged => "unchanged",
        Fate::Reloaded => "re-read",
        Fate::Pinned => "pinned",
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
        let stretches = self.areas().into_iter().zip(self.widths(BAR_CELLS));
        writeln!(
            f,
            "{}",
            stretches
                .map(|(area, cells)| area.symbol.to_string().repeat(cells))
                .collect::<String>()
        )?;
        for area in self.areas().iter().filter(|area| area.tokens > Tokens(0)) {
            writeln!(f, "{} {:>6}  {}", area.symbol, area.tokens, area.name)?;
        }
        write!(f, "\n{}", self.table())
    }
}

impl Shared {
    /// The map of the conversation that `start` would open. It needs no key, runs no hook and stores nothing.
    pub fn preview(self: &Rc<Self>, start: Start) -> Result<WindowMap> {
        let dirs = &self.host.dirs;
        if let Start::Resume { id, .. } = start {
            let session =
                id.map_or_else(|| sessions::latest(dirs), |id| sessions::find(dirs, &id))?;
            let mut context = Context::new();
            Reader::open(&session.transcript())?
                .try_for_each(|record| record.map(|record| context.apply(record)))?;
            return Ok(WindowMap::new(
                &context,
                &self.host.policy_for(context.model())?,
            ));
        }
        let scratch = tempfile::tempdir()?;
        let transcript = Transcript::create(scratch.path(), &dirs.cwd, self.host.secrets.clone())?;
        let provider = Rc::new(self.host.offline_provider()?);
        let mut agent = Agent::new(Rc::clone(self), transcript, provider, Role::main(None))?;
        // Instructions that are too large to work with are just what the map is for.
        match super::set_up(&mut agent) {
            Err(error) if agent.context().items().is_empty() => return Err(error),
            Err(error) => self.warn(format!("{error:#}")),
            Ok(()) => {}
        }
        Ok(agent.window_map())
    }
}

impl Agent {
    pub fn window_map(&self) -> WindowMap {
        WindowMap::new(self.context(), &self.policy)
    }

    /// `/context`.
    pub(super) fn context_command(&self, arguments: &str) -> Result<String> {
        ensure!(
            ["", "all", "--json"].contains(&arguments),
            "usage: /context [plan | --json]"
        );
        let map = self.window_map();
        Ok(if arguments == "--json" {
            serde_json::to_string(&map)?
        } else {
            map.to_string()
        })
    }
}
