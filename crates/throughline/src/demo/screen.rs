//! Shows the demo as it goes: a line for each step beside a gauge of the window, and a line for each layer that acts.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use crossterm::style::{StyledContent, Stylize};
use throughline_context::{Decision, Layer, Outcome, Reply, Tokens, Trigger, holds_marker};

use super::model::WINDOW;
use crate::agent::Notice;
use crate::base::text::{inert, one_line};

const GAUGE_CELLS: usize = 24;
const STEP_PAUSE: Duration = Duration::from_millis(100);
const READING_PAUSE: Duration = Duration::from_millis(800);

pub struct Screen {
    is_terminal: bool,
    coloured: bool,
    /// The numbers of the layers that have acted.
    pub layers: BTreeSet<u8>,
}

impl Screen {
    pub fn new() -> Self {
        let is_terminal = io::stdout().is_terminal();
        let coloured =
            is_terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self {
            is_terminal,
            coloured,
            layers: BTreeSet::new(),
        }
    }

    /// Prints one line. The demo is still worth finishing if no one is reading.
    pub fn line<const N: usize>(&self, spans: [StyledContent<&str>; N]) {
        let show = |span: StyledContent<&str>| {
            let text = inert(span.content());
            if self.coloured {
                span.style().apply(text).to_string()
            } else {
                text.into_owned()
            }
        };
        let _ = writeln!(io::stdout(), "{}", spans.map(show).concat());
    }

    /// Gives a person time to follow. A pipe gets everything at once.
    fn pause(&self, time: Duration) {
        if self.is_terminal {
            std::thread::sleep(time);
        }
    }

    pub fn show(&mut self, notice: &Notice) {
        match notice {
            Notice::Replied { reply, .. } => self.step(reply),
            Notice::Returned { outcome, diff } => self.result(outcome, diff.as_deref()),
            Notice::Cut(decision) => self.cut(decision),
            Notice::Warning(text) => text.split("; ").for_each(|part| self.detail(part.yellow())),
            _ => {}
        }
    }

    fn step(&self, reply: &Reply) {
        if !reply.text().is_empty() {
            self.line([]);
            self.line(["model  ".bold(), reply.text().as_str().stylize()]);
            self.pause(READING_PAUSE / 2);
        }
        let Some(call) = reply.calls().next() else {
            return;
        };
        let subject = call.input["file_path"]
            .as_str()
            .or(call.input["command"].as_str())
            .unwrap_or_default();
        let what = match reply.calls().count() {
            1 => one_line(subject, 34),
            count => format!("{} and {} more", one_line(subject, 21), count - 1),
        };
        let usage = reply.usage.unwrap_or_default();
        let cells =
            |tokens: Tokens| (tokens.share_of(WINDOW) * GAUGE_CELLS as f64).round() as usize;
        let (cached, sent) = (cells(usage.read.unwrap_or_default()), cells(usage.prompt()));
        self.line([
            "       ".stylize(),
            "█".repeat(cached).as_str().green(),
            "▒".repeat(sent - cached).as_str().yellow(),
            "·".repeat(GAUGE_CELLS.saturating_sub(sent)).as_str().dim(),
            format!("{:>6}  {:<6}", usage.prompt(), call.name)
                .as_str()
                .stylize(),
            what.as_str().dim(),
        ]);
        self.pause(STEP_PAUSE);
    }

    fn result(&mut self, outcome: &Outcome, diff: Option<&str>) {
        if holds_marker(&outcome.text) {
            self.layer(
                1,
                "budget",
                "long output enters as its head, its tail and its errors",
            );
            let telling = |line: &&str| line.starts_with("not ok") || holds_marker(line);
            outcome
                .text
                .lines()
                .filter(telling)
                .for_each(|line| self.detail(line.dim()));
        } else if outcome.is_error {
            self.detail(
                one_line(outcome.text.lines().next().unwrap_or_default(), 72)
                    .as_str()
                    .red(),
            );
        }
        // A new file's diff is the whole file, which is not worth showing.
        for line in diff
            .filter(|diff| diff.contains("\n-"))
            .unwrap_or_default()
            .lines()
        {
            match line.chars().next() {
                Some('-') => self.detail(line.red()),
                Some('+') => self.detail(line.green()),
                _ => {}
            }
        }
    }

    fn cut(&mut self, decision: &Decision) {
        let (number, what) = match decision.layer {
            Layer::Snip => (2, "bodies of files already written become markers"),
            Layer::MicroCompact => (3, "old results go; Recall can fetch them"),
            Layer::Collapse => (4, "finished rounds fold into a ledger"),
            _ => (5, "a memo replaces the history, and your words stay"),
        };
        // Once the provider has refused, every cut is made on that account.
        match decision.trigger {
            Trigger::Refusal => {
                self.layer(6, "reactive", "learn the real limit, cut, and send again")
            }
            _ => self.layer(number, &decision.layer.to_string(), what),
        }
        let account = format!(
            "{} → {} tokens; dropped {}",
            decision.before, decision.after, decision.dropped
        );
        self.detail(account.as_str().dim());
        self.pause(READING_PAUSE);
    }

    fn layer(&mut self, number: u8, name: &str, what: &str) {
        self.layers.insert(number);
        self.line([
            format!("     ▸ Layer {number}, {name}: ")
                .as_str()
                .cyan()
                .bold(),
            what.cyan(),
        ]);
    }

    fn detail(&self, text: StyledContent<&str>) {
        self.line(["       ".stylize(), text]);
    }
}
