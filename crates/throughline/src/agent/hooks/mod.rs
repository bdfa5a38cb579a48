//! The moments at which hooks run, and what is done with their replies.

mod tools;

use anyhow::Result;
use serde_json::{Value, json};
use throughline_context::{Event, Kind, Message, Note, Origin};

use super::{Agent, Notice};
use crate::base::digest;
use crate::base::text::clip;
use crate::guard::hooks::{Event as Moment, Hook, Reply};
use crate::guard::trust;
use crate::store::facts::Fact;

const ENV_FILE: &str = "hook-env.sh";
/// Longer output is saved in a file, and the model is shown its start.
const MOST_CHARS: usize = 10_000;
const PREVIEW_CHARS: usize = 2_000;
const MOST_OVERRULED_STOPS: u32 = 8;

impl Agent {
    pub(super) async fn session_started(&mut self, source: &str) -> Result<()> {
        let (shared, env_file) = (&self.shared, self.transcript.dir().join(ENV_FILE));
        shared
            .guard
            .warnings
            .iter()
            .chain(&shared.hooks.warnings)
            .for_each(|warning| shared.warn(warning));
        let skipped = if shared.host.trusted {
            Vec::new()
        } else {
            trust::withheld(&shared.host.dirs, &shared.host.settings)
        };
        if !skipped.is_empty() {
            shared.warn(format!(
                "this folder is not trusted (see --trust), so these were skipped: {}",
                skipped.join("; ")
            ));
        }
        shared.guard.open_for_reading(self.transcript.dir());
        // What an earlier launch's hooks exported must not outlive those hooks.
        let _ = std::fs::remove_file(&env_file);
        self.start_hooks(source).await
    }

    async fn start_hooks(&mut self, source: &str) -> Result<()> {
        let fields = || json!({"source": source, "model": self.context().model().id});
        let replies = self.fire(Moment::SessionStart, source, fields).await;
        let env_file = self.transcript.dir().join(ENV_FILE);
        self.shared
            .guard
            .start_shells_with(Some(env_file).filter(|file| file.exists()));
        self.keep(Moment::SessionStart, &replies)
    }

    pub(super) async fn session_ending(&self, reason: &str) {
        self.fire(Moment::SessionEnd, reason, || json!({"reason": reason}))
            .await;
    }

    /// Adds the user's message to the conversation, or returns why it was turned away.
    pub(super) async fn hear(&mut self, mut message: Message) -> Result<Option<String>> {
        let mut replies = self
            .fire(
                Moment::UserPromptSubmit,
                "",
                || json!({"prompt": message.text}),
            )
            .await;
        let refusal =
            blocked(&replies).map(|reason| format!("a hook blocked the prompt: {reason}"));
        if let Some(refusal) = self.shared.hooks.halt.take().or(refusal) {
            replies.iter_mut().for_each(|reply| reply.context = None);
            self.keep(Moment::UserPromptSubmit, &replies)?;
            return Ok(Some(refusal));
        }
        let files = super::mentions::Attachments::read(self, &mut message).await?;
        self.record(Event::User(message))?;
        files.record(self)?;
        self.keep(Moment::UserPromptSubmit, &replies).map(|()| None)
    }

    /// Hears what was typed meanwhile, in order. Returns whether there was anything.
    pub(super) async fn hear_queued(&mut self) -> Result<bool> {
        let mut heard = false;
        let Some(inbox) = self.inbox.clone() else {
            return Ok(false);
        };
        // A message leaves the inbox only once it is in the log, so an interrupt cannot lose it.
        while let Some(message) = inbox.next_message() {
            heard = true;
            let text = message.text.clone();
            let refusal = self.hear(message).await?;
            inbox.mark_delivered();
            self.notify(Notice::Taken(text));
            if let Some(refusal) = refusal {
                self.notify(Notice::Warning(refusal));
            }
        }
        Ok(heard)
    }

    pub(super) async fn compaction_is_blocked(
        &mut self,
        trigger: &str,
        focus: Option<&str>,
    ) -> Result<Option<String>> {
        let fields = || json!({"trigger": trigger, "custom_instructions": focus.filter(|focus| !focus.is_empty())});
        let replies = self.fire(Moment::PreCompact, trigger, fields).await;
        self.keep(Moment::PreCompact, &replies)
            .map(|()| blocked(&replies))
    }

    pub(super) async fn compacted(&mut self, trigger: &str) -> Result<()> {
        let memo = || {
            self.context()
                .notes(Kind::Memo)
                .last()
                .map(|memo| memo.text.clone())
        };
        let replies = self
            .fire(
                Moment::PostCompact,
                trigger,
                || json!({"trigger": trigger, "compact_summary": memo()}),
            )
            .await;
        self.keep(Moment::PostCompact, &replies)?;
        if self.role.is_main() {
            self.start_hooks("compact").await
        } else {
            Ok(())
        }
    }

    /// Whether a hook wants the work to go on, having told the model why. It has done so `times` before in this turn.
    pub(super) async fn stop_is_overruled(&mut self, last_words: &str, times: u32) -> Result<bool> {
        let moment = if self.role.is_main() {
            Moment::Stop
        } else {
            Moment::SubagentStop
        };
        let fields = || {
            let mut fields =
                json!({"stop_hook_active": times > 0, "last_assistant_message": last_words});
            if moment == Moment::SubagentStop {
                fields["agent_transcript_path"] = json!(self.transcript.path().to_string_lossy());
            }
            fields
        };
        let mut replies = self
            .fire(
                moment,
                self.role.kind.as_deref().unwrap_or_default(),
                fields,
            )
            .await;
        let halt = self.halt_reason();
        let overruled = blocked(&replies).is_some() && halt.is_none();
        let goes_on = overruled && times < MOST_OVERRULED_STOPS;
        if let Some(reason) = halt {
            self.notify(Notice::Info(reason));
        } else if overruled && !goes_on {
            self.notify(Notice::Warning(format!(
                "a {moment} hook has blocked {times} stops in a row; stopping anyway"
            )));
        }
        if goes_on {
            pass_on_objections(&mut replies, "Do not stop yet");
        }
        self.keep(moment, &replies).map(|()| goes_on)
    }

