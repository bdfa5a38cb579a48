//! When a cut is forced: the settings, as the planner's policy.

use anyhow::Result;
use throughline_context::{Model, Policy};

use super::Host;
use crate::project::config::ContextPolicy;
use crate::project::window::{self, WindowChoice, WindowSize};

/// The auto-compact window that is in force for `model`, and who chose it.
pub fn window(host: &Host, model: &Model) -> Result<WindowChoice> {
    let flag = host.options.autocompact.as_deref();
    let at_launch = window::choose(&host.settings, flag, &model.id)?;
    match &*host.project.saved_window.borrow() {
        Some(saved) if saved.rank >= at_launch.rank => Ok(saved.clone()),
        _ => Ok(at_launch),
    }
}

/// Saves `size` in the user's settings. It also counts for the rest of this launch.
pub fn save(host: &Host, size: WindowSize) -> Result<WindowChoice> {
    let saved = window::save(&host.dirs, size)?;
    host.project.saved_window.replace(Some(saved.clone()));
    Ok(saved)
}

pub fn policy(host: &Host, model: &Model) -> Result<Policy> {
    let config = host.project.config();
    let mut policy = Policy::default();
    policy.economy = matches!(config.context_policy, ContextPolicy::Economy);
    policy.auto_compact = config.auto_compact;
    if let WindowSize::Fixed(tokens) = window(host, model)?.size {
        policy.auto_compact_window = Some(tokens);
    }
    if let Some(percent) = config.auto_compact_percent {
        let whole = policy
            .auto_compact_window
            .unwrap_or(model.window)
            .min(model.window);
        policy.auto_compact_window = Some(whole.times(percent as f64 / 100.0));
    }
    Ok(policy)
}
