//! Runs skills and commands, for the model through the Skill tool and for the user as `/name`.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use throughline_context::{Event, Kind, Message, Note, Origin};

use super::{Agent, ChoiceAnswer, ChoiceQuestion, End, Finish};
use crate::base::process::{Capture, Running};
use crate::base::text::{clip, one_line};
use crate::guard::{Access, Verdict};
use crate::project::markdown::{mentions, readings};
use crate::project::skills::{self, Fork, NESTED_SUFFIX, Skill};
use crate::project::template::{self, Piece};
use crate::tools::conversation::Delegation;
use crate::tools::{Output, SMALL_WINDOW, skill};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
const MOST_OUTPUT_CHARS: usize = 30_000;

/// A skill made ready for one use.
struct Filled {
    instructions: Note,
    /// The files that it mentions as `@path`.
    attachments: Vec<Note>,
}

impl Agent {
    pub(super) fn has_skill_tool(&self) -> bool {
        self.role.may_use("Skill") && self.context().window() > SMALL_WINDOW
    }

    /// Read from disk each time, so that a skill can be used as soon as it is written.
    fn skills(&self) -> Vec<Skill> {
        let listed = self
            .context()
            .notes(Kind::Rule)
            .filter_map(|note| note.source.strip_suffix(NESTED_SUFFIX));
        let nested: Vec<_> = listed.map(|dir| self.host.dirs.cwd.join(dir)).collect();
        self.shared.loading(|loader| skills::load(loader, &nested))
    }

    pub(super) fn skill_listing(&self) -> Result<Option<Note>> {
        let window = self.context().window();
        self.shared.loading(|loader| {
            let skills = skills::load(loader, &[]);
            if window <= SMALL_WINDOW && skills.iter().any(|skill| skill.for_model) {
                self.shared.warn(format!(
                    "skills are not listed in a window of {window} tokens; /NAME still runs one"
                ));
            }
            if self.has_skill_tool() {
                skills::listing(loader, &skills, "skills", window)
            } else {
                Ok(None)
            }
        })
    }

    /// The name and description of each skill that the user can run.
    pub fn skill_commands(&self) -> Vec<(String, String)> {
        let command = |skill: Skill| {
            let hint = skill
                .hint
                .map(|hint| one_line(&hint, 60) + "  ")
                .unwrap_or_default();
            (skill.name, hint + &one_line(&skill.description, 100))
        };
        self.skills()
            .into_iter()
            .filter(|skill| skill.for_user)
            .map(command)
            .collect()
    }

    /// The Skill tool. Only the exact name will do, since that is what permission rules were checked against.
    pub(super) async fn load_skill(&self, input: skill::Input, call: &str) -> Result<Output> {
        let skills = self.skills();
        let Some(skill) = skills.iter().find(|skill| skill.name == input.skill) else {
            let names: Vec<_> = skills
                .iter()
                .filter(|skill| skill.for_model)
                .map(|skill| &*skill.name)
                .collect();
            bail!(
                "there is no skill named {}; the skills are [{}]",
                input.skill,
                names.join(", ")
            );
        };
        ensure!(
            skill.for_model,
            "only the user can run {0}, by typing /{0}",
            skill.name
        );
        let filled = self
            .fill(
                skill,
                input.args.unwrap_or_default().trim(),
                Origin::Assistant,
            )
            .await?;
        // An agent that may not delegate follows the skill itself.
        if let Some(fork) = skill.fork.as_ref().filter(|_| self.role.may_use("Agent")) {
            return self.run_forked(fork, filled, call).await;
        }
        let text = match self.shows(&filled.instructions) {
            true => format!("The skill {} is loaded above, unchanged.", skill.name),
            false => format!("The skill {} follows.", skill.name),
        };
        Ok(Output::text(text).with_events(self.news(filled)))
    }

