//! Describes a conversation to a front end that is about to show it.

use throughline_context::{Context, Kind, Origin};

use super::commands;
use super::protocol::{Exchange, Opened, ServerStatus};
use crate::agent::Agent;

/// The source that the engine gives to an item that is one whole message of the user's.
const USER_MESSAGE: &str = "user message";

pub fn describe(agent: &Agent, with_recap: bool) -> Opened {
    let host = agent.host();
    let context = agent.context();
    let servers = host.servers.statuses().into_iter();
    Opened {
        id: agent.id().to_owned(),
        cwd: host.dirs.cwd.clone(),
        model: context.model().clone(),
        mode: agent.shared().guard.mode(),
        status: agent.status(),
        tools: context
            .tools()
            .iter()
            .map(|tool| tool.name.clone())
            .collect(),
        servers: servers
            .map(|(name, state)| ServerStatus { name, state })
            .collect(),
        commands: commands::all(agent),
        output_style: host.project.config().output_style.clone(),
        recap: if with_recap {
            recap(context)
        } else {
            Vec::new()
        },
        secrets: host.secrets.clone(),
    }
}

fn recap(context: &Context) -> Vec<Exchange> {
    let mut exchanges = Vec::new();
    let mut current = Exchange::default();
    for item in context.items() {
        if item.origin == Origin::User && item.source == USER_MESSAGE {
            exchanges.push(current);
            current = Exchange {
                message: Some(item.text.to_string()),
                ..Exchange::default()
            };
        } else if item.kind == Kind::Call {
            current.calls += 1;
        } else if item.kind == Kind::Prose {
            current.answer = Some(item.text.to_string());
        }
    }
    exchanges.push(current);
    // Before the first message there is work only if a cut has removed the message that began it.
    exchanges.retain(|exchange| {
        exchange.message.is_some() || exchange.calls > 0 || exchange.answer.is_some()
    });
    exchanges
}
