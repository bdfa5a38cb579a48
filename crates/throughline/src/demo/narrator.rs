//! Shows the demo as it goes: a line for each step beside a gauge of the window, and a line for
//! each layer that acts.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use crossterm::style::{StyledContent, Stylize};
use throughline_context::{Decision, Layer, Outcome, Reply, Tokens, Trigger, holds_marker};

use super::model::WINDOW;
use super::story::TASK;
use crate::base::text::{inert, one_line};
use crate::session::protocol::Notice;

/// With these three widths, every line fits a terminal of 80 columns.
const GAUGE_CELLS: usize = 24;
const SUBJECT_CHARACTERS: usize = 34;
const DETAIL_CHARACTERS: usize = 72;
/// What is left of a subject when it is followed by the number of other calls.
const FIRST_SUBJECT_CHARACTERS: usize = 21;
/// As wide as the speakers' names.
const MARGIN: &str = "       ";

/// How long a person is given to take in a step, a sentence and a cut.
const STEP_PAUSE: Duration = Duration::from_millis(100);
const SENTENCE_PAUSE: Duration = Duration::from_millis(400);
const CUT_PAUSE: Duration = Duration::from_millis(800);

pub struct Narrator {
    is_terminal: bool,
    is_coloured: bool,
    /// The numbers of the layers that have acted.
    layers: BTreeSet<u8>,
}

impl Narrator {
    pub fn new() -> Self {
        let is_terminal = io::stdout().is_terminal();
        let forbids_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self {
            is_terminal,
            is_coloured: is_terminal && !forbids_colour,
            layers: BTreeSet::new(),
        }
    }

    pub fn layers_seen(&self) -> usize {
        self.layers.len()
    }

    pub fn introduce(&self) {
        self.print(&["Throughline demo".bold()]);
        self.print_plain(
            "The model is a script, wasteful on purpose, and its provider is simulated.",
        );
        self.print_plain(&format!(
            "The loop, tools and context engine are real. The window is {WINDOW} tokens."
        ));
        self.print(&[
            "Each bar is one request: ".stylize(),
            "█".green(),
            " read from the cache  ".stylize(),
            "▒".yellow(),
            " new  ".stylize(),
            "·".dim(),
            " free".stylize(),
        ]);
        self.print_plain("");
        self.print(&["you    ".bold(), TASK.stylize()]);
    }

    /// Each figure comes with its name.
    pub fn conclude(&self, figures: &[(&str, String)]) {
        self.print_plain("");
        self.print(&[
            "Measured in this run".bold(),
            ", as the simulated provider counts".stylize(),
        ]);
        for (name, figure) in figures {
            let name = format!("  {name:<11}");
            self.print(&[name.as_str().bold(), figure.as_str().stylize()]);
        }
        self.print_plain("");
        self.print_plain(
            "For real work, set ANTHROPIC_API_KEY or OPENAI_API_KEY and run `throughline`.",
        );
    }

    pub fn show(&mut self, notice: &Notice) {
        match notice {
            Notice::Replied { reply, .. } => self.show_reply(reply),
            Notice::Returned { outcome, diff } => {
                self.show_result(outcome);
                if let Some(diff) = diff {
                    self.show_diff(diff);
                }
            }
            Notice::Cut(decision) => self.show_cut(decision),
            Notice::Warning(text) => {
                for clause in text.split("; ") {
                    self.print_detail(clause.yellow());
                }
            }
            _ => {}
        }
    }