    /// `None` if no skill or command has this name.
    pub(super) async fn skill_command(
        &mut self,
        name: &str,
        arguments: &str,
    ) -> Result<Option<Finish>> {
        let Some(skill) = skills::find(self.skills(), name) else {
            return Ok(None);
        };
        ensure!(
            skill.for_user,
            "only the model can use the skill {}: it sets `user-invocable: false`",
            skill.name
        );
        let filled = self.fill(&skill, arguments, Origin::User).await?;
        let typed = format!("/{} {arguments}", skill.name);
        if let Some(refusal) = self.hear(Message::new(typed.trim_end())).await? {
            return Ok(Some(Finish::ended(End::Stopped(refusal))));
        }
        let Some(fork) = &skill.fork else {
            self.news(filled)
                .into_iter()
                .try_for_each(|event| self.record(event))?;
            return self.work().await.map(Some);
        };
        let Output {
            outcome, events, ..
        } = self.run_forked(fork, filled, &skill.name).await?;
        events
            .into_iter()
            .try_for_each(|event| self.record(event))?;
        let source = format!(
            "report of the subagent that has carried out /{}",
            skill.name
        );
        self.note(Note::new(
            Kind::Reminder,
            Origin::Tool,
            source,
            &outcome.text,
        ))?;
        ensure!(!outcome.is_error, "{}", outcome.text);
        Ok(Some(Finish::done(outcome.text)))
    }

    fn news(
        &self,
        Filled {
            instructions,
            attachments,
        }: Filled,
    ) -> Vec<Event> {
        Some(instructions)
            .filter(|note| !self.shows(note))
            .into_iter()
            .chain(attachments)
            .map(Event::Note)
            .collect()
    }

    async fn run_forked(&self, fork: &Fork, filled: Filled, call: &str) -> Result<Output> {
        let mut model = fork.model.clone();
        // A skill written for Claude Code names Claude's models, whichever provider is in use here.
        if let Some(name) = &fork.model
            && let Err(error) = self.host.provider(name, None).await
        {
            self.shared.warn(format!(
                "{} runs on the conversation's model: {error:#}",
                filled.instructions.source
            ));
            model = None;
        }
        // A brief has the user's authority, so files go by name and the subagent reads them as data.
        let prompt = filled.instructions.text;
        let delegation = Delegation {
            prompt,
            subagent_type: fork.agent.clone(),
            model,
            effort: fork.effort.clone(),
        };
        let (input, access) = (
            json!({"subagent_type": delegation.kind()}),
            Access::Agent(delegation.kind().to_owned()),
        );
        if let Verdict::Deny(reason) =
            self.shared
                .guard
                .check("Agent", &input, &access, self.role.read_only)
        {
            bail!("the skill's subagent was refused: {reason}");
        }
        self.delegate(delegation, call).await
    }

