//! The results of calls, in words for people.
//!
//! A tool writes for the model: it names fields, and gives advice. The log holds only that text, so
//! the words for people are made from it, and a resumed conversation reads as the live one did.

use std::sync::LazyLock;

use regex::Regex;
use throughline_context::{Effect, Outcome, holds_marker};

use crate::guard::without_advice;

/// How a failure starts, and what is shown in place of all of it. The first that fits is used.
const FAILURES: &[(&str, &str)] = &[
    ("Refused: the user said no", "You said no"),
    ("Refused: the user replied", "Not run: you replied instead"),
    ("Refused: the user stopped", "Not run: you stopped the turn"),
    (
        "Interrupted, outcome unknown",
        "Interrupted; it may have had some effect",
    ),
    ("old_string is empty", "The edit gave no text to replace"),
    (
        "old_string and new_string are",
        "The edit would change nothing",
    ),
    (
        r"old_string is not in (.+?)\. ",
        "The text to replace is not in $1",
    ),
    (
        r"old_string occurs (\d+ times|more than once) in (.+?)[.,] ",
        "The text to replace occurs $1 in $2",
    ),
    (
        "Read (.+) before you change it",
        "Not changed: the model has not read $1",
    ),
    (
        "(.+) has changed since you read it",
        "Not changed: $1 has changed since the model read it",
    ),
    (
        "(.+) is no longer in your context",
        "Not changed: the model has to read $1 again",
    ),
    (
        "Write would (?:replace|lose) .*? of (.+?), (?:and line|which)",
        "Not changed: the model has not seen all of $1",
    ),
    (
        "Read shows only the cells of (.+?), so",
        "Not changed: the model has not seen all of $1",
    ),
    (
        "this is a placeholder",
        "Not changed: the new text has a gap in it",
    ),
    ("(that would leave .+ as broken JSON)", "Not changed: $1"),
    ("(.+ is not UTF-8), and this tool", "Not changed: $1"),
    ("(.+ is binary or not UTF-8);", "$1"),
    ("(.+ is a PDF); save it", "$1"),
    (r"(.+ is over the limit of 64 MiB)\. ", "$1"),
    ("(.+ which needs permission of its own)", "$1"),
    (
        "Not run: (?:.+ stands in for|the call held) a provider key",
        "Not run: it had a provider's key in it",
    ),
    (
        "Not run: Bash has no field",
        "Not run: it was meant for another directory",
    ),
    (
        r"(?:invalid input for \S+|the input for \S+ is not)",
        "Not run: the call was malformed",
    ),
    (
        "no background command is named",
        "There is no such background task",
    ),
    ("no one is here to answer", "No one is here to answer"),
    (
        "No one is here to approve the plan",
        "No one is here to approve the plan. --continue --permission-mode acceptEdits approves it",
    ),
    ("you are not in plan mode", "Plan mode is off"),
    (
        "no structured answer is wanted",
        "No structured answer is wanted",
    ),
    (r"only the user can run (\S+),", "Only you can run /$1"),
    (r"(there is no skill named \S+);", "$1"),
    (r"(There is no MCP tool named \S+)\.", "$1"),
];

/// The same for one line of a command's output or a subagent's report. An empty one is left out.
const REMARKS: &[(&str, &str)] = &[
    (r"\(agent \S+: ", ""),
    ("Interrupted by the user before it ended", "Interrupted"),
    ("Interrupted, outcome unknown", "Interrupted"),
    (
        r"\(The next command starts in (.+)\. Only Bash",
        "(Now in $1)",
    ),
];

/// The same for the successes of particular tools.
const SUCCESSES: &[(&str, &str, &str)] = &[
    ("Bash", "Running in the background", "in the background"),
    (
        "ExitPlanMode",
        r"Not approved\. The user",
        "not approved: you replied instead",
    ),
    ("Skill", r"The skill \S+ (?:follows|is loaded)", "loaded"),
    ("TaskStop", r"task\d+: (.+)", "$1"),
    ("ToolSearch", "Run these with", "loaded"),
];

struct Rewording {
    start: Regex,
    words: &'static str,
}

impl Rewording {
    fn new(start: &str, words: &'static str) -> Self {
        let start = Regex::new(&format!("^{start}")).expect("the pattern is valid");
        Self { start, words }
    }

    fn all(table: &[(&str, &'static str)]) -> Vec<Self> {
        let rows = table.iter();
        rows.map(|(start, words)| Self::new(start, words)).collect()
    }

    fn apply(&self, text: &str) -> Option<String> {
        let mut reworded = String::new();
        self.start.captures(text)?.expand(self.words, &mut reworded);
        Some(reworded)
    }
}

/// The text of a result, without what is in it for the model alone.
pub fn result_in_words(outcome: &Outcome) -> String {
    match outcome.effect {
        Effect::Ran { .. } | Effect::Report => without_remarks(&outcome.text),
        _ if outcome.is_error => failure_in_words(&outcome.text),
        _ => outcome.text.clone(),
    }
}

/// A few words for a success of `tool`, if its own text is only for the model.
pub fn success_in_words(tool: &str, text: &str) -> Option<String> {
    let (_, start, words) = SUCCESSES.iter().find(|(name, ..)| *name == tool)?;
    Rewording::new(start, words).apply(text)
}

fn failure_in_words(text: &str) -> String {
    static REWORDINGS: LazyLock<Vec<Rewording>> = LazyLock::new(|| Rewording::all(FAILURES));
    // An interrupted command's result may start by naming the files that it changed.
    let failure = match text.split_once('\n') {
        Some((remark, rest)) if remark.starts_with('(') => rest,
        _ => text,
    };
    let reworded = REWORDINGS.iter().find_map(|one| one.apply(failure));
    reworded.unwrap_or_else(|| without_advice(&without_remarks(text)))
}

fn without_remarks(text: &str) -> String {
    static REWORDINGS: LazyLock<Vec<Rewording>> = LazyLock::new(|| Rewording::all(REMARKS));
    let mut lines = Vec::new();
    for line in text.lines() {
        match REWORDINGS.iter().find_map(|one| one.apply(line)) {
            Some(words) if words.is_empty() => {}
            Some(words) => lines.push(words),
            None if holds_marker(line) => lines.push("…".to_owned()),
            None => lines.push(line.to_owned()),
        }
    }
    lines.join("\n")
}
