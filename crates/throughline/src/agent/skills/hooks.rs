//! A skill's hooks, which run from its first use to the end of the conversation, in every launch.
//!
//! The log holds only the skills' names. The hooks are read from the skills again, so a log cannot
//! bring a command of its own, and trust is asked for as it is at any other time.

use anyhow::{Context, Result, ensure};

use super::{NOT_TRUSTED, available, is_trusted};
use crate::agent::Agent;
use crate::hooks::HookOwner;
use crate::project::skills::Skill;
use crate::store::facts::Fact;

/// Puts the hooks of a trusted skill in force, except those at the positions in `spent`.
pub(super) fn add(agent: &Agent, skill: &Skill, spent: &[usize]) -> Result<()> {
    let config = &agent.host().hooks;
    let hooks = config.in_header(&skill.hooks, HookOwner::Skill)?;
    let running = &agent.shared().hooks;
    running.add_from_skill(&skill.name, hooks, spent);
    Ok(())
}

/// Brings the log up to date with the hooks that are in force.
pub fn record(agent: &mut Agent) -> Result<()> {
    if agent.role().is_main() {
        agent.set_fact(Fact::SkillHooks(agent.shared().hooks.skills()))?;
    }
    Ok(())
}

/// Puts the hooks that the log names back in force, and warns of any that cannot be.
pub fn restore(agent: &Agent) {
    for (name, spent) in agent.facts().skill_hooks() {
        if let Err(error) = restore_one(agent, &name, &spent) {
            agent.shared().warn(format!(
                "the hooks of the skill {name} have lapsed until it is used again: {error:#}"
            ));
        }
    }
}

fn restore_one(agent: &Agent, name: &str, spent: &[usize]) -> Result<()> {
    let skills = available(agent);
    let skill = skills.iter().find(|skill| skill.name == name);
    let skill = skill.context("it is not among the skills of this launch")?;
    ensure!(is_trusted(agent, skill), "they are skipped {NOT_TRUSTED}");
    add(agent, skill, spent)
}
