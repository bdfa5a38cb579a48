//! Which model a conversation runs on, and changing it part of the way through.

use std::rc::Rc;

use anyhow::{Context as _, Result, ensure};
use throughline_context::{Event, Kind, Model, Note, Origin, Tokens, Usage};

use super::{Agent, ChoiceAnswer, ChoiceQuestion, Notice};
use crate::base::now;
use crate::host::parse_effort;
use crate::store::facts::Fact;
use crate::tools::conversation::Delegation;
use crate::transport::{Provider, Purpose};

impl Agent {
    /// Records the provider's model as the conversation's, if it is not already.
    pub(super) fn adopt_model(&mut self) -> Result<()> {
        let provider = Rc::clone(&self.provider);
        let model = provider.choice.model.clone();
        if let Some(cost) = self
            .cost_of_switching(&model)
            .filter(|_| !self.shared.can_ask())
        {
            self.notify(Notice::Info(format!(
                "{cost} `/handoff MODEL TASK` would leave the cache as it is."
            )));
        }
        // One model's thinking has another form on each wire format.
        let vendor = |name: &str| name.split('/').next().map(str::to_owned);
        let moved = self
            .facts()
            .model()
            .is_some_and(|name| vendor(name) != vendor(&provider.choice.name));
        if moved && model.id == self.context().model().id {
            self.record(Event::Model(Model::new("", model.window)))?;
        }
        if *self.context().model() != model {
            self.record(Event::Model(model))?;
        }
        self.set_fact(Fact::Model(provider.choice.name.clone()))?;
        self.set_fact(Fact::Effort(provider.effort.clone()))?;
        self.policy = self.chosen_policy()?;
        Ok(())
    }

    /// In words, what rebuilding the cache for `new` would cost. `None` if nothing that is cached would be lost.
    fn cost_of_switching(&self, new: &Model) -> Option<String> {
        let (context, old) = (self.context(), self.context().model());
        let warm = context.cache_expiry().is_some_and(|expiry| expiry > now());
        (warm && (old.id != new.id || old.settings != new.settings)).then_some(())?;
        let (tokens, none) = (context.tokens(), Tokens(0));
        let price = match new.prices {
            Some(_) => format!(
                ": about {}, against {} to go on as you are",
                new.cost(&Usage::new(none, None, tokens, none)),
                old.cost(&Usage::new(none, Some(tokens), none, none))
            ),
            None => String::new(),
        };
        let smaller = if tokens > new.window {
            ", and must first be cut to fit its window"
        } else {
            ""
        };
        Some(format!(
            "Switching means that {tokens} tokens are cached again for {}{smaller}{price}.",
            new.id
        ))
    }

    /// `/model` and `/effort`.
    pub(super) async fn switch(
        &mut self,
        model: Option<&str>,
        level: Option<&str>,
    ) -> Result<String> {
        let level = level
            .map(parse_effort)
            .transpose()?
            .or(self.provider.effort.clone());
        let provider = self
            .host
            .provider(model.unwrap_or(&self.provider.choice.name), level)
            .await?;
        if let Some(detail) = self.cost_of_switching(&provider.choice.model) {
            let options = [
                "Switch",
                "Hand the next step to a subagent on it instead",
                "Stay",
            ]
            .map(str::to_owned)
            .into();
            let question = ChoiceQuestion {
                title: format!("Switch to {}?", describe(&provider)),
                detail,
                options,
            };
            let task = match self.ask(question).await {
                None | Some(ChoiceAnswer::Chose(0)) => None,
                Some(ChoiceAnswer::Chose(1)) => {
                    Some("the next step of the current task".to_owned())
                }
                Some(ChoiceAnswer::Said(task)) => Some(task),
                _ => return Ok(self.model_report()),
            };
            if let Some(task) = task {
                return self
                    .hand_off(&provider.choice.name, provider.effort, &task)
                    .await;
            }
        }
        self.provider = Rc::new(provider);
        self.adopt_model()?;
        self.notify(Notice::Status(self.status()));
        Ok(self.model_report())
    }

    pub(super) fn model_report(&self) -> String {
        format!(
            "Using {}, with a window of {} tokens.",
            describe(&self.provider),
            self.context().window()
        )
    }

    /// `/handoff MODEL TASK`.
    pub(super) async fn hand_off_command(&mut self, arguments: &str) -> Result<String> {
        let (model, task) = arguments
            .split_once(char::is_whitespace)
            .context("usage: /handoff MODEL TASK")?;
        self.host.provider(model, None).await?;
        self.hand_off(model, None, task).await
    }

    /// The current model writes a brief from its warm cache, and a subagent on `model` does the work.
    async fn hand_off(
        &mut self,
        model: &str,
        effort: Option<String>,
        task: &str,
    ) -> Result<String> {
        let prompt = self
            .ask_aside(
                Purpose::HandOff,
                &format!("{}{task}", include_str!("../prompts/hand_off.md")),
            )
            .await?;
        let delegation = Delegation {
            prompt,
            subagent_type: None,
            model: Some(model.to_owned()),
            effort,
        };
        let output = super::delegate(self, delegation, "hand-off").await?;
        let report = output.outcome.text;
        output
            .events
            .into_iter()
            .try_for_each(|event| self.record(event))?;
        let source = format!(
            "report of a subagent on {model}, to which the user handed: {}",
            crate::base::text::one_line(task, 200)
        );
        self.note(Note::new(Kind::Reminder, Origin::Tool, source, &report))?;
        ensure!(!output.outcome.is_error, "{report}");
        Ok(report)
    }
}

fn describe(provider: &Provider) -> String {
    let id = &provider.choice.model.id;
    provider
        .effort
        .as_ref()
        .map_or(id.clone(), |effort| format!("{id} at {effort} effort"))
}
