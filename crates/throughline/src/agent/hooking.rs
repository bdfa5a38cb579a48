//! Between an agent and its hooks: who is calling, and what becomes of what they report.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use throughline_context::{Call, Context, Event, Message, Note, Purpose, Setup};
use tokio::task::JoinHandle;

use super::{Agent, Notice, Shared};
use crate::base::now;
use crate::guard::{Access, Mode, Verdict};
use crate::hooks::{
    AskModel, Caller, CallingSubagent, FileTexts, FinishedCall, HookReport, ModelQuery, Remark,
};
use crate::tools::{Invocation, Output};
use crate::transport::Provider;

/// How long Claude Code waits for the user's next message before it notifies them.
const IDLE_AFTER: Duration = Duration::from_secs(60);
/// What a prompt hook's request is for, on the bill.
const PURPOSE: &str = "hook";

pub(super) fn caller(agent: &Agent) -> Caller {
    let own_dir = agent.transcript.dir();
    let subagent = agent.role.kind.as_ref().map(|kind| CallingSubagent {
        id: agent.id().to_owned(),
        kind: kind.clone(),
        dir: own_dir.to_owned(),
    });
    let session_dir = agent.role.main_dir.as_deref().unwrap_or(own_dir);
    Caller {
        session_dir: session_dir.to_owned(),
        subagent,
        model: agent.context().model().id.clone(),
        effort: agent.provider.effort.clone(),
        window: agent.context().window(),
        own_hooks: agent.role.hooks.clone(),
        server_sources: agent.host.servers.sources(),
        ask_model: model_asker(agent),
    }
}

fn model_asker(agent: &Agent) -> AskModel {
    let shared = Rc::clone(&agent.shared);
    let provider = Rc::clone(&agent.provider);
    Rc::new(move |query| ask_model(Rc::clone(&shared), Rc::clone(&provider), query).boxed_local())
}

async fn ask_model(
    shared: Rc<Shared>,
    mut provider: Rc<Provider>,
    query: ModelQuery,
) -> Result<String> {
    if let Some(name) = &query.model {
        // A hook written for Claude Code names Claude's models, whichever provider is in use.
        match shared.host.provider(name, None).await {
            Ok(named) => provider = Rc::new(named),
            Err(error) => shared.warn(format!(
                "a prompt hook runs on the conversation's model: {error:#}"
            )),
        }
    }
    let model = &provider.choice.model;
    let mut context = Context::new();
    let setup = Setup::default().with_system(query.system);
    let _ = context.record(now(), Event::Setup(setup));
    let _ = context.record(now(), Event::Model(model.clone()));
    let _ = context.record(now(), Event::User(Message::new(query.message)));

    let request = context.request(now());
    let purpose = Purpose::Question(PURPOSE.to_owned());
    let reply = provider.send(&request, purpose, &|_| {}).await;
    let reply = reply.map_err(|refusal| anyhow!("{refusal}"))?;
    if let Some(usage) = &reply.usage {
        shared.bill(model, PURPOSE, usage);
    }
    Ok(reply.text())
}

/// What the hooks say of `call`, if anything: the PreToolUse ones, and then, if it would need
/// approval, the PermissionRequest ones. They may replace its input.
pub(super) async fn opinion_of(agent: &mut Agent, call: &mut Call) -> Result<Option<Verdict>> {
    let shared = Rc::clone(&agent.shared);
    let caller = caller(agent);
    let Some(access) = access_of(agent, call) else {
        return Ok(None);
    };
    let said = shared.hooks.before_tool(&caller, call, &access).await;
    pass_on(agent, said.report)?;
    let opinion = said.hook_verdict;

    let is_open =
        !matches!(opinion, Some(Verdict::Deny(_))) && shared.guard.mode() != Mode::DontAsk;
    if !is_open
        || !shared
            .hooks
            .answers_permission_requests(&caller, &call.name)
    {
        return Ok(opinion);
    }
    let Some(access) = access_of(agent, call) else {
        return Ok(opinion);
    };
    let read_only = agent.role.read_only;
    let by_rules = shared
        .guard
        .check(&call.name, &call.input, &access, read_only)
        .await;
    let rules = match (&opinion, by_rules) {
        (_, Verdict::Deny(_)) => return Ok(opinion),
        (_, Verdict::AskEachTime(_)) | (Some(Verdict::AskEachTime(_)), _) => Vec::new(),
        (None, Verdict::Ask { rules, .. }) => rules,
        _ => return Ok(opinion),
    };
    let said = shared
        .hooks
        .before_asking(&caller, call, &access, &rules)
        .await;
    pass_on(agent, said.report)?;
    Ok(said.hook_verdict.or(opinion))
}