    /// Why a hook has halted everything, if one has. Subagents leave it for the main agent to see too.
    pub(super) fn halt_reason(&self) -> Option<String> {
        let halt = &self.shared.hooks.halt;
        if self.role.is_main() {
            halt.take()
        } else {
            halt.borrow().clone()
        }
    }

    async fn fire(
        &self,
        moment: Moment,
        subject: &str,
        fields: impl FnOnce() -> Value,
    ) -> Vec<Reply> {
        self.run_hooks(moment, &self.shared.hooks.matching(moment, subject), fields)
            .await
    }

    /// Runs `hooks`, and tells the user whatever is for them.
    async fn run_hooks(
        &self,
        moment: Moment,
        hooks: &[&Hook],
        fields: impl FnOnce() -> Value,
    ) -> Vec<Reply> {
        if hooks.is_empty() {
            return Vec::new();
        }
        let (shared, mut input) = (&self.shared, fields());
        // A subagent's directory is `agents/ID` in that of whoever started it.
        let is_main = |dir: &&std::path::Path| {
            !dir.parent()
                .is_some_and(|parent| parent.ends_with("agents"))
        };
        let session = self
            .transcript
            .dir()
            .ancestors()
            .step_by(2)
            .find(is_main)
            .unwrap_or(self.transcript.dir());
        input["session_id"] = json!(session.file_name().unwrap_or_default().to_string_lossy());
        input["transcript_path"] = json!(
            session
                .join(crate::store::TRANSCRIPT_FILE)
                .to_string_lossy()
        );
        input["cwd"] = json!(shared.host.dirs.cwd.to_string_lossy());
        input["permission_mode"] = json!(shared.guard.mode().name());
        input["hook_event_name"] = json!(moment.to_string());
        if let Some(kind) = &self.role.kind {
            (input["agent_id"], input["agent_type"]) = (json!(self.id()), json!(kind));
        }
        let replies = shared
            .hooks
            .run(hooks, &input, &session.join(ENV_FILE), &shared.host.secrets)
            .await;
        let cannot_block = matches!(
            moment,
            Moment::SessionStart | Moment::PostCompact | Moment::SessionEnd
        );
        for reply in &replies {
            let objection = reply
                .block
                .as_ref()
                .filter(|_| cannot_block)
                .map(|reason| format!("said: {reason}"));
            if let Some(problem) = reply.failure.clone().or(objection) {
                let problem = clip(&problem, PREVIEW_CHARS);
                self.notify(Notice::Warning(format!(
                    "the {moment} hook `{}` {problem}",
                    reply.hook
                )));
            }
            if let Some(message) = &reply.message {
                self.notify(Notice::Info(clip(message, MOST_CHARS).into_owned()));
            }
        }
        replies
    }

    fn keep(&mut self, moment: Moment, replies: &[Reply]) -> Result<()> {
        self.events_of(moment, replies)
            .into_iter()
            .try_for_each(|event| self.record(event))
    }

    /// For each reply, a record of the run and whatever it has for the model.
    fn events_of(&self, moment: Moment, replies: &[Reply]) -> Vec<Event> {
        let mut events = Vec::new();
        for reply in replies {
            let run = json!({
                "event": moment.to_string(),
                "command": reply.hook,
                "exit_code": reply.exit_code,
                "blocked": reply.block.as_deref().map(|reason| clip(reason, PREVIEW_CHARS)),
                "failure": reply.failure,
                "updated_input": reply.new_input,
            });
            events.push(Fact::HookRun(run).into());
            let context = reply
                .context
                .as_ref()
                .filter(|_| !matches!(moment, Moment::PreCompact | Moment::PostCompact));
            let note = |text: &String| {
                Note::new(
                    Kind::Reminder,
                    Origin::Hook,
                    moment.to_string(),
                    self.abridged(text),
                )
            };
            events.extend(context.map(note).map(Event::Note));
        }
        events
    }

    fn abridged(&self, text: &str) -> String {
        if text.chars().nth(MOST_CHARS).is_none() {
            return text.to_owned();
        }
        let path = self
            .transcript
            .dir()
            .join("hooks")
            .join(digest(text.as_bytes()));
        let rest = match crate::store::write_private(&path, text.as_bytes()) {
            Ok(()) => format!("All {} bytes are in {}", text.len(), path.display()),
            Err(error) => format!("The rest could not be saved: {error}"),
        };
        format!(
            "(This is only the start. {rest})\n{}",
            clip(text, PREVIEW_CHARS)
        )
    }
}

/// Every reason that was given for blocking, if any was.
fn blocked(replies: &[Reply]) -> Option<String> {
    let reasons: Vec<_> = replies
        .iter()
        .filter_map(|reply| reply.block.as_deref())
        .collect();
    (!reasons.is_empty()).then(|| clip(&reasons.join("\n"), MOST_CHARS).into_owned())
}

/// Where nothing is left to prevent, a block is a message to the model.
fn pass_on_objections(replies: &mut [Reply], heading: &str) {
    for reply in replies {
        if let Some(reason) = &reply.block {
            reply.context = Some(format!(
                "{heading}: {reason}\n{}",
                reply.context.take().unwrap_or_default()
            ));
        }
    }
}
