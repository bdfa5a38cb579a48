//! Describes a conversation to a front end that is about to show it.

use super::protocol::{Alerts, Exchange, Mode, OfferedModel, Opened};
use super::{commands, recap};
use crate::agent::Agent;
use crate::host::Host;

pub fn describe(agent: &Agent, with_recap: bool) -> Opened {
    let host = agent.host();
    let context = agent.context();

    Opened {
        id: agent.id().to_owned(),
        cwd: host.dirs.cwd.clone(),
        model: context.model().clone(),
        models: offered_models(host),
        mode: agent.shared().guard.mode(),
        modes: Mode::ALL
            .into_iter()
            .filter(|mode| mode.ensure_allowed(&host.settings).is_ok())
            .collect(),
        status: agent.status(),
        tools: context
            .tools()
            .iter()
            .map(|tool| tool.name.clone())
            .collect(),
        servers: super::services::server_statuses(host),
        commands: commands::all(agent),
        output_style: host.project.config().output_style.clone(),
        alerts: alerts_or_warn(agent),
        recap: if with_recap && agent.shared().can_ask() {
            recap_or_warn(agent)
        } else {
            Vec::new()
        },
        secrets: host.secrets.clone(),
    }
}

/// Each model that has an alias, once.
pub fn offered_models(host: &Host) -> Vec<OfferedModel> {
    let mut offered: Vec<OfferedModel> = Vec::new();
    for alias in host.models.aliases() {
        let Ok(choice) = host.models.resolve(alias) else {
            continue;
        };
        let same_model = offered.iter_mut().find(|it| it.full_name == choice.name);
        match same_model {
            // `sonnet` says more about the model than `default` does.
            Some(offer) if choice.model.id.contains(alias) => offer.alias = alias.to_owned(),
            Some(_) => {}
            None => offered.push(OfferedModel {
                alias: alias.to_owned(),
                full_name: choice.name,
                model: choice.model,
            }),
        }
    }
    offered
}

fn alerts_or_warn(agent: &Agent) -> Alerts {
    match Alerts::chosen(&agent.host().settings) {
        Ok(alerts) => alerts,
        Err(error) => {
            agent
                .shared()
                .warn(format!("there will be no notifications: {error:#}"));
            Alerts::default()
        }
    }
}

fn recap_or_warn(agent: &Agent) -> Vec<Exchange> {
    match recap::read(agent) {
        Ok(exchanges) => exchanges,
        Err(error) => {
            agent.shared().warn(format!(
                "the conversation so far cannot be shown: {error:#}"
            ));
            Vec::new()
        }
    }
}
