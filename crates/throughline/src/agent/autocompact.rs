//! When a cut is forced, and `/autocompact`.

use anyhow::{Result, ensure};
use throughline_context::{Model, Policy};

use super::Agent;
use crate::host::Host;
use crate::project::window::{self, Choice, Rank, Size};

const PERCENT_VARIABLE: &str = "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE";

impl Host {
    fn chosen_window(&self, model: &Model) -> Result<Choice> {
        let given = window::choose(
            &self.settings,
            self.options.autocompact.as_deref(),
            &model.id,
        )?;
        Ok(self
            .project
            .saved_window
            .borrow()
            .clone()
            .filter(|saved| saved.rank >= given.rank)
            .unwrap_or(given))
    }

    pub(super) fn policy_for(&self, model: &Model) -> Result<Policy> {
        let mut policy = Policy::default();
        policy.economy = match self.settings.find::<String>("contextPolicy")? {
            Some((layer, name)) => {
                let known = ["economy", "keep"]
                    .iter()
                    .any(|known| name.eq_ignore_ascii_case(known));
                ensure!(
                    known,
                    "{}: the setting `contextPolicy` must be economy or keep",
                    layer.name()
                );
                name.eq_ignore_ascii_case("economy")
            }
            None => true,
        };
        policy.auto_compact = window::is_enabled(&self.settings)?;
        if let Size::Fixed(tokens) = self.chosen_window(model)?.size {
            policy.auto_compact_window = Some(tokens);
        }
        if let Some(percent) = self.settings.number(PERCENT_VARIABLE)? {
            ensure!(
                (1..=100).contains(&percent),
                "{PERCENT_VARIABLE} must be from 1 to 100"
            );
            let whole = policy
                .auto_compact_window
                .unwrap_or(model.window)
                .min(model.window);
            policy.auto_compact_window = Some(whole.times(percent as f64 / 100.0));
        }
        Ok(policy)
    }
}

impl Agent {
    pub(super) fn chosen_policy(&self) -> Result<Policy> {
        self.host.policy_for(self.context().model())
    }

    pub(super) fn autocompact_command(&mut self, value: &str) -> Result<String> {
        if value.is_empty() {
            return self.window_report();
        }
        let (size, before) = (
            value.parse::<Size>()?,
            self.host.chosen_window(self.context().model())?,
        );
        if before.rank == Rank::Variable {
            return Ok(format!(
                "Nothing was changed: {} is set, and overrides it. {}",
                before.source,
                self.window_report()?
            ));
        }
        let saved = window::save(&self.host.dirs, size)?;
        let outcome = match saved.rank < before.rank {
            true => {
                format!(
                    "Saved {size} in {}, but {} is a higher scope and overrides it.",
                    saved.source, before.source
                )
            }
            false => "Saved.".to_owned(),
        };
        self.host.project.saved_window.replace(Some(saved));
        self.policy = self.chosen_policy()?;
        Ok(format!("{outcome} {}", self.window_report()?))
    }

    fn window_report(&self) -> Result<String> {
        let context = self.context();
        let Choice { size, source, .. } = self.host.chosen_window(context.model())?;
        let capped = match size {
            Size::Fixed(tokens) if tokens > context.window() => {
                format!(", capped at the model's {}", context.window())
            }
            _ => String::new(),
        };
        let effect = match self.policy.auto_compact {
            true => format!(
                "A cut is forced above {} tokens.",
                context.compaction_point(&self.policy)
            ),
            false => "Auto-compaction is off, so it has no effect.".to_owned(),
        };
        Ok(format!(
            "The auto-compact window is {size} ({source}){capped}. {effect}"
        ))
    }
}
