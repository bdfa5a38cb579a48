//! `/model`, `/effort` and `/handoff`.

use anyhow::{Context as _, Result};
use throughline_context::{Context, Dollars};

use crate::agent::model::{self, SwitchCost};
use crate::agent::{Agent, ChoiceAnswer, ChoiceQuestion, SideRequest, delegate, record_report};
use crate::base::text::one_line;
use crate::host::parse_effort;
use crate::session::opened::offered_models;
use crate::session::protocol::{OfferedModel, PickItem, PickQuestion, Report};
use crate::tools::conversation::Delegation;
use crate::transport::Provider;

/// Enough of a task to tell, in the label of its report, which it was.
const TASK_LABEL_CHARS: usize = 200;

/// What the user wants, having seen what a switch costs.
enum Wish {
    Switch,
    /// Keep the model and its cache, and give this task to a subagent on the other.
    HandOff(String),
    Stay,
}

pub async fn set_model(agent: &mut Agent, name: &str) -> Result<Report> {
    let name = if name.is_empty() {
        pick_model(agent).await
    } else {
        Some(name.to_owned())
    };
    let Some(name) = name else {
        return Ok(in_use(agent));
    };
    let effort = agent.provider().effort.clone();
    let provider = agent.host().provider(&name, effort).await?;
    offer_switch(agent, provider).await
}

/// Switches with no question asked. What is `None` stays as it is.
pub async fn change(agent: &mut Agent, name: Option<String>, effort: Option<String>) -> Result<()> {
    let name = name.unwrap_or_else(|| agent.provider().chosen_name().to_owned());
    let effort = match effort {
        Some(level) => Some(parse_effort(&level)?),
        None => agent.provider().effort.clone(),
    };
    let provider = agent.host().provider(&name, effort).await?;
    model::switch(agent, provider)
}

/// The alias of the model that the user picks, unless that is the one in use.
async fn pick_model(agent: &Agent) -> Option<String> {
    let in_use = &agent.context().model().id;
    let mut offered = offered_models(agent.host());
    offered.sort_by_key(|offer| offer.model.id != *in_use);
    let question = PickQuestion {
        title: "Use which model? Prices are for a million tokens.".to_owned(),
        items: offered
            .iter()
            .map(|offer| model_item(offer, agent.context()))
            .collect(),
    };
    let chosen = offered.into_iter().nth(agent.ask(question).await??)?;
    (chosen.model.id != *in_use).then_some(chosen.alias)
}

fn model_item(offer: &OfferedModel, context: &Context) -> PickItem {
    let model = &offer.model;
    let mut about = match model.prices {
        Some(prices) => format!("${} in, ${} out", prices.input, prices.output),
        None => "prices unknown".to_owned(),
    };
    if model.id == context.model().id {
        about += " · in use";
    } else {
        match SwitchCost::of(context, model).map(|cost| cost.extra()) {
            Some(Some(extra)) if extra > Dollars(0.0) => about += &format!(" · {extra} to switch"),
            Some(None) => about += " · the cache is written again",
            _ => about += " · free to switch",
        }
    }
    PickItem {
        label: format!("{} · {} · {}", offer.alias, model.id, model.window),
        about,
        searchable: String::new(),
    }
}

pub async fn set_effort(agent: &mut Agent, level: &str) -> Result<Report> {
    if level.is_empty() {
        return Ok(in_use(agent));
    }
    let name = agent.provider().chosen_name();
    let provider = agent
        .host()
        .provider(name, Some(parse_effort(level)?))
        .await?;
    offer_switch(agent, provider).await
}

pub async fn hand_off(agent: &mut Agent, arguments: &str) -> Result<Report> {
    let (model, task) = arguments
        .split_once(char::is_whitespace)
        .context("usage: /handoff MODEL TASK")?;
    // A model that cannot be used should be found out before a brief is paid for.
    agent.host().provider(model, None).await?;
    brief_and_delegate(agent, model, None, task).await
}

async fn offer_switch(agent: &mut Agent, provider: Provider) -> Result<Report> {
    match ask_if_costly(agent, &provider).await {
        Wish::Switch => model::switch(agent, provider)?,
        Wish::HandOff(task) => {
            let effort = provider.effort.clone();
            return brief_and_delegate(agent, &provider.choice.name, effort, &task).await;
        }
        Wish::Stay => {}
    }
    Ok(in_use(agent))
}

async fn ask_if_costly(agent: &Agent, provider: &Provider) -> Wish {
    let Some(cost) = SwitchCost::of(agent.context(), &provider.choice.model) else {
        return Wish::Switch;
    };
    let options = [
        "Switch",
        "Hand the next step to a subagent on it instead",
        "Stay",
    ];
    let question = ChoiceQuestion {
        title: format!("Switch to {}?", describe(provider)),
        detail: cost.to_string(),
        options: options.map(str::to_owned).into(),
    };
    match agent.ask(question).await {
        None | Some(ChoiceAnswer::Chose(0)) => Wish::Switch,
        Some(ChoiceAnswer::Chose(1)) => {
            Wish::HandOff("the next step of the current task".to_owned())
        }
        Some(ChoiceAnswer::Said(task)) => Wish::HandOff(task),
        Some(_) => Wish::Stay,
    }
}

/// The current model writes a brief from its warm cache, and a subagent on `model` does the work.
async fn brief_and_delegate(
    agent: &mut Agent,
    model: &str,
    effort: Option<String>,
    task: &str,
) -> Result<Report> {
    let request = format!("{}{task}", include_str!("../../prompts/hand_off.md"));
    let delegation = Delegation {
        prompt: agent.ask_aside(SideRequest::HandOff, &request).await?,
        subagent_type: None,
        model: Some(model.to_owned()),
        effort,
    };
    let output = delegate(agent, delegation, "hand-off").await?;
    let task = one_line(task, TASK_LABEL_CHARS);
    let source = format!("report of a subagent on {model}, to which the user handed: {task}");
    Ok(Report::Markdown(record_report(agent, source, output)?))
}

fn in_use(agent: &Agent) -> Report {
    let model = describe(agent.provider());
    let window = agent.context().window();
    Report::Text(format!("Using {model}, with a window of {window} tokens."))
}

fn describe(provider: &Provider) -> String {
    let id = &provider.choice.model.id;
    match &provider.effort {
        Some(effort) => format!("{id} at {effort} effort"),
        None => id.clone(),
    }
}
