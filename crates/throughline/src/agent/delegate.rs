//! Subagents: a task run in a window of its own, or on a fork of this one. Only the report comes back.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use throughline_context::{Dollars, Effect, Event, Kind, Message, Note, Origin};

use super::{Agent, End, Finish};
use crate::base::text::one_line;
use crate::project::AgentDefinition;
use crate::store::facts::Fact;
use crate::store::{Transcript, sessions};
use crate::tools::Output;
use crate::tools::conversation::Delegation;
use crate::transport::{Provider, Vendor};

pub const FORK: &str = "fork";
const DEEPEST: u32 = 3;
/// A subagent has no user of its own.
const MAIN_ONLY_TOOLS: [&str; 3] = ["AskUserQuestion", "EnterPlanMode", "ExitPlanMode"];

/// What an agent is for, and so what it may do.
#[derive(Clone, Default)]
pub struct Role {
    /// The type of subagent; `None` for the main agent.
    pub kind: Option<String>,
    pub parent_call: Option<String>,
    pub prompt: Option<String>,
    pub read_only: bool,
    pub max_turns: Option<u64>,
    /// The conversations that a fork's earlier history is in.
    pub inherited: Vec<PathBuf>,
    tools: Option<Vec<String>>,
    disallowed: Vec<String>,
    depth: u32,
}

impl Role {
    pub fn main(max_turns: Option<u64>) -> Self {
        Self {
            max_turns,
            ..Self::default()
        }
    }

    pub fn is_main(&self) -> bool {
        self.kind.is_none()
    }

    /// A fork is offered its parent's tools, since they are part of the prefix, so this is checked on each call too.
    pub fn may_use(&self, tool: &str) -> bool {
        let names = |list: &[String], tool: &str| {
            list.iter()
                .map(|entry| {
                    entry
                        .split('(')
                        .next()
                        .unwrap_or_default()
                        .trim_end_matches("__*")
                })
                .any(|name| {
                    name == tool
                        || (name == "Task" && tool == "Agent")
                        || tool.strip_prefix(name).is_some_and(|r| r.starts_with("__"))
                })
        };
        // The means of getting back its own context, and of reaching the MCP tools that it is allowed, come unasked.
        let implied = |list: &[String]| {
            tool == "Recall"
                || (crate::tools::mcp::tools().iter().any(|t| t.name == tool)
                    && list.iter().any(|t| t.starts_with("mcp__")))
        };
        let may_delegate = self.depth < DEEPEST && self.kind.as_deref() != Some(FORK);
        self.tools
            .as_deref()
            .is_none_or(|list| names(list, tool) || implied(list))
            && !names(&self.disallowed, tool)
            && (self.is_main() || !MAIN_ONLY_TOOLS.contains(&tool))
            && (may_delegate || tool != "Agent")
    }
}

impl Agent {
    fn agent_types(&self) -> Vec<AgentDefinition> {
        let built_in = |name: &str, description: &str| AgentDefinition {
            name: name.to_owned(),
            description: description.to_owned(),
            ..AgentDefinition::default()
        };
        let explore = AgentDefinition {
            prompt: include_str!("../prompts/explore.md").to_owned(),
            tools: Some(["Read", "Grep", "Glob", "Bash"].map(str::to_owned).into()),
            model: self.cheaper_model(),
            read_only: true,
            ..built_in(
                "Explore",
                "finds things in the code; read-only, fast and cheap",
            )
        };
        let plan = AgentDefinition {
            prompt: include_str!("../prompts/planner.md").to_owned(),
            tools: explore.tools.clone(),
            read_only: true,
            ..built_in("Plan", "works out how to make a change; read-only")
        };
        let mut types = vec![
            built_in("general-purpose", "any task, with your tools"),
            explore,
            plan,
        ];
        let defined = self.host.project.agents();
        types.retain(|built_in| !defined.iter().any(|agent| agent.name == built_in.name));
        types.extend(defined.iter().cloned());
        types.push(built_in(
            FORK,
            "a copy of you that has seen this conversation",
        ));
        types
    }

    /// `None` for a model that is not in the table: its server may have no other.
    fn cheaper_model(&self) -> Option<String> {
        let choice = &self.provider.choice;
        let alias = match choice.vendor {
            Vendor::Anthropic => "haiku",
            Vendor::OpenAi => "gpt-small",
            Vendor::Chat | Vendor::Ollama => return None,
        };
        choice.model.prices.map(|_| alias.to_owned())
    }

