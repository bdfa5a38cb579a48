//! Models that stand in for the one that the user chose: a fallback while that one is out, and
//! whichever `opusplan` means in the present mode.

use anyhow::Result;
use throughline_context::DriverError;

use super::{Agent, Notice, model};
use crate::guard::Mode;
use crate::host::OPUS_PLAN;
use crate::transport::is_out;

/// Chooses the model for each request of one turn. Every turn starts on the chosen model.
#[derive(Default)]
pub(super) struct StandIns {
    /// How many of the fallbacks have been turned to.
    fallbacks_used: usize,
}

impl StandIns {
    /// Call before each request.
    pub(super) async fn choose(&self, agent: &mut Agent) -> Result<()> {
        let Some(chosen) = agent.provider.stands_for.clone() else {
            return Ok(());
        };
        if self.fallbacks_used > 0 {
            return Ok(());
        }
        if !chosen.starts_with(OPUS_PLAN) {
            let provider = agent.host.provider(&chosen, agent.provider.effort.clone());
            let provider = provider.await?;
            return model::switch(agent, provider);
        }
        if agent.shared.guard.mode() == Mode::Plan {
            stand_in(agent, "opus").await
        } else {
            stand_in(agent, &chosen).await
        }
    }

    /// Turns to the next fallback if `error` says that the model is out. Otherwise it is returned.
    pub(super) async fn fall_back(
        &mut self,
        agent: &mut Agent,
        error: anyhow::Error,
    ) -> Result<()> {
        let is_out =
            matches!(error.downcast_ref(), Some(DriverError::Refused(refusal)) if is_out(refusal));
        let fallbacks = &agent.host.options.fallback_models;
        let Some(next) = fallbacks
            .get(self.fallbacks_used)
            .filter(|_| is_out)
            .cloned()
        else {
            return Err(error);
        };
        self.fallbacks_used += 1;
        agent.notify(Notice::Warning(format!(
            "{error}; finishing this turn on {next}"
        )));
        stand_in(agent, &next).await
    }
}

/// Goes on with the model `name`. The log keeps the chosen name, so a resume starts from that.
async fn stand_in(agent: &mut Agent, name: &str) -> Result<()> {
    if agent.host.models.resolve(name)?.name == agent.provider.choice.name {
        return Ok(());
    }
    let mut provider = agent
        .host
        .provider(name, agent.provider.effort.clone())
        .await?;
    provider.stands_for = Some(agent.provider.chosen_name().to_owned());
    model::switch(agent, provider)
}
