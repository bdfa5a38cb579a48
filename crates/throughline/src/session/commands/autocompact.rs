//! `/autocompact`: shows or sets the prompt size that forces a cut.

use anyhow::Result;

use crate::agent::Agent;
use crate::host::autocompact;
use crate::project::window::{WindowRank, WindowSize};

pub fn run(agent: &mut Agent, arguments: &str) -> Result<String> {
    if arguments.is_empty() {
        return describe(agent);
    }
    let size: WindowSize = arguments.parse()?;
    let host = agent.host();
    let model = agent.context().model();
    let before = autocompact::window(host, model)?;
    if before.rank == WindowRank::Variable {
        return Ok(format!(
            "Nothing was changed: {} is set, and overrides it. {}",
            before.source,
            describe(agent)?
        ));
    }
    let saved = autocompact::save(host, size)?;
    let outcome = if saved.rank < before.rank {
        format!(
            "Saved {size} in {}, but {} is a higher scope and overrides it.",
            saved.source, before.source
        )
    } else {
        "Saved.".to_owned()
    };
    let policy = autocompact::policy(host, model)?;
    agent.set_policy(policy);
    Ok(format!("{outcome} {}", describe(agent)?))
}

fn describe(agent: &Agent) -> Result<String> {
    let context = agent.context();
    let chosen = autocompact::window(agent.host(), context.model())?;
    let mut text = format!(
        "The auto-compact window is {} ({})",
        chosen.size, chosen.source
    );
    if let WindowSize::Fixed(tokens) = chosen.size
        && tokens > context.window()
    {
        text += &format!(", capped at the model's {}", context.window());
    }
    let policy = agent.policy();
    if policy.auto_compact {
        let point = context.compaction_point(&policy);
        Ok(format!("{text}. A cut is forced above {point} tokens."))
    } else {
        Ok(format!(
            "{text}. Auto-compaction is off, so it has no effect."
        ))
    }
}