/// `None` if the call's input is not valid.
fn access_of(agent: &Agent, call: &Call) -> Option<Access> {
    let invocation = Invocation::parse(call).ok()?;
    Some(invocation.access(&agent.host.dirs, agent.context()))
}

/// Shows a call's output to the hooks, which may replace it and add to it.
pub(super) async fn check_output(agent: &Agent, call: &Call, access: &Access, output: &mut Output) {
    let shared = &agent.shared;
    let caller = caller(agent);
    let file = output.edit.as_ref().map(|edit| FileTexts {
        before: edit.old.as_deref(),
        after: &edit.new,
    });
    let finished = FinishedCall {
        call,
        access,
        file,
        duration: output.duration,
    };
    if shared.interrupt.check().is_ok() {
        let hooks = shared
            .hooks
            .after_tool(&caller, &finished, &mut output.outcome);
        if let Ok(report) = shared.interrupt.unless_raised(hooks).await {
            tell_user(agent, report.remarks);
            output.events.extend(report.events);
            return;
        }
    }
    shared
        .hooks
        .withhold_unchecked(&caller, call, &mut output.outcome);
}

/// Passes on what the hooks that run in the background have said. It is for the main agent.
pub(super) fn pass_on_finished(agent: &mut Agent) -> Result<()> {
    if !agent.role.is_main() {
        return Ok(());
    }
    let report = agent.shared.hooks.take_finished(&caller(agent));
    pass_on(agent, report)
}

/// Starts the Notification hooks for a question that the user is about to be asked.
pub(super) async fn announce_question(agent: &Agent, tool: &str) {
    let message = format!("Throughline needs your permission to use {tool}");
    let hooks = &agent.shared.hooks;
    hooks
        .notification(&caller(agent), "permission_prompt", &message)
        .await;
}

/// Starts the Notification hooks once the user has been away for a while, unless it is dropped.
pub struct IdleAlarm(JoinHandle<()>);

impl IdleAlarm {
    pub fn set(agent: &Agent) -> Self {
        let shared = Rc::clone(&agent.shared);
        let caller = caller(agent);
        Self(tokio::task::spawn_local(async move {
            tokio::time::sleep(IDLE_AFTER).await;
            let message = "Throughline is waiting for your input";
            shared
                .hooks
                .notification(&caller, "idle_prompt", message)
                .await;
        }))
    }
}

impl Drop for IdleAlarm {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Tells the user what is for them, and records what is for the log and the model.
pub(super) fn pass_on(agent: &mut Agent, report: HookReport) -> Result<()> {
    tell_user(agent, report.remarks);
    agent.record_all(report.events)
}

pub(super) fn tell_user(agent: &Agent, remarks: Vec<Remark>) {
    for remark in remarks {
        agent.notify(match remark {
            Remark::Info(text) => Notice::Info(text),
            Remark::Warning(text) => Notice::Warning(text),
        });
    }
}

/// Whether a Stop hook wants the work to go on. If so, the model has been told why. `times` is how
/// often that has happened before in this turn.
pub(super) async fn objects_to_stop(
    agent: &mut Agent,
    last_words: &str,
    times: u32,
) -> Result<bool> {
    let hooks = &agent.shared.hooks;
    let stop = hooks.before_stop(&caller(agent), last_words, times).await;
    pass_on(agent, stop.report)?;
    let objects = !stop.objections.is_empty();
    for note in stop.objections {
        agent.record(Event::Note(Note::objection(note.source, note.text)))?;
    }
    Ok(objects)
}
