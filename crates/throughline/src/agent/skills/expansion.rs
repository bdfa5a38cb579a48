//! Makes a skill ready for one use: fills in its arguments, runs its inline commands, and reads the
//! files that it mentions.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use throughline_context::{Kind, Note, Origin};

use super::{NOT_TRUSTED, is_trusted};
use crate::agent::guidance::Guidance;
use crate::agent::{Agent, ChoiceAnswer, ChoiceQuestion};
use crate::base::process::{Capture, Running};
use crate::base::text::clip;
use crate::guard::{Access, Verdict};
use crate::project::markdown::{mentions, readings};
use crate::project::skills::Skill;
use crate::project::template::{self, Piece};

/// An inline command has the same time and room for output as a Bash call has by default.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
const MOST_OUTPUT_CHARS: usize = 30_000;
/// How much of a failed command's output goes into the error.
const MOST_ERROR_CHARS: usize = 2_000;

pub struct Expansion {
    pub instructions: Note,
    /// The files that the skill mentions as `@path`.
    pub attachments: Vec<Note>,
}

impl Expansion {
    /// `caller` is who chose the arguments.
    pub async fn new(
        agent: &Agent,
        skill: &Skill,
        arguments: &str,
        caller: Origin,
    ) -> Result<Self> {
        let shared = agent.shared();
        let file = shared.host.dirs.name(&skill.path);
        let trusted = is_trusted(agent, skill);
        if trusted {
            shared.guard.grant(&skill.allowed_tools);
            shared.guard.open_for_reading(skill.dir());
            super::hooks::add(agent, skill, &[]).with_context(|| file.clone())?;
        } else if !skill.hooks.is_null() {
            shared.warn(format!("{file}: its `hooks` are skipped, {NOT_TRUSTED}"));
        }
        if !trusted && !skill.allowed_tools.is_empty() {
            shared.warn(format!(
                "{file}: its `allowed-tools` are skipped, {NOT_TRUSTED}"
            ));
        }

        let pieces = template::fill(skill, arguments, &variables(agent, skill));
        let mut text = format!("Skill {}, from {file}:\n\n", skill.name);
        // Only what the author wrote can mention a file. A command's output cannot.
        let mut prose = String::new();
        for piece in &pieces {
            match piece {
                Piece::Text(words) => {
                    text += words;
                    prose += words;
                }
                Piece::Command {
                    script,
                    has_arguments,
                } if trusted => {
                    let has_models_words = *has_arguments && caller != Origin::User;
                    let output = run_inline(agent, script, has_models_words).await;
                    text += &output.with_context(|| format!("{file}: the command `{script}`"))?;
                }
                Piece::Command { script, .. } => {
                    shared.warn(format!("{file}: its commands are skipped, {NOT_TRUSTED}"));
                    text += &format!("(`{script}` was not run: this folder is not trusted)");
                }
            }
        }

        // A command's output and the model's arguments must not pass as the words of the user or
        // of policy.
        let has_commands = pieces.len() > 1;
        let has_others_words = !arguments.is_empty() && caller != skill.origin;
        let origin = if has_commands || has_others_words {
            Origin::Project
        } else {
            skill.origin
        };
        let mut attachments = Vec::new();
        for mention in mentions(&prose) {
            attachments.extend(attachment(agent, skill, &mention));
        }
        let instructions = Note::new(Kind::Skill, origin, file, text);
        Ok(Self {
            instructions: Guidance::of(agent).cut_to_fit(instructions),
            attachments,
        })
    }
}

/// The variables that Claude Code gives a skill.
fn variables(agent: &Agent, skill: &Skill) -> [(&'static str, String); 4] {
    [
        ("CLAUDE_SKILL_DIR", skill.dir().display().to_string()),
        (
            "CLAUDE_PROJECT_DIR",
            agent.host().dirs.root.display().to_string(),
        ),
        ("CLAUDE_SESSION_ID", agent.id().to_owned()),
        (
            "CLAUDE_EFFORT",
            agent.facts().effort().unwrap_or_default().to_owned(),
        ),
    ]
}

/// Runs one inline command, and returns its output.
async fn run_inline(agent: &Agent, script: &str, has_models_words: bool) -> Result<String> {
    ensure_allowed(agent, script, has_models_words).await?;
    let running = Running::spawn(agent.shared().guard.shell(script)?)?;
    let mut capture = Capture::default();
    let finished = running.finish(|bytes| capture.push(bytes));
    let Ok(exit) = tokio::time::timeout(COMMAND_TIMEOUT, finished).await else {
        bail!("timed out after {} seconds", COMMAND_TIMEOUT.as_secs());
    };
    let code = exit?;
    let printed = capture.text();
    let output = agent.host().secrets.scrub(printed.trim_end());
    // A silent 1 is how grep, test and diff say "no".
    ensure!(
        code == 0 || (code == 1 && output.is_empty()),
        "failed with exit code {code}: {}",
        clip(&output, MOST_ERROR_CHARS)
    );
    Ok(clip(&output, MOST_OUTPUT_CHARS).into_owned())
}

/// A trusted skill's own commands need no allow rule, as hooks need none. One with the model's
/// words in it does.
async fn ensure_allowed(agent: &Agent, script: &str, has_models_words: bool) -> Result<()> {
    let input = json!({"command": script});
    let access = Access::Shell {
        script: script.to_owned(),
        dir: agent.host().dirs.cwd.clone(),
    };
    let guard = &agent.shared().guard;
    let reason = match guard
        .check("Bash", &input, &access, agent.role().read_only)
        .await
    {
        Verdict::Allow => return Ok(()),
        Verdict::Ask { .. } if !has_models_words => return Ok(()),
        Verdict::Ask { reason, .. } | Verdict::AskEachTime(reason) => reason,
        Verdict::Deny(reason) => bail!("refused: {reason}"),
    };
    let question = ChoiceQuestion {
        title: "Run this command for a skill?".to_owned(),
        detail: script.to_owned(),
        options: vec!["Yes".to_owned(), "No".to_owned()],
    };
    let answer = agent.ask(question).await;
    ensure!(answer == Some(ChoiceAnswer::Chose(0)), "refused: {reason}");
    Ok(())
}

/// The file that `mention` names, from the working directory or the skill's own, if it may be read
/// without asking.
fn attachment(agent: &Agent, skill: &Skill, mention: &str) -> Option<Note> {
    let dirs = &agent.host().dirs;
    let mut candidates = readings(mention)
        .into_iter()
        .flat_map(|name| [dirs.absolute(name), skill.dir().join(name)]);
    let path = candidates.find(|path| path.is_file())?;
    let loader = Guidance::of(agent).loader();
    match agent.shared().guard.check_read(&path) {
        Verdict::Allow => {
            let text = loader.text(&path)?;
            Some(Note::new(
                Kind::Reminder,
                Origin::Tool,
                dirs.name(&path),
                text,
            ))
        }
        Verdict::Ask { reason, .. } | Verdict::AskEachTime(reason) | Verdict::Deny(reason) => {
            loader.warn_skipped(&path, reason);
            None
        }
    }
}
