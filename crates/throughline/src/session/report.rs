//! What commands have to show, as data. Each report displays as plain text.

use std::fmt;

use throughline_context::{Decision, Dollars, Layer, Totals};

use super::protocol::SlashCommand;
use super::window_map::WindowMap;

/// Room for the longest built-in command and its arguments, so that the summaries line up.
const HELP_USAGE_CHARS: usize = 23;

pub enum Report {
    Text(String),
    /// A model's words.
    Markdown(String),
    /// All that a shell command printed, and its exit code if it failed.
    ShellOutput(String),
    /// A diff of several files, as git writes it.
    Diff(String),
    /// Text that the user wants on the clipboard.
    ToCopy(String),
    Fields(Vec<Field>),
    Help(Vec<SlashCommand>),
    Window(WindowMap),
    Cost(Box<CostReport>),
    /// The memo, for the user to change and send back after `/memo edit`.
    MemoToEdit(String),
}

/// One row of a report such as `/status`.
pub struct Field {
    pub name: &'static str,
    pub value: String,
}

impl Field {
    /// The name, padded so that the values line up.
    pub fn label(&self) -> String {
        format!("{:<14}", self.name)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text)
            | Self::Markdown(text)
            | Self::ShellOutput(text)
            | Self::Diff(text)
            | Self::ToCopy(text)
            | Self::MemoToEdit(text) => f.write_str(text),
            Self::Fields(fields) => {
                let lines: Vec<String> = fields
                    .iter()
                    .map(|field| field.label() + &field.value)
                    .collect();
                f.write_str(&lines.join("\n"))
            }
            Self::Help(commands) => {
                let lines: Vec<String> = commands.iter().map(help_line).collect();
                f.write_str(&lines.join("\n"))
            }
            Self::Window(map) => map.fmt(f),
            Self::Cost(cost) => cost.fmt(f),
        }
    }
}

/// What a cut did, without the engine's own names for its layers.
pub fn cut_in_words(cut: &Decision) -> String {
    let how = match cut.layer {
        Layer::Summary => "a memo replaced the history".to_owned(),
        Layer::Collapse => "finished work became a list of its steps".to_owned(),
        Layer::MicroCompact => "old results were set aside".to_owned(),
        _ => format!("set aside {}", cut.dropped),
    };
    format!(
        "Cut from {} to {} tokens: {how}{}",
        cut.before,
        cut.after,
        saving(cut)
    )
}

/// What a cut that is yet to be made would do.
pub(super) fn coming_cut_in_words(cut: &Decision) -> String {
    let how = match cut.layer {
        Layer::Summary => "a memo replaces the history".to_owned(),
        Layer::Collapse => "finished work becomes a list of its steps".to_owned(),
        Layer::MicroCompact => "old results are set aside".to_owned(),
        _ => format!("it sets aside {}", cut.dropped),
    };
    format!(
        "a cut from {} to {} tokens: {how}{}",
        cut.before,
        cut.after,
        saving(cut)
    )
}

fn saving(cut: &Decision) -> String {
    match cut.saving {
        Some(saving) if saving > Dollars(0.0) => format!("; saves about {saving}"),
        _ => String::new(),
    }
}

fn help_line(command: &SlashCommand) -> String {
    let SlashCommand {
        name,
        arguments,
        summary,
        ..
    } = command;
    let usage = format!("/{name} {arguments}");
    format!("{usage:<HELP_USAGE_CHARS$}  {summary}")
}

/// What a conversation has cost, over all the launches that worked on it.
pub struct CostReport {
    pub model: String,
    /// The main agent's figures.
    pub totals: Totals,
    /// With the subagents'. `None` if the model's prices are unknown.
    pub cost: Option<Dollars>,
    pub subagents: Dollars,
}

impl fmt::Display for CostReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let totals = &self.totals;
        let usage = totals.usage;
        match self.cost {
            Some(cost) => writeln!(f, "Cost      {cost}, of which subagents {}", self.subagents)?,
            None => writeln!(
                f,
                "Cost      unknown: add {}'s prices to the `models` setting",
                self.model
            )?,
        }
        writeln!(f, "Steps     {}", totals.steps)?;
        writeln!(f, "Cuts      {}", totals.cuts)?;
        let read = match usage.read {
            Some(read) => read.to_string(),
            None => "unknown".to_owned(),
        };
        let written = usage.written + usage.written_long;
        writeln!(
            f,
            "Tokens    {read} read from the cache, {written} written to it, {} fresh, {} out",
            usage.fresh, usage.output
        )?;
        match totals.hit_rate() {
            Some(rate) => writeln!(f, "Hit rate  {:.1}%", rate * 100.0)?,
            None => writeln!(f, "Hit rate  unknown")?,
        }
        write!(
            f,
            "Misses    {}, costing {}; `throughline inspect` gives each one's cause",
            totals.misses, totals.miss_cost
        )
    }
}
