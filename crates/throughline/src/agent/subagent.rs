//! Subagents: a task run in a window of its own, or on a fork of its parent's. Only the report
//! comes back.

use std::path::Path;
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Result, ensure};
use throughline_context::{ChangedFile, Dollars, Effect, Event, Message, Note, Outcome, quote};

use super::agent_types::{self, FORK};
use super::workplace::Workplace;
use super::{Agent, End, Interrupted, Notice, Role, Source, effects, hooking, setup};
use crate::project::AgentDefinition;
use crate::store::facts::Fact;
use crate::store::{Transcript, sessions};
use crate::tools::Output;
use crate::tools::conversation::Delegation;
use crate::transport::Provider;

/// An agent that has been given its brief. It borrows nothing from its parent, which can therefore
/// record one subagent's report while others work.
pub(super) struct Subagent {
    agent: Agent,
    workplace: Workplace,
}

/// What a subagent leaves, whether or not it finished.
pub(super) struct SubagentReport {
    output: Output,
    /// Including that of its own subagents.
    cost: Dollars,
    /// By their absolute paths, since it may have worked in a worktree.
    changed: Vec<ChangedFile>,
    /// What the user typed at its permission prompts.
    users_words: Vec<Message>,
}

/// Runs one subagent to its end. `call` is the id that its notices are shown under.
pub async fn delegate(parent: &Agent, delegation: Delegation, call: &str) -> Result<Output> {
    let subagent = Subagent::start(parent, &delegation, call).await?;
    Ok(subagent.run().await.into_output(parent))
}

/// Records the `output` of a subagent that the user started, so that there is no call to answer.
/// Returns the report, which is an error if the subagent did not finish.
pub fn record_report(parent: &mut Agent, source: String, output: Output) -> Result<String> {
    parent.record_all(output.events)?;
    let report = output.outcome.text;
    let mut note = Note::report(source, &report);
    note.changed = output.outcome.changed;
    parent.note(note)?;
    parent.shared.interrupt.check()?;
    ensure!(!output.outcome.is_error, "{report}");
    Ok(report)
}

/// Has a message of the user's go back with the report, if `agent` is a subagent.
pub(super) fn keep_for_parent(agent: &Agent, message: &Message) {
    if !agent.role.is_main() {
        agent.users_words.borrow_mut().push(message.clone());
    }
}

impl Subagent {
    pub async fn start(parent: &Agent, delegation: &Delegation, call: &str) -> Result<Self> {
        ensure!(!delegation.prompt.trim().is_empty(), "the prompt is empty");
        let definition = agent_types::find(parent, delegation.kind())?;
        let is_fork = definition.name == FORK;
        // A fork is only worth having if it reads its parent's cache.
        let provider = if is_fork {
            Rc::clone(&parent.provider)
        } else {
            choose_provider(parent, delegation, &definition).await?
        };

        let workplace = Workplace::open(parent, &definition).await?;
        let mut role = parent
            .role
            .child(&definition, call, parent.transcript.dir());
        role.hooks = workplace.hooks.clone();
        match brief(parent, &workplace, provider, role, &delegation.prompt).await {
            Ok(agent) => Ok(Self { agent, workplace }),
            Err(error) => {
                workplace.close().await;
                Err(error)
            }
        }
    }

    pub async fn run(self) -> SubagentReport {
        let mut agent = self.agent;
        let started = Instant::now();
        // The box ends the recursion in the future's type: work runs calls, which run subagents.
        let finish = Box::pin(agent.work()).await;

        let totals = agent.context().totals();
        let cost = totals.cost + agent.facts().delegated_cost();
        let tokens = totals.usage.prompt() + totals.usage.output;
        let mut trailer = format!("(agent {}: {tokens} tokens, {cost})", agent.id());
        let changed = changed_files(&agent);
        let users_words = agent.users_words.take();
        // This ends its background commands, so that none writes to a worktree that is gone.
        let source = Source::of(&agent);
        let shared = Rc::clone(&agent.shared);
        drop(agent);
        if let Some(kept) = self.workplace.close().await {
            trailer += &format!("\n{kept}");
            shared.notify(&source, Notice::Info(kept));
        }
        let mut output = match finish {
            Ok(finish) if finish.end == End::Done => {
                Output::text(format!("{}\n{trailer}", finish.text))
            }
            Ok(finish) => Output::error(format!(
                "{}\n{trailer}\nThe subagent did not finish: {}",
                finish.text, finish.end
            )),
            Err(error) if error.is::<Interrupted>() => {
                Output::error(format!("{trailer}\n{}", Outcome::interrupted("").text))
            }
            Err(error) => Output::error(format!("{trailer}\nThe subagent failed: {error:#}")),
        };
        output.duration = started.elapsed();
        SubagentReport {
            output,
            cost,
            changed,
            users_words,
        }
    }
}

