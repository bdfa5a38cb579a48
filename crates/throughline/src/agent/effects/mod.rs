//! What a command did, as if tools had done it: the lines of files that it showed count as read, and
//! the files that it changed as changed by the agent.

mod blame;
mod listing;
mod printed;
mod survey;

use std::mem;
use std::path::PathBuf;

use anyhow::Result;
use blame::Blame;
use survey::{Survey, SurveyOrder};
use throughline_context::{ChangedFile, Effect, Event, FileView, Outcome};

use super::Agent;
use super::guidance::Guidance;
use crate::base::digest;
use crate::base::dirs::resolve;
use crate::base::text::inert;
use crate::store::facts::Fact;
use crate::store::{Former, RecordedChange};
use crate::tools::{Invocation, Output};

/// How many changed files one line names. The rest are counted.
const MOST_NAMED: usize = 8;

/// Looks at the project before and after each command that may change it.
#[derive(Default)]
pub(super) struct CommandWatch {
    /// For the command that is running.
    survey: Option<Survey>,
    /// Whether the project has proved too large to list for every command.
    project_is_large: bool,
}

/// What a command has changed.
#[derive(Default)]
pub(super) struct CommandChanges {
    /// The line that tells the model. It is empty if the model can know already.
    pub remark: String,
    pub files: Vec<RecordedChange>,
}

/// Takes note of the files as they are, if `invocation` is a command that may change some.
pub(super) async fn before(agent: &mut Agent, invocation: &Invocation) -> Result<()> {
    let Invocation::Bash(input) = invocation else {
        return Ok(());
    };
    let guard = &agent.shared.guard;
    let footprint = guard.footprint(&input.command);
    let only_reads = footprint.is_complete && footprint.written.is_empty();
    if only_reads || input.run_in_background == Some(true) {
        return Ok(());
    }
    let dirs = agent.host.dirs.clone();
    let in_view = agent.context().files();
    let known = agent.context().known_files();
    let order = SurveyOrder {
        known: known.map(|name| dirs.cwd.join(name)).collect(),
        in_view: in_view.map(|file| dirs.cwd.join(&file.path)).collect(),
        readable: guard.read_filter(),
        project_is_large: agent.commands.project_is_large,
        dirs,
    };
    let command = input.command.clone();
    let take = move || Survey::take(order, Blame::new(&command, footprint));
    let survey = tokio::task::spawn_blocking(take).await?;
    agent.commands.project_is_large = survey.project_is_large();
    agent.commands.survey = Some(survey);
    Ok(())
}

/// Adds to `output` the files that the command has changed and how to undo that.
///
/// It does not wait for another thread, so that it can also follow an interrupt.
pub(super) fn add_changes(agent: &mut Agent, output: &mut Output) -> CommandChanges {
    let Some(survey) = agent.commands.survey.take() else {
        return CommandChanges::default();
    };
    let mut changes = survey.changes(&agent.transcript.versions());
    for change in &mut changes {
        // JSON cannot hold this name. It is recorded as near as can be, for a rewind to report.
        if change.path.to_str().is_none() {
            change.path = change.path.to_string_lossy().into_owned().into();
            change.before = Former::Unknown;
        }
    }
    let mut news = Vec::new();
    let mut doubtful = Vec::new();
    for change in &changes {
        let name = agent.host.dirs.name(&change.path);
        if change.is_doubtful {
            doubtful.push(name);
            continue;
        }
        let is_in_view = agent.context().files().any(|file| file.path == name);
        if is_in_view || !survey.is_plainly_written(&change.path) {
            news.push(labelled(&name, change));
        }
        let changed = ChangedFile::new(name, change.after.clone());
        output.outcome.changed.push(changed);
    }
    if !changes.is_empty()
        && let Ok(changes) = serde_json::to_value(&changes)
    {
        output.events.push(Fact::CommandChanges(changes).into());
    }

    let mut remark = String::new();
    if !news.is_empty() {
        remark += &format!("(This changed {}.)\n", list(&news));
    }
    if !doubtful.is_empty() {
        let files = list(&doubtful);
        remark += &format!("(Changed while this ran, by it or by someone else: {files}.)\n");
    }
    CommandChanges {
        remark,
        files: changes,
    }
}

fn labelled(name: &str, change: &RecordedChange) -> String {
    if change.after.is_none() {
        format!("{name} (removed)")
    } else if change.before == Former::Absent {
        format!("{name} (new)")
    } else {
        name.to_owned()
    }
}

/// The first few `names` on one line, and how many more there are.
pub(super) fn list(names: &[String]) -> String {
    let mut text = names[..names.len().min(MOST_NAMED)].join(", ");
    if names.len() > MOST_NAMED {
        text += &format!(" and {} more files", names.len() - MOST_NAMED);
    }
    inert(&text).replace('\n', " ")
}

/// Marks the lines of files that are in a command's output.
pub(super) fn mark_printed(agent: &Agent, changes: &[RecordedChange], outcome: &mut Outcome) {
    let Effect::Ran { command, .. } = &outcome.effect else {
        return;
    };
    let guard = &agent.shared.guard;
    let footprint = guard.footprint(command);
    let opened: Vec<PathBuf> = footprint.read.iter().map(|path| resolve(path)).collect();
    let mut files = printed::load(&opened, &guard.read_filter());
    // These come last, so that lines which are in both versions count as current.
    files.extend(printed::load_former(
        &opened,
        changes,
        &agent.transcript.versions(),
    ));
    let texts: Vec<&str> = files.iter().map(|file| file.text.as_str()).collect();

    let mut versions: Vec<Option<FileView>> = vec![None; files.len()];
    for range in printed::find(&outcome.text, &texts) {
        let version = &mut versions[range.file];
        let mut view = version
            .get_or_insert_with(|| keep_version(agent, &files[range.file]))
            .clone();
        view.first = range.first as u64;
        view.last = range.last as u64;
        *outcome = mem::take(outcome).with_printed(view, range.at as u64);
    }
}

/// A view of all of `file`. A copy is kept, so that a cut can tell where its lines have moved.
fn keep_version(agent: &Agent, file: &printed::OpenedFile) -> FileView {
    let bytes = file.text.as_bytes();
    let kept = agent.transcript.versions().keep(bytes);
    let digest = kept.unwrap_or_else(|_| digest(bytes));
    let lines = file.text.lines().count() as u64;
    let mut view = FileView::new(agent.host.dirs.name(&file.path), digest, 1..=lines, lines);
    for rule in Guidance::of(agent).rules_for(&file.path) {
        view.rules.push(rule.source);
    }
    view
}

/// Answers a call that has no result. If it is a command, it may have changed files by then.
pub(super) fn record_interrupted(agent: &mut Agent, call: &str) -> Result<()> {
    let mut output = Output {
        outcome: Outcome::interrupted(call),
        ..Output::default()
    };
    let remark = add_changes(agent, &mut output).remark;
    output.outcome.text.insert_str(0, &remark);
    agent.record_all(output.events)?;
    agent.record(Event::Result(output.outcome))
}
