//! `/context` and `/cost`.

use anyhow::{Result, bail};

use crate::agent::{Agent, policy_in_force};
use crate::base::now;
use crate::session::protocol::{CostReport, Report, WindowMap};

pub fn context(agent: &Agent, arguments: &str) -> Result<Report> {
    let map = || WindowMap::new(agent.context(), &agent.policy());
    Ok(match arguments {
        "" | "all" => Report::Window(map()),
        "--json" => Report::Text(serde_json::to_string(&map())?),
        "plan" => Report::Text(last_and_next_cut(agent)),
        _ => bail!("usage: /context [plan | --json]"),
    })
}

fn last_and_next_cut(agent: &Agent) -> String {
    let context = agent.context();
    let last = match context.last_decision() {
        Some(cut) => format!("{cut}\n  why:  {}\n  kept: {}", cut.why, cut.kept),
        None => "none yet".to_owned(),
    };
    let next = context.outlook(now(), &policy_in_force(agent));
    format!("Last cut: {last}\nNext: {next}")
}

pub fn cost(agent: &Agent) -> Report {
    let status = agent.status();
    Report::Cost(Box::new(CostReport {
        model: status.model,
        totals: agent.context().totals().clone(),
        cost: status.cost,
        subagents: agent.facts().delegated_cost(),
    }))
}
