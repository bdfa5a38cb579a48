//! Layer 1: caps what enters the history. It acts before anything is cached, so it costs no cache.

use std::fmt::Write;

use crate::quoting::marker;
use crate::tokens::{gist, head, tail, weigh};
use crate::{Context, Effect, Id, Kind, Message, Note, Origin, Outcome, Shape, Tokens};

/// Longer lines are minified code or data, of which a sample is enough.
const LINE: Tokens = Tokens(600);
/// Room for a marker and an exit status, however many calls share a round.
const LEAST_RESULT: Tokens = Tokens(60);
const ERROR_WORDS: [&str; 8] = [
    "error",
    "fail",
    "panic",
    "exception",
    "traceback",
    "fatal",
    "assert",
    "not ok",
];

impl Context {
    /// The most that a file read may return in this round. A tool that pages should stop within it.
    pub fn read_allowance(&self) -> Tokens {
        self.0.meter.tokens(self.allowance(self.0.budgets().read))
    }

    /// The most that any other result may hold in this round without becoming an excerpt.
    pub fn result_allowance(&self) -> Tokens {
        self.0.meter.tokens(self.allowance(self.0.budgets().result))
    }

    /// The most that a pin may hold without being shortened when it is restated.
    pub fn pin_allowance(&self) -> Tokens {
        self.0.meter.tokens(self.0.budgets().pin)
    }

    /// The most that a memo may hold.
    pub fn memo_allowance(&self) -> Tokens {
        self.0.meter.tokens(self.0.budgets().memo)
    }

    /// Brings a result within its budget, and returns the whole text if some was left out.
    ///
    /// Recording does this anyway. Call it first to save the whole text under [`next_id`](Self::next_id), which is
    /// the id that the excerpt tells the model to recall.
    pub fn budget(&self, outcome: &mut Outcome) -> Option<String> {
        let budgets = self.0.budgets();
        let (cap, uncaptured) = match outcome.effect {
            Effect::Ran { uncaptured, .. } if outcome.is_error => (budgets.failure, uncaptured),
            Effect::Ran { uncaptured, .. } => (budgets.result, uncaptured),
            Effect::Read(_) | Effect::Report | Effect::Answer(_) => (budgets.read, 0),
            _ if !outcome.tools.is_empty() => (budgets.read, 0),
            _ => (budgets.result, 0),
        };
        let allowance = self.allowance(cap);
        if outcome.shape != Shape::Verbatim || fits(&outcome.text, allowance) {
            return None;
        }
        let shown = excerpt(&outcome.text, allowance, self.next_id(), uncaptured);
        outcome.shape = Shape::Excerpt;
        Some(std::mem::replace(&mut outcome.text, shown))
    }

    fn allowance(&self, cap: Tokens) -> Tokens {
        let calls = self
            .0
            .view
            .last_round()
            .map_or(1, |round| round.answers.len().max(1));
        cap.min(Tokens(self.0.budgets().round.0 / calls as u64))
            .max(LEAST_RESULT)
    }

    pub(crate) fn budget_message(&self, message: &mut Message) {
        let room = (self.0.meter.weight(self.0.ceiling()) - self.0.fixed_weight())
            .times(0.7)
            .max(LINE);
        message.excerpt =
            (!fits(&message.text, room)).then(|| shorten(&message.text, room, self.next_id()));
    }

    pub(crate) fn budget_note(&self, note: &mut Note) {
        let budgets = self.0.budgets();
        let cap = match (note.kind, note.origin) {
            (_, Origin::Hook) => budgets.result,
            (Kind::Reminder | Kind::File, _) => budgets.round,
            _ => return,
        };
        if !fits(&note.text, cap) {
            note.text = format!(
                "{}\n(The rest is left out: it is too long for the window.)",
                head(&note.text, cap)
            );
            note.file = None;
        }
    }
}

fn fits(text: &str, budget: Tokens) -> bool {
    head(text, budget).len() == text.len()
}

/// The start and end of `text`, within `budget`.
pub(crate) fn shorten(text: &str, budget: Tokens, original: Id) -> String {
    if fits(text, budget) {
        return text.to_owned();
    }
    let start = head(text, budget.times(0.6));
    let end = tail(&text[start.len()..], budget.times(0.3));
    let omitted = text.len() - start.len() - end.len();
    format!(
        "{start}\n{}\n{end}",
        marker(&format!("{omitted} bytes"), original)
    )
}

pub(crate) fn error_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| reports_error(line))
}

fn reports_error(line: &str) -> bool {
    let line = head(line, LINE).to_ascii_lowercase();
    // Test names such as `test_error_paths ... ok` are not reports.
    let in_prose = |(at, word): (usize, &str)| {
        !line[..at].ends_with('_') && !line[at + word.len()..].starts_with('_')
    };
    ERROR_WORDS
        .iter()
        .any(|word| line.match_indices(word).any(in_prose))
}

/// The head, the tail, and the lines between them that report errors.
pub(crate) fn excerpt(text: &str, budget: Tokens, original: Id, uncaptured: u64) -> String {
    let room = budget - Tokens(40);
    let line_cap = LINE.min(room.times(0.12)).max(Tokens(8));
    let within = |lines: &mut dyn Iterator<Item = (usize, &str)>,
                  mut left: Tokens|
     -> Vec<(usize, String)> {
        let clipped = lines.map(|(n, line)| (n, clip(line, line_cap)));
        let affordable = |(_, line): &(usize, String)| {
            let cost = weigh(line) + Tokens(1);
            (cost <= left).then(|| left = left - cost).is_some()
        };
        clipped.take_while(affordable).collect()
    };
    let count = text.lines().count();
    let start = within(&mut text.lines().enumerate(), room.times(0.25));
    let mut end = within(
        &mut (start.len()..count).rev().zip(text.lines().rev()),
        room.times(0.4),
    );
    end.reverse();
    let middle = text
        .lines()
        .enumerate()
        .take(count - end.len())
        .skip(start.len());
    let errors = within(
        &mut middle.filter(|(_, line)| reports_error(line)),
        room.times(0.3),
    );

    let (mut out, mut next) = (String::new(), 0);
    for (n, line) in start.iter().chain(&errors).chain(&end) {
        let _ = if *n == next {
            writeln!(out, "{line}")
        } else {
            writeln!(out, "… (line {})\n{line}", n + 1)
        };
        next = n + 1;
    }
    let total = (text.len() as u64).saturating_add(uncaptured);
    let shown = start
        .iter()
        .chain(&errors)
        .chain(&end)
        .map(|(_, line)| line.len() as u64 + 1)
        .sum();
    out + &marker(
        &format!("{} of {total} bytes", total.saturating_sub(shown)),
        original,
    )
}

fn clip(line: &str, cap: Tokens) -> String {
    if fits(line, cap) {
        return line.to_owned();
    }
    let start = head(line, cap.times(0.6));
    format!("{start} … {}", tail(&line[start.len()..], cap.times(0.3)))
}

/// One line on how a call failed.
pub(crate) fn failure_gist(text: &str) -> String {
    gist(
        error_lines(text)
            .next()
            .or(text.lines().last())
            .unwrap_or_default(),
        Tokens(24),
    )
}
