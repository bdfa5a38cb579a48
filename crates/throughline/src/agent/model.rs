//! Keeps the log in step with the model that an agent runs on.

use std::fmt;
use std::rc::Rc;

use anyhow::Result;
use throughline_context::{Context, Dollars, Event, Model, Tokens, Usage};

use super::{Agent, Notice};
use crate::base::now;
use crate::host::autocompact;
use crate::store::facts::Fact;
use crate::transport::Provider;

/// Has the agent go on with `provider`.
pub fn switch(agent: &mut Agent, provider: Provider) -> Result<()> {
    agent.provider = Rc::new(provider);
    record_provider_model(agent)
}

/// Records the provider's model as the conversation's, if it is not already.
pub(super) fn record_provider_model(agent: &mut Agent) -> Result<()> {
    let provider = Rc::clone(&agent.provider);
    let name = &provider.choice.name;
    let mut model = provider.choice.model.clone();
    model.provider = prefix(name).to_owned();
    for caution in provider.choice.cautions() {
        agent.shared.warn(caution);
    }
    // A user who can be asked has been shown the cost already.
    if !agent.shared.can_ask()
        && provider.stands_for.is_none()
        && let Some(cost) = SwitchCost::of(agent.context(), &model)
    {
        let advice = "`/handoff MODEL TASK` would leave the cache as it is.";
        agent.notify(Notice::Info(format!("{cost} {advice}")));
    }
    // An older log names its provider only in a fact, where the engine cannot see that it changes.
    if agent.context().model().provider.is_empty()
        && let Some(logged_name) = agent.facts().model()
    {
        let mut logged = agent.context().model().clone();
        logged.provider = prefix(logged_name).to_owned();
        agent.record(Event::Model(logged))?;
    }
    if *agent.context().model() != model {
        agent.record(Event::Model(model))?;
    }
    agent.set_fact(Fact::Model(provider.chosen_name().to_owned()))?;
    agent.set_fact(Fact::Effort(provider.effort.clone()))?;
    agent.policy = autocompact::policy(&agent.host, agent.context().model())?;
    Ok(())
}

/// The first part of a model's full name, such as `openai` in `openai/gpt-5`.
fn prefix(name: &str) -> &str {
    name.split_once('/').map_or(name, |(prefix, _)| prefix)
}

/// What it takes to build the cache again for another model, or for other settings.
pub struct SwitchCost {
    model: String,
    tokens: Tokens,
    /// Whether the prompt is larger than the new model's window.
    needs_cut: bool,
    /// The price of the next prompt after the switch. `None` if the new model's are unknown.
    after_switch: Option<Dollars>,
    /// The price of the next prompt with no switch.
    as_it_is: Dollars,
}

impl SwitchCost {
    /// `None` if nothing that is cached would be lost.
    pub fn of(context: &Context, new: &Model) -> Option<Self> {
        let old = context.model();
        let is_warm = context.cache_expiry().is_some_and(|expiry| expiry > now());
        let is_same = old.id == new.id && old.settings == new.settings;
        if !is_warm || is_same {
            return None;
        }
        let tokens = context.tokens();
        let all_written = Usage::new(Tokens(0), None, tokens, Tokens(0));
        let all_read = Usage::new(Tokens(0), Some(tokens), Tokens(0), Tokens(0));
        Some(Self {
            model: new.id.clone(),
            tokens,
            needs_cut: tokens > new.window,
            after_switch: new.prices.map(|_| new.cost(&all_written)),
            as_it_is: old.cost(&all_read),
        })
    }

    /// What the next prompt would cost beyond its price with no switch.
    pub fn extra(&self) -> Option<Dollars> {
        Some(self.after_switch? - self.as_it_is)
    }
}

impl fmt::Display for SwitchCost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Switching means that {} tokens are cached again for {}",
            self.tokens, self.model
        )?;
        if self.needs_cut {
            f.write_str(", and must first be cut to fit its window")?;
        }
        if let Some(price) = self.after_switch {
            write!(
                f,
                ": about {price}, against {} to go on as you are",
                self.as_it_is
            )?;
        }
        f.write_str(".")
    }
}