fn changed_files(agent: &Agent) -> Vec<ChangedFile> {
    let context = agent.context();
    let mut changed = Vec::new();
    for name in context.changed_files() {
        let path = agent.host.dirs.cwd.join(name);
        let digest = context.latest_digest(name).map(str::to_owned);
        changed.push(ChangedFile::new(path.to_string_lossy(), digest));
    }
    changed
}

/// Makes the agent, and gives it its `task`.
async fn brief(
    parent: &Agent,
    workplace: &Workplace,
    provider: Rc<Provider>,
    role: Role,
    task: &str,
) -> Result<Agent> {
    let shared = Rc::clone(&workplace.shared);
    let host = &shared.host;
    let kind = role.kind.clone().unwrap_or_default();
    let home = sessions::agents_home(parent.transcript.dir());
    let mut transcript = Transcript::create(&home, &host.dirs.cwd, host.secrets.clone())?;
    shared.guard.open_for_reading(transcript.dir());
    if kind == FORK {
        transcript.inherit(parent.context().fork());
        transcript.record(Event::Model(parent.context().model().clone()))?;
    }

    let mut agent = Agent::new(Rc::clone(&shared), transcript, provider, role)?;
    agent.set_fact(Fact::DelegatedCost(None))?;
    setup::set_up(&mut agent)?;
    agent.pin_and_show(Note::reminder(
        "subagent",
        include_str!("../prompts/subagent.md"),
    ))?;
    agent.record(Event::User(Message::new(quote(task))))?;

    let caller = hooking::caller(&agent);
    let hooks = shared.hooks.subagent_start(&caller, &kind);
    let report = shared.interrupt.unless_raised(hooks).await?;
    hooking::pass_on(&mut agent, report)?;
    Ok(agent)
}

impl SubagentReport {
    /// The result for `parent`, with the new sum of what its subagents have cost. Record it before
    /// taking the next report.
    pub fn into_output(self, parent: &Agent) -> Output {
        let sum = parent.facts().delegated_cost() + self.cost;
        let spent = Fact::DelegatedCost(Some(sum));
        let mut output = self.output;
        output.outcome.changed = self.changed;
        for file in &mut output.outcome.changed {
            file.path = parent.host.dirs.name(Path::new(&file.path));
        }
        // A fork starts out with its parent's changes.
        let context = parent.context();
        output.outcome.changed.retain(|file| {
            context.latest_digest(&file.path) != file.digest.as_deref()
                || !context.changed_files().any(|path| path == file.path)
        });
        let names: Vec<String> = output
            .outcome
            .changed
            .iter()
            .map(|file| file.path.clone())
            .collect();
        if !names.is_empty() {
            output.outcome.text += &format!("\n(It changed {}.)", effects::list(&names));
        }
        if !self.users_words.is_empty() {
            output.outcome.text += "\n(The user replied to it instead of approving a call. You \
                                    are shown their words too.)";
        }
        for message in self.users_words {
            keep_for_parent(parent, &message);
            output.events.push(Event::User(message));
        }
        output
            .with_effect(Effect::Report)
            .with_events([spent.into()])
    }
}

/// The model and effort that the call names, or else the definition, or else the parent's.
async fn choose_provider(
    parent: &Agent,
    delegation: &Delegation,
    definition: &AgentDefinition,
) -> Result<Rc<Provider>> {
    let model = delegation.model.as_deref().or(definition.model.as_deref());
    let model = model.filter(|name| !["", "inherit"].contains(name));
    let effort = delegation.effort.clone().or(definition.effort.clone());
    if model.is_none() && effort.is_none() {
        return Ok(Rc::clone(&parent.provider));
    }
    let model = model.unwrap_or(&parent.provider.choice.name);
    match parent.host.provider(model, effort).await {
        Ok(provider) => Ok(Rc::new(provider)),
        // A definition written for Claude Code names Claude's models, whichever provider is in use.
        Err(error) if delegation.model.is_none() => {
            parent.shared.warn(format!(
                "the agent {} runs on the conversation's model: {error:#}",
                definition.name
            ));
            Ok(Rc::clone(&parent.provider))
        }
        Err(error) => Err(error),
    }
}