    /// `caller` is who chose the arguments.
    async fn fill(&self, skill: &Skill, arguments: &str, caller: Origin) -> Result<Filled> {
        let (shared, file) = (&self.shared, self.host.dirs.name(&skill.path));
        let warn = |problem: String| shared.warn(format!("{file}: {problem}"));
        skill
            .ignored
            .iter()
            .for_each(|key| warn(format!("`{key}` has no effect in this skill")));
        let trusted = shared.host.trusted || skill.origin != Origin::Project;
        let distrust = |what| {
            warn(format!(
                "its {what} skipped, because this folder is not trusted (see --trust)"
            ))
        };
        if trusted {
            shared.guard.grant(&skill.allowed_tools);
            shared.guard.open_for_reading(skill.dir());
        } else if !skill.allowed_tools.is_empty() {
            distrust("`allowed-tools` are");
        }
        let variables = [
            ("CLAUDE_SKILL_DIR", skill.dir().display().to_string()),
            (
                "CLAUDE_PROJECT_DIR",
                shared.host.dirs.root.display().to_string(),
            ),
            ("CLAUDE_SESSION_ID", self.id().to_owned()),
            (
                "CLAUDE_EFFORT",
                self.provider.effort.clone().unwrap_or_default(),
            ),
        ];
        let pieces = template::fill(skill, arguments, &variables);
        let (mut text, mut prose) = (
            format!("Skill {}, from {file}:\n\n", skill.name),
            String::new(),
        );
        for piece in &pieces {
            match piece {
                Piece::Text(words) => [&mut text, &mut prose]
                    .into_iter()
                    .for_each(|whole| *whole += words),
                Piece::Command {
                    script,
                    has_arguments,
                } if trusted => {
                    let output = self
                        .run_inline(script, *has_arguments && caller != Origin::User)
                        .await;
                    text += &output.with_context(|| format!("{file}: the command `{script}`"))?;
                }
                Piece::Command { script, .. } => {
                    distrust("commands are");
                    text += &format!("(`{script}` was not run: this folder is not trusted)");
                }
            }
        }
        // A command's output and the model's arguments must not pass as the words of the user or of policy.
        let is_authored = pieces.len() == 1 && (arguments.is_empty() || caller == skill.origin);
        let origin = if is_authored {
            skill.origin
        } else {
            Origin::Project
        };
        let attachments = mentions(&prose)
            .iter()
            .filter_map(|mention| self.attachment(skill, mention))
            .collect();
        Ok(Filled {
            instructions: self.fitted(Note::new(Kind::Skill, origin, file, text)),
            attachments,
        })
    }

    /// A trusted skill's own commands need no allow rule, as hooks need none. One with the model's words in it does.
    async fn run_inline(&self, script: &str, has_models_words: bool) -> Result<String> {
        let guard = &self.shared.guard;
        match guard.check(
            "Bash",
            &json!({"command": script}),
            &Access::Shell(script.to_owned()),
            self.role.read_only,
        ) {
            Verdict::Deny(reason) => bail!("refused: {reason}"),
            Verdict::Ask { reason, rules } if has_models_words || rules.is_empty() => {
                let (title, options) = (
                    "Run this command for a skill?".to_owned(),
                    vec!["Yes".into(), "No".into()],
                );
                let answer = self
                    .ask(ChoiceQuestion {
                        title,
                        detail: script.to_owned(),
                        options,
                    })
                    .await;
                ensure!(answer == Some(ChoiceAnswer::Chose(0)), "refused: {reason}");
            }
            _ => {}
        }
        let (running, mut capture) = (Running::spawn(guard.shell(script)?)?, Capture::default());
        let exit =
            tokio::time::timeout(COMMAND_TIMEOUT, running.finish(|bytes| capture.push(bytes)))
                .await;
        let code = exit
            .ok()
            .with_context(|| format!("timed out after {} seconds", COMMAND_TIMEOUT.as_secs()))??;
        let output = clip(
            &self.host.secrets.scrub(capture.text().trim_end()),
            MOST_OUTPUT_CHARS,
        )
        .into_owned();
        // A silent 1 is how grep, test and diff say "no".
        ensure!(
            code == 0 || (code == 1 && output.is_empty()),
            "failed with exit code {code}: {}",
            clip(&output, 2000)
        );
        Ok(output)
    }

    fn attachment(&self, skill: &Skill, mention: &str) -> Option<Note> {
        let dirs = &self.host.dirs;
        let mut paths = readings(mention)
            .into_iter()
            .flat_map(|name| [dirs.absolute(name), skill.dir().join(name)]);
        let path = paths.find(|path| path.is_file())?;
        let input = json!({"file_path": path});
        self.shared.loading(|loader| {
            match self
                .shared
                .guard
                .check("Read", &input, &Access::Read(path.clone()), true)
            {
                Verdict::Allow => Some(Note::new(
                    Kind::Reminder,
                    Origin::Tool,
                    dirs.name(&path),
                    loader.text(&path)?,
                )),
                Verdict::Ask { reason, .. } | Verdict::Deny(reason) => loader.skip(&path, reason),
            }
        })
    }
}
