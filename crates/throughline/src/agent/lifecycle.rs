//! Opening a conversation, new or resumed, and leaving it in order.

use std::rc::Rc;

use anyhow::{Result, ensure};
use throughline_context::{Event, Fate, Kind, Note, Origin, Outcome, Policy, Setup};

use super::delegate::Role;
use super::{Agent, Shared};
use crate::base::now;
use crate::store::facts::Fact;
use crate::store::{Transcript, sessions};
use crate::tools::{self, SMALL_WINDOW};
use crate::transport::Provider;

pub enum Start {
    New,
    /// The conversation with this id, or else the latest here. With `fork`, a copy of it.
    Resume {
        id: Option<String>,
        fork: bool,
    },
}

impl Agent {
    pub async fn open(shared: Rc<Shared>, start: Start) -> Result<Self> {
        let (dirs, secrets) = (&shared.host.dirs, shared.host.secrets.clone());
        let Start::Resume { id, fork } = start else {
            // The provider comes first, so that a missing key leaves nothing on disk.
            let provider = shared.host.provider_for(None).await?;
            let transcript = Transcript::create(&sessions::home(dirs), &dirs.cwd, secrets)?;
            return Self::begin(shared, transcript, provider, "startup").await;
        };
        let session = id.map_or_else(|| sessions::latest(dirs), |id| sessions::find(dirs, &id))?;
        if !session.dir.starts_with(sessions::home(dirs)) {
            shared
                .warn("this conversation was started in another directory; its relative paths now start from this one");
        }
        let (transcript, damage) = match fork {
            true => Transcript::branch(
                &session.dir,
                &sessions::home(dirs),
                &dirs.cwd,
                secrets,
                |_| true,
            )?
            .with_damage(),
            false => Transcript::open(&session.dir, &dirs.cwd, secrets)?,
        };
        damage.into_iter().for_each(|damage| shared.warn(damage));
        let provider = shared.host.provider_for(Some(transcript.context())).await?;
        Self::begin(shared, transcript, provider, "resume").await
    }

    /// Makes the main agent for `transcript`. `source` is what SessionStart hooks are told.
    pub async fn begin(
        shared: Rc<Shared>,
        transcript: Transcript,
        provider: Provider,
        source: &str,
    ) -> Result<Self> {
        let role = Role::main(shared.host.options.max_turns);
        let unused = transcript
            .is_disposable()
            .then(|| transcript.dir().to_owned());
        let ready = async {
            let mut agent = Self::new(shared, transcript, Rc::new(provider), role)?;
            agent.set_up()?;
            agent.restore_mode();
            agent.settle()?;
            agent.session_started(source).await?;
            Ok(agent)
        };
        ready
            .await
            .inspect_err(|_| _ = unused.map(std::fs::remove_dir_all))
    }

    pub fn new(
        shared: Rc<Shared>,
        transcript: Transcript,
        provider: Rc<Provider>,
        role: Role,
    ) -> Result<Self> {
        let (inbox, jobs, watch, delegated) = Default::default();
        let monitor = super::monitor::Monitor::new(&shared.host.settings)?;
        let mut agent = Self {
            host: Rc::clone(&shared.host),
            shared,
            transcript,
            provider,
            role,
            policy: Policy::default(),
            inbox,
            jobs,
            watch,
            monitor,
            delegated,
        };
        agent.adopt_model()?;
        Ok(agent)
    }

    /// Fixes the tools, system prompt and preamble, unless the log already has.
    pub fn set_up(&mut self) -> Result<()> {
        let appended = self
            .host
            .options
            .append_system_prompt
            .clone()
            .filter(|_| self.role.is_main());
        if self.context().tools().is_empty() {
            let mut tools = tools::definitions(self.context().window());
            tools.retain(|tool| self.role.may_use(&tool.name));
            let system = self
                .system_prompt()?
                .into_iter()
                .chain(appended.clone())
                .collect();
            let preamble = self.preamble()?;
            self.record(Event::Setup(Setup::new(tools, system, preamble)))?;
            self.set_fact(Fact::AppendedSystemPrompt(appended.unwrap_or_default()))?;
            return self.check_room();
        }
        // The system prompt is frozen, so a new addition to it has to be a message.
        if let Some(text) = appended
            && self.set_fact(Fact::AppendedSystemPrompt(text.clone()))?
        {
            self.pin_and_show(Note::new(
                Kind::Reminder,
                Origin::System,
                "--append-system-prompt",
                text,
            ))?;
        }
        Ok(())
    }

    /// The block that every user shares, then what this one has chosen.
    fn system_prompt(&self) -> Result<Vec<String>> {
        let style = self.output_style()?.filter(|_| self.role.is_main());
        if self.context().window() <= SMALL_WINDOW {
            let own = style.map(|(text, _)| text).or(self.role.prompt.clone());
            return Ok([include_str!("../prompts/brief.md").to_owned()]
                .into_iter()
                .chain(own)
                .collect());
        }
        let shared = concat!(
            include_str!("../prompts/system.md"),
            "\n",
            include_str!("../prompts/authority.md")
        );
        let codes = style.as_ref().is_none_or(|(_, keeps_coding)| *keeps_coding)
            && self.role.prompt.is_none();
        let shared = if codes {
            format!("{shared}\n{}", include_str!("../prompts/coding.md"))
        } else {
            shared.to_owned()
        };
        Ok([shared]
            .into_iter()
            .chain(style.map(|(text, _)| text))
            .chain(self.role.prompt.clone())
            .collect())
    }

    /// What precedes the conversation, as it is now. The facts come last, since only they differ between conversations.
    pub fn preamble(&self) -> Result<Vec<Note>> {
        let mut notes = self.standing_instructions()?;
        crate::guard::authority::resolve(&mut notes);
        notes.extend(self.agent_listing());
        notes.extend(self.server_listing());
        notes.push(self.session_facts());
        Ok(notes)
    }

    fn check_room(&self) -> Result<()> {
        let (context, policy) = (self.context(), Policy::default());
        let (needed, room) = (context.tokens(), context.compaction_point(&policy));
        let largest = context
            .items()
            .into_iter()
            .filter(|item| item.fate == Fate::Reloaded)
            .max_by_key(|item| item.tokens);
        let largest = largest.map(|item| {
            format!(
                "; the largest file is {} ({} tokens)",
                item.source, item.tokens
            )
        });
        let problem = format!(
            "the tools, system prompt and instructions take {needed} tokens of a {} window{}",
            context.window(),
            largest.unwrap_or_default()
        );
        ensure!(
            needed <= room.times(0.9) && context.plan(now(), &policy).is_ok(),
            "{problem}. Shorten it, or use a larger window."
        );
        if needed > room.times(0.6) {
            self.shared.warn(problem);
        }
        Ok(())
    }

    /// Shows `note` now, and restates it after every fold.
    pub fn pin_and_show(&mut self, note: Note) -> Result<()> {
        self.record(Event::Pin(note.clone()))?;
        self.note(note)
    }

    /// Answers the calls that an interruption or a crash left open. They are never run again.
    pub fn settle(&mut self) -> Result<()> {
        self.context()
            .pending_calls()
            .into_iter()
            .try_for_each(|call| self.record(Event::Result(Outcome::interrupted(call.id))))
    }

    /// Ends the conversation's part in this launch. `reason` is what SessionEnd hooks are told.
    pub async fn close(&mut self, reason: &str) -> Result<()> {
        self.jobs = Default::default();
        let settled = self.settle();
        self.session_ending(reason).await;
        if self.transcript.is_disposable() {
            let _ = std::fs::remove_dir_all(self.transcript.dir());
        }
        settled
    }
}
