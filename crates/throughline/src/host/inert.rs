//! The configuration that is there and has no effect. A launch, `doctor` and `config` all name it
//! from this one list.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use serde_json::Value;
use throughline_context::Tokens;

use super::Options;
use crate::base::dirs::Dirs;
use crate::guard::{GuardConfig, trust};
use crate::hooks::{HookConfig, HookOwner};
use crate::project::settings::Settings;
use crate::project::{Config, Instructions, Loader, agents, catalogue, skills, worktree};
use crate::tools::{self, mcp};

/// One sentence for each thing. It reads files, and starts nothing. The errors are those that
/// would stop a launch.
pub fn find(
    dirs: &Dirs,
    settings: &Settings,
    options: &Options,
    trusted: bool,
) -> Result<Vec<String>> {
    let mut found = Vec::new();
    if !trusted {
        let skipped = trust::withheld(dirs, settings)?.powers;
        if !skipped.is_empty() {
            let skipped = skipped.join("; ");
            found.push(format!(
                "this folder is not trusted (see --trust), so these were skipped: {skipped}"
            ));
        }
    }
    let left = worktree::left_in_checkout(dirs);
    if !left.is_empty() {
        found.push(format!(
            "the checkout has these and this worktree does not, so they have no effect here: {}",
            left.join(", ")
        ));
    }
    found.extend(in_settings(dirs, settings));
    found.extend(GuardConfig::load(dirs, settings)?.warnings.clone());

    let hooks = HookConfig::load(dirs, settings)?;
    let every_tool = tools::definitions(Tokens(u64::MAX));
    let tools: Vec<String> = every_tool.into_iter().map(|tool| tool.name).collect();
    found.extend(hooks.problems(&tools));
    found.extend(mcp::problems(dirs, settings, &options.mcp_config, trusted));
    let managed_servers = dirs.managed.join("managed-mcp.json");
    if managed_servers.exists() {
        found.push(format!(
            "{}: Throughline does not read it",
            managed_servers.display()
        ));
    }
    found.extend(in_markdown(
        dirs,
        &Config::resolve(dirs, settings)?,
        trusted,
        &hooks,
        &tools,
    ));

    let mut seen = HashSet::new();
    found.retain(|sentence| seen.insert(sentence.clone()));
    Ok(found)
}

fn in_settings(dirs: &Dirs, settings: &Settings) -> Vec<String> {
    let mut found = Vec::new();
    for layer in settings.layers() {
        let mut by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (key, value) in catalogue::keys_set(layer) {
            // What waits for trust has a sentence of its own, and so has the default mode.
            if let Some(reason) = catalogue::why_ignored(&key, value, layer)
                && reason != catalogue::NOT_TRUSTED
                && key != "permissions.defaultMode"
            {
                by_reason.entry(reason).or_default().push(key);
            }
        }
        for name in layer.values["env"]
            .as_object()
            .into_iter()
            .flat_map(|env| env.keys())
        {
            if layer.trusted && catalogue::is_unread_variable(name) {
                let keys = by_reason
                    .entry("Throughline only passes it on to commands")
                    .or_default();
                keys.push(format!("env.{name}"));
            }
        }
        for (reason, keys) in by_reason {
            found.push(format!(
                "{}: ignored ({reason}): {}",
                layer.name(),
                keys.join(", ")
            ));
        }
    }
    for layer in settings.left_above() {
        let keys: Vec<String> = catalogue::keys_set(layer)
            .into_iter()
            .map(|(key, _)| key)
            .collect();
        if !keys.is_empty() {
            let here = dirs.cwd.display();
            found.push(format!(
                "{}: ignored (only deny and ask rules and hooks reach {here}): {}",
                layer.name(),
                keys.join(", ")
            ));
        }
    }
    found
}

/// What is amiss in instructions, skills and agents.
fn in_markdown(
    dirs: &Dirs,
    config: &Config,
    trusted: bool,
    hooks: &HookConfig,
    tools: &[String],
) -> Vec<String> {
    let found = RefCell::new(Vec::new());
    let loader = Loader::new(
        dirs,
        config,
        trusted,
        |_| false,
        |warning| found.borrow_mut().push(warning),
    );
    let hook_problems = |written: &Value, owner| match hooks.in_header(written, owner) {
        Ok(set) => hooks.problems_of(&set, tools),
        Err(error) => vec![format!("it cannot be used: {error:#}")],
    };
    // An error here is met again when the prompt is made.
    let _ = Instructions::load(&loader);
    for skill in skills::load(&loader, &[]) {
        for key in &skill.ignored_keys {
            loader.warn(
                &skill.path,
                format_args!("`{key}` has no effect in this skill"),
            );
        }
        for problem in hook_problems(&skill.hooks, HookOwner::Skill) {
            loader.warn(&skill.path, problem);
        }
    }
    for agent in agents::load(&loader) {
        let Some(path) = &agent.path else { continue };
        for problem in hook_problems(&agent.hooks, HookOwner::Agent) {
            loader.warn(path, problem);
        }
    }
    found.take()
}