    pub fn agent_listing(&self) -> Option<Note> {
        let offered =
            self.role.may_use("Agent") && self.context().window() > crate::tools::SMALL_WINDOW;
        let line = |agent: &AgentDefinition| {
            format!("- {}: {}\n", agent.name, one_line(&agent.description, 400))
        };
        let origin = if self.host.project.agents().is_empty() {
            Origin::Engine
        } else {
            Origin::Project
        };
        let text = format!(
            "Values of subagent_type:\n{}",
            self.agent_types().iter().map(line).collect::<String>()
        );
        offered.then(|| Note::new(Kind::Listing, origin, "agents", text))
    }

    pub async fn delegate(&self, delegation: Delegation, call: &str) -> Result<Output> {
        ensure!(!delegation.prompt.trim().is_empty(), "the prompt is empty");
        let mut child = self.spawn(&delegation, call).await?;
        let finish = Box::pin(child.work()).await;
        let (totals, cost) = (
            child.context().totals(),
            child.context().totals().cost + child.delegated_cost(),
        );
        let trailer = format!(
            "(agent {}: {} tokens, {cost})",
            child.id(),
            totals.usage.prompt() + totals.usage.output
        );
        let output = match finish {
            Ok(Finish {
                end: End::Done,
                text,
            }) => Output::text(format!("{text}\n{trailer}")),
            Ok(Finish { end, text }) => Output::error(format!(
                "{text}\n{trailer}\nThe subagent did not finish: {end}"
            )),
            Err(error) => Output::error(format!("{trailer}\nThe subagent failed: {error:#}")),
        };
        // Subagents that run together end before any is recorded, so the running sum is kept in memory.
        self.delegated.set(Some(self.delegated_cost() + cost));
        let spent = Event::from(Fact::DelegatedCost(Some(self.delegated_cost())));
        Ok(output.with_effect(Effect::Report).with_events([spent]))
    }

    pub fn delegated_cost(&self) -> Dollars {
        let logged = || self.facts().delegated_cost();
        self.delegated.get().unwrap_or_else(logged)
    }

    async fn spawn(&self, delegation: &Delegation, call: &str) -> Result<Self> {
        let (shared, types) = (&self.shared, self.agent_types());
        let definition = types
            .iter()
            .find(|agent| agent.name.eq_ignore_ascii_case(delegation.kind()))
            .with_context(|| {
                let names: Vec<_> = types.iter().map(|agent| agent.name.as_str()).collect();
                format!(
                    "there is no agent type {}; there are {}",
                    delegation.kind(),
                    names.join(", ")
                )
            })?;
        let forks = definition.name == FORK;
        let role = Role {
            kind: Some(definition.name.clone()),
            parent_call: Some(call.to_owned()),
            prompt: Some(definition.prompt.clone()).filter(|prompt| !prompt.trim().is_empty()),
            read_only: self.role.read_only || definition.read_only,
            max_turns: definition.max_turns,
            inherited: if forks {
                self.scope().history
            } else {
                Vec::new()
            },
            tools: definition.tools.clone().or(self.role.tools.clone()),
            disallowed: [&self.role.disallowed[..], &definition.disallowed_tools].concat(),
            depth: self.role.depth + 1,
        };
        let provider = if forks {
            Rc::clone(&self.provider)
        } else {
            self.provider_of(delegation, definition).await?
        };
        let home = sessions::agents_home(self.transcript.dir());
        let mut transcript =
            Transcript::create(&home, &shared.host.dirs.cwd, shared.host.secrets.clone())?;
        if forks {
            transcript.inherit(self.context().fork());
            transcript.record(Event::Model(self.context().model().clone()))?;
        }
        let mut child = Self::new(Rc::clone(shared), transcript, provider, role)?;
        child.set_fact(Fact::DelegatedCost(None))?;
        child.set_up()?;
        child.pin_and_show(Note::reminder(
            "subagent",
            include_str!("../prompts/subagent.md"),
        ))?;
        child.record(Event::User(Message::new(throughline_context::quote(
            &delegation.prompt,
        ))))?;
        Ok(child)
    }

    async fn provider_of(
        &self,
        delegation: &Delegation,
        definition: &AgentDefinition,
    ) -> Result<Rc<Provider>> {
        let model = delegation
            .model
            .as_ref()
            .or(definition.model.as_ref())
            .filter(|name| !["", "inherit"].contains(&name.as_str()));
        let effort = delegation.effort.clone().or(definition.effort.clone());
        if model.is_none() && effort.is_none() {
            return Ok(Rc::clone(&self.provider));
        }
        match self
            .host
            .provider(model.unwrap_or(&self.provider.choice.name), effort)
            .await
        {
            // A definition written for Claude Code names Claude's models, whichever provider is in use here.
            Err(error) if delegation.model.is_none() => {
                self.shared.warn(format!(
                    "the agent {} runs on the conversation's model: {error:#}",
                    definition.name
                ));
                Ok(Rc::clone(&self.provider))
            }
            provider => provider.map(Rc::new),
        }
    }
}
