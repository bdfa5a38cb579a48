//! What the agent adds to a cut: the hooks around it, what it reads again from disk, and what the
//! user is told.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use throughline_context::{
    Abridged, FileView, Goal, Kind, Layer, Note, Policy, Sources, Tokens, Trigger,
};

use super::guidance::{self, Guidance};
use super::{Agent, Notice, hooking, moved_lines, setup};
use crate::base::digest;
use crate::base::dirs::resolve;
use crate::tools::read;

/// The share of the window that reloaded instructions may take. No cut could shrink them once they
/// were in the prompt.
const LARGEST_PREAMBLE: f64 = 0.5;
/// Lines are not followed through a larger file, since no copy of one is kept.
const LARGEST_FOLLOWED_BYTES: u64 = 1 << 20;
/// How many shortened messages are named after one cut. The rest are counted.
const MOST_MESSAGES_NAMED: usize = 10;

/// The user's policy, except that a cut which they have undone is not made again until the window
/// is full.
pub fn policy_in_force(agent: &Agent) -> Policy {
    let mut policy = agent.policy;
    if agent.facts().cuts_after_uncompact() == Some(agent.context().totals().cuts) {
        policy.economy = false;
    }
    policy
}

/// Asks the PreCompact hooks. If they block a summary that the user asked for, that is an error.
pub(super) async fn may_summarise(agent: &mut Agent, goal: &Goal) -> Result<bool> {
    let focus = match goal {
        Goal::ReplaceMemo(_) => return Ok(true),
        Goal::Summary { focus } => Some(focus.as_str()),
        _ => None,
    };
    let is_manual = focus.is_some();
    let caller = hooking::caller(agent);
    let hooks = &agent.shared.hooks;
    let gate = hooks
        .before_compaction(&caller, trigger_name(is_manual), focus)
        .await;
    hooking::pass_on(agent, gate.report)?;
    let Some(reason) = gate.blocked else {
        return Ok(true);
    };
    let message = format!("a hook blocked the compaction: {reason}");
    if is_manual {
        bail!(message);
    }
    agent.shared.warn(message);
    Ok(false)
}

/// Follows up the cut that has just been recorded.
pub(super) async fn after_cut(agent: &mut Agent) -> Result<()> {
    let Some(decision) = agent.context().last_decision().cloned() else {
        return Ok(());
    };
    agent.notify(Notice::Cut(decision.clone()));
    if agent.role.is_main() && !decision.abridged.is_empty() {
        agent.notify(Notice::Warning(abridged_warning(&decision.abridged)));
    }
    guidance::restore_rules(agent)?;
    if decision.layer == Layer::Summary {
        let caller = hooking::caller(agent);
        let trigger = trigger_name(decision.trigger == Trigger::Manual);
        let context = agent.context();
        let memo = context
            .notes(Kind::Memo)
            .last()
            .map(|memo| memo.text.as_str());
        let hooks = &agent.shared.hooks;
        let report = hooks
            .after_compaction(&caller, trigger, memo, &context.model().id)
            .await;
        hooking::pass_on(agent, report)?;
    }
    agent.notify(Notice::Status(agent.status()));
    Ok(())
}

/// What hooks are told set off a compaction.
fn trigger_name(is_manual: bool) -> &'static str {
    if is_manual { "manual" } else { "auto" }
}

fn abridged_warning(messages: &[Abridged]) -> String {
    let mut text = "some of your messages gave way to make room:\n".to_owned();
    for message in messages.iter().take(MOST_MESSAGES_NAMED) {
        text += &format!("  {message}\n");
    }
    if messages.len() > MOST_MESSAGES_NAMED {
        text += &format!("  and {} more\n", messages.len() - MOST_MESSAGES_NAMED);
    }
    text + "`/pin #N` keeps message N in every request, and `/pin TEXT` the part that matters."
}

/// The project as it is now, for a cut to restore files and instructions from.
pub(super) struct Disk<'a>(pub &'a Agent);

impl Sources for Disk<'_> {
    fn file(&mut self, old: &FileView) -> Option<(FileView, String)> {
        let agent = self.0;
        let path = agent.host.dirs.cwd.join(&old.path);
        if !agent.shared.guard.read_filter().allows(&path) {
            return None;
        }
        // A path that leads elsewhere by now is not the file that the model was allowed to read.
        if agent.host.dirs.name(&resolve(&path)) != old.path {
            return None;
        }
        let wanted = where_now(agent, old, &path)?;
        let (mut file, text) = read::again(&wanted, &agent.host.dirs)?;
        let rules = Guidance::of(agent).rules_for(&path);
        file.rules = rules.into_iter().map(|rule| rule.source).collect();
        Some((file, text))
    }

    fn preamble(&mut self) -> Option<Vec<Note>> {
        match reloaded_preamble(self.0) {
            Ok(notes) => Some(notes),
            Err(error) => {
                let warning = format!("the instructions were not reloaded: {error:#}");
                self.0.shared.warn(warning);
                None
            }
        }
    }
}

/// The lines that those of `old` have become. `None` if they are gone. Without a copy of the old
/// version that cannot be told, and `old` is returned as it is.
fn where_now(agent: &Agent, old: &FileView, path: &Path) -> Option<FileView> {
    let metadata = path.metadata().ok().filter(|found| found.is_file())?;
    let mut wanted = old.clone();
    if metadata.len() > LARGEST_FOLLOWED_BYTES {
        return Some(wanted);
    }
    let bytes = fs::read(path).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let versions = agent.transcript.versions();
    // The next cut follows the lines on from this version.
    let digest = versions.keep(&bytes).unwrap_or_else(|_| digest(&bytes));
    if digest != old.digest {
        let Some(before) = versions.get(&old.digest) else {
            return Some(wanted);
        };
        let range = old.first.saturating_sub(1) as usize..old.last as usize;
        let moved = moved_lines::follow(&String::from_utf8_lossy(&before), &text, range);
        if moved.is_empty() {
            return None;
        }
        wanted.first = moved.start as u64 + 1;
        wanted.last = moved.end as u64;
    }
    wanted.lines = text.lines().count() as u64;
    Some(wanted)
}

fn reloaded_preamble(agent: &Agent) -> Result<Vec<Note>> {
    let context = agent.context();
    let notes = setup::preamble(agent)?;
    let size: Tokens = notes.iter().map(|note| context.estimate(&note.text)).sum();
    let largest = notes.iter().max_by_key(|note| note.text.len());
    ensure!(
        size <= context.window().times(LARGEST_PREAMBLE),
        "they would take over half of the window; shorten {}",
        largest.map_or("", |note| &note.source)
    );
    Ok(notes)
}
