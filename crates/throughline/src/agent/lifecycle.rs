//! Opening a conversation, new or resumed, and leaving it in order.

use std::fs;
use std::rc::Rc;

use anyhow::Result;
use throughline_context::{Event, Policy};

use super::monitor::HitRateAlarm;
use super::{Agent, Role, Shared, hooking, model, plan_mode, role, setup, skills, takeover};
use crate::host::Host;
use crate::inspect::foreign;
use crate::store::labels;
use crate::store::{Transcript, sessions};
use crate::tools::jobs::Jobs;
use crate::transport::Provider;

#[derive(Clone)]
pub enum Start {
    New,
    /// The conversation with this id, or else the latest here. With `fork`, a copy of it.
    Resume {
        id: Option<String>,
        fork: bool,
    },
}

impl Agent {
    /// Makes the main agent of a conversation.
    pub async fn open(shared: Rc<Shared>, start: Start) -> Result<Self> {
        let host = &shared.host;
        match start {
            Start::New => {
                // The provider comes first, so that a missing key leaves nothing on disk.
                let provider = host.provider_for(None).await?;
                let transcript = first_transcript(host)?;
                give_title(&transcript, host)?;
                Self::begin(shared, transcript, provider, "startup").await
            }
            Start::Resume { id, fork } => {
                let transcript = reopen(&shared, id.as_deref(), fork).await?;
                give_title(&transcript, host)?;
                let provider = host.provider_for(Some(transcript.context())).await?;
                Self::begin(shared, transcript, provider, "resume").await
            }
        }
    }

    /// Makes the main agent for `transcript`. `source` is what SessionStart hooks are told.
    pub async fn begin(
        shared: Rc<Shared>,
        transcript: Transcript,
        provider: Provider,
        source: &str,
    ) -> Result<Self> {
        let dir = transcript.dir().to_owned();
        let is_disposable = transcript.is_disposable();
        let agent = start_main_agent(shared, transcript, provider, source).await;
        // A conversation that could not start, and holds nothing of the user's, leaves no trace.
        if agent.is_err() && is_disposable {
            let _ = fs::remove_dir_all(dir);
        }
        agent
    }

    pub fn new(
        shared: Rc<Shared>,
        transcript: Transcript,
        provider: Rc<Provider>,
        role: Role,
    ) -> Result<Self> {
        let mut agent = Self {
            host: Rc::clone(&shared.host),
            hit_rate_alarm: HitRateAlarm::new(shared.host.project.config().cache_hit_rate_warning),
            jobs: Jobs::new(Rc::clone(&shared.jobs)),
            shared,
            transcript,
            provider,
            role,
            policy: Policy::default(),
            inbox: None,
            repeats: Default::default(),
            watch: Default::default(),
            commands: Default::default(),
            structured: Default::default(),
            users_words: Default::default(),
        };
        model::record_provider_model(&mut agent)?;
        Ok(agent)
    }

    /// Ends the conversation's part in this launch. `reason` is what SessionEnd hooks are told.
    pub async fn close(&mut self, reason: &str) -> Result<()> {
        // Dropping the background commands ends them.
        drop(self.jobs.take());
        let answered = self.answer_open_calls();
        let recorded = skills::hooks::record(self);
        let caller = hooking::caller(self);
        let hooks = self.shared.hooks.session_end(&caller, reason);
        // An interrupt stops the hooks alone: the conversation still has to be left in order.
        if let Ok(report) = self.shared.interrupt.unless_raised(hooks).await {
            hooking::tell_user(self, report.remarks);
        }
        if self.transcript.is_disposable() {
            let _ = fs::remove_dir_all(self.transcript.dir());
        }
        answered.and(recorded)
    }
}

/// The log of the conversation `id`, or of the latest here. With `fork`, a copy of it. Another
/// agent's log, which `id` may be the path of, is always copied.
pub async fn reopen(shared: &Rc<Shared>, id: Option<&str>, fork: bool) -> Result<Transcript> {
    let dirs = &shared.host.dirs;
    if let Some(id) = id
        && let Some(log) = foreign::locate(dirs, id)?
    {
        return takeover::transcript_from(shared, &log, fork).await;
    }
    let home = sessions::home(dirs);
    let stored = match id {
        Some(id) => sessions::find(dirs, id)?,
        None => sessions::latest(dirs)?,
    };
    if !stored.dir.starts_with(&home) {
        shared.warn(
            "this conversation was started in another directory; its relative paths now start \
             from this one",
        );
    }
    let secrets = shared.host.secrets.clone();
    let (transcript, damage) = if fork || shared.host.options.keeps_no_transcript {
        first_transcript(&shared.host)?
            .fill_from(&stored.dir, |_| true)?
            .with_damage()
    } else {
        let opened = Transcript::open(&stored.dir, &dirs.cwd, secrets)?;
        sessions::adopt_if_moved(dirs, &stored);
        opened
    };
    if let Some(damage) = damage {
        shared.warn(damage);
    }
    Ok(transcript)
}

/// A new log for the conversation that a launch begins with, under the id that was asked for.
pub(super) fn first_transcript(host: &Host) -> Result<Transcript> {
    let id = host
        .options
        .session_id
        .unwrap_or_else(uuid::Uuid::new_v4)
        .to_string();
    if host.options.session_id.is_some() {
        anyhow::ensure!(
            sessions::find(&host.dirs, &id).is_err(),
            "there is already a conversation {id}; --resume goes on with it"
        );
    }
    Transcript::create_as(
        &id,
        &host.sessions_home(),
        &host.dirs.cwd,
        host.secrets.clone(),
    )
}

fn give_title(transcript: &Transcript, host: &Host) -> Result<()> {
    match &host.options.title {
        Some(title) => labels::set_title(transcript.dir(), &host.secrets.scrub(title)),
        None => Ok(()),
    }
}

async fn start_main_agent(
    shared: Rc<Shared>,
    transcript: Transcript,
    provider: Provider,
    source: &str,
) -> Result<Agent> {
    let role = Role::for_launch(&shared.host)?;
    let mut agent = Agent::new(Rc::clone(&shared), transcript, Rc::new(provider), role)?;
    role::carry_limits(&mut agent)?;
    if shared.host.options.context_window.is_some() {
        forget_learned_window(&mut agent)?;
    }
    setup::set_up(&mut agent)?;
    plan_mode::restore(&agent);
    agent.answer_open_calls()?;

    // Long outputs are saved beside the transcript, and the model is told to read them there.
    shared.guard.open_for_reading(agent.transcript.dir());
    let model = &agent.context().model().id;
    let caller = hooking::caller(&agent);
    let hooks = shared.hooks.session_start(&caller, source, model);
    // An interrupt stops the hooks alone, since the conversation before this one is closed by now.
    if let Ok(report) = shared.interrupt.unless_raised(hooks).await {
        hooking::pass_on(&mut agent, report)?;
    }
    skills::hooks::restore(&agent);
    Ok(agent)
}

/// The user's word on the window outranks what a refusal taught in an earlier launch.
fn forget_learned_window(agent: &mut Agent) -> Result<()> {
    let window = agent.context().model().window;
    if agent.context().window() < window {
        agent.record(Event::Limit {
            window,
            counted: None,
        })?;
    }
    Ok(())
}