    fn show_reply(&self, reply: &Reply) {
        let words = reply.text();
        if !words.is_empty() {
            self.print_plain("");
            self.print(&["model  ".bold(), words.as_str().stylize()]);
            self.pause(SENTENCE_PAUSE);
        }
        let Some(call) = reply.calls().next() else {
            return;
        };
        let subject = call.input["file_path"]
            .as_str()
            .or(call.input["command"].as_str())
            .unwrap_or_default();
        let subject = match reply.calls().count() - 1 {
            0 => one_line(subject, SUBJECT_CHARACTERS),
            others => format!(
                "{} and {others} more",
                one_line(subject, FIRST_SUBJECT_CHARACTERS)
            ),
        };
        let usage = reply.usage.unwrap_or_default();
        let cached = gauge_cells(usage.read.unwrap_or_default());
        let sent = gauge_cells(usage.prompt());
        let size_and_tool = format!("{:>6}  {:<6}", usage.prompt(), call.name);
        self.print(&[
            MARGIN.stylize(),
            "█".repeat(cached).as_str().green(),
            "▒".repeat(sent - cached).as_str().yellow(),
            "·".repeat(GAUGE_CELLS.saturating_sub(sent)).as_str().dim(),
            size_and_tool.as_str().stylize(),
            subject.as_str().dim(),
        ]);
        self.pause(STEP_PAUSE);
    }

    fn show_result(&mut self, outcome: &Outcome) {
        if holds_marker(&outcome.text) {
            self.show_layer(
                1,
                "budget",
                "long output enters as its head, its tail and its errors",
            );
            for line in outcome.text.lines() {
                if line.starts_with("not ok") || holds_marker(line) {
                    self.print_detail(line.dim());
                }
            }
        } else if outcome.is_error {
            let first_line = outcome.text.lines().next().unwrap_or_default();
            self.print_detail(one_line(first_line, DETAIL_CHARACTERS).as_str().red());
        }
    }

    fn show_diff(&self, diff: &str) {
        // A new file's diff is the whole file, which is not worth showing.
        if !diff.contains("\n-") {
            return;
        }
        for line in diff.lines() {
            match line.chars().next() {
                Some('-') => self.print_detail(line.red()),
                Some('+') => self.print_detail(line.green()),
                _ => {}
            }
        }
    }

    fn show_cut(&mut self, decision: &Decision) {
        if decision.trigger == Trigger::Refusal {
            self.show_layer(6, "reactive", "learn the real limit, cut, and send again");
        } else {
            let (number, effect) = match decision.layer {
                Layer::Snip => (2, "bodies of files already written become markers"),
                Layer::MicroCompact => (3, "old results go; Recall can fetch them"),
                Layer::Collapse => (4, "a ledger takes the place of finished rounds"),
                _ => (5, "a memo replaces the history, and your words stay"),
            };
            self.show_layer(number, &decision.layer.to_string(), effect);
        }
        let sizes = format!("{} → {} tokens", decision.before, decision.after);
        self.print_detail(sizes.as_str().dim());
        let dropped = format!("dropped {}", decision.dropped);
        self.print_detail(dropped.as_str().dim());
        self.pause(CUT_PAUSE);
    }

    fn show_layer(&mut self, number: u8, name: &str, effect: &str) {
        self.layers.insert(number);
        let heading = format!("     ▸ Layer {number}, {name}: ");
        self.print(&[heading.as_str().cyan().bold(), effect.cyan()]);
    }

    fn print_detail(&self, text: StyledContent<&str>) {
        self.print(&[MARGIN.stylize(), text]);
    }

    fn print_plain(&self, text: &str) {
        self.print(&[text.stylize()]);
    }

    /// Prints one line.
    fn print(&self, spans: &[StyledContent<&str>]) {
        let mut line = String::new();
        for span in spans {
            let text = inert(span.content());
            if self.is_coloured {
                line += &span.style().apply(text).to_string();
            } else {
                line += &text;
            }
        }
        // The demo is still worth finishing if no one is reading.
        let _ = writeln!(io::stdout(), "{line}");
    }

    /// Gives a person time to follow. A pipe gets everything at once.
    fn pause(&self, time: Duration) {
        if self.is_terminal {
            std::thread::sleep(time);
        }
    }
}

fn gauge_cells(tokens: Tokens) -> usize {
    (tokens.share_of(WINDOW) * GAUGE_CELLS as f64).round() as usize
}
