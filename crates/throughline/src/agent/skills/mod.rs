//! Runs skills and commands, for the model through the Skill tool and for the user as `/name`.

mod expansion;
pub(super) mod hooks;

use anyhow::{Result, bail, ensure};
use expansion::Expansion;
use serde_json::json;
use throughline_context::{Event, Image, Kind, Message, Origin};

use super::guidance::Guidance;
use super::work::Screening;
use super::{Agent, End, Finish, Notice, record_report};
use crate::guard::{Access, Verdict};
use crate::project::skill_listing::listed_directory;
use crate::project::skills::{self, Skill, SkillSubagent};
use crate::tools::conversation::Delegation;
use crate::tools::{Output, skill};

const NOT_TRUSTED: &str = "because this folder is not trusted (see --trust)";

/// Whether `skill` may run commands and hooks, and allow tools.
fn is_trusted(agent: &Agent, skill: &Skill) -> bool {
    agent.host().trusted || skill.origin != Origin::Project
}

/// Every skill that this conversation can reach. They are read from disk each time, so that a skill
/// can be used as soon as it is written.
pub fn available(agent: &Agent) -> Vec<Skill> {
    let mut nested = Vec::new();
    for note in agent.context().notes(Kind::Rule) {
        if let Some(dir) = listed_directory(note) {
            nested.push(agent.host().dirs.cwd.join(dir));
        }
    }
    skills::load(&Guidance::of(agent).loader(), &nested)
}

/// The Skill tool. Only the exact name will do, since that is what permission rules were checked
/// against.
pub async fn run_for_model(agent: &Agent, input: skill::Input, call_id: &str) -> Result<Output> {
    let skills = available(agent);
    let Some(skill) = skills.iter().find(|skill| skill.name == input.skill) else {
        let offered = skills.iter().filter(|skill| skill.for_model);
        let names: Vec<&str> = offered.map(|skill| skill.name.as_str()).collect();
        bail!(
            "there is no skill named {}; the skills are [{}]",
            input.skill,
            names.join(", ")
        );
    };
    ensure!(
        skill.for_model,
        "only the user can run {0}, by typing /{0}",
        skill.name
    );
    let arguments = input.args.unwrap_or_default();
    let expansion = Expansion::new(agent, skill, arguments.trim(), Origin::Assistant).await?;
    // An agent that may not delegate follows the skill itself.
    if let Some(subagent) = &skill.subagent
        && agent.role().may_use("Agent")
    {
        return run_in_subagent(agent, subagent, expansion, call_id).await;
    }
    let text = if Guidance::of(agent).is_shown(&expansion.instructions) {
        format!("The skill {} is loaded above, unchanged.", skill.name)
    } else {
        format!("The skill {} follows.", skill.name)
    };
    Ok(Output::text(text).with_events(notes_to_add(agent, expansion)))
}

/// Runs `/name arguments`. `None` if no skill or command has this name.
pub async fn run_for_user(
    agent: &mut Agent,
    name: &str,
    arguments: &str,
    pictures: &[Image],
) -> Result<Option<Finish>> {
    let Some(skill) = skills::find(available(agent), name) else {
        return Ok(None);
    };
    ensure!(
        skill.for_user,
        "only the model can use the skill {}: it sets `user-invocable: false`",
        skill.name
    );
    let mut message = Message::new(format!("/{} {arguments}", skill.name).trim_end());
    message.images = pictures.to_vec();
    let report = match agent.screen_message(&message.text).await? {
        Screening::Passed(report) => report,
        Screening::Blocked(reason) => return Ok(Some(Finish::ended(End::Stopped(reason)))),
    };
    let expansion = Expansion::new(agent, &skill, arguments, Origin::User).await?;
    agent.record_message(message, report).await?;
    let Some(subagent) = &skill.subagent else {
        for event in notes_to_add(agent, expansion) {
            agent.record(event)?;
        }
        return Ok(Some(agent.work().await?));
    };

    if !pictures.is_empty() {
        agent.notify(Notice::Warning(format!(
            "/{} runs in a subagent, whose brief has no pictures; they stay in this conversation",
            skill.name
        )));
    }
    let output = run_in_subagent(agent, subagent, expansion, &skill.name).await?;
    let source = format!(
        "report of the subagent that has carried out /{}",
        skill.name
    );
    Ok(Some(Finish::done(record_report(agent, source, output)?)))
}

/// The skill's instructions, unless they are in view already, and its attachments.
fn notes_to_add(agent: &Agent, expansion: Expansion) -> Vec<Event> {
    let mut notes = Guidance::of(agent).not_yet_shown(vec![expansion.instructions]);
    notes.extend(expansion.attachments);
    notes.into_iter().map(Event::Note).collect()
}

async fn run_in_subagent(
    agent: &Agent,
    subagent: &SkillSubagent,
    expansion: Expansion,
    call_id: &str,
) -> Result<Output> {
    let shared = agent.shared();
    let mut model = subagent.model.clone();
    // A skill written for Claude Code names Claude's models, whichever provider is in use here.
    if let Some(name) = &subagent.model
        && let Err(error) = shared.host.provider(name, None).await
    {
        let file = &expansion.instructions.source;
        shared.warn(format!(
            "{file} runs on the conversation's model: {error:#}"
        ));
        model = None;
    }
    // A brief has the user's authority, so the attachments stay out of it. The subagent has their
    // names, and reads them as data.
    let delegation = Delegation {
        prompt: expansion.instructions.text,
        subagent_type: subagent.agent.clone(),
        model,
        effort: subagent.effort.clone(),
    };
    let input = json!({"subagent_type": delegation.kind()});
    let access = Access::Agent(delegation.kind().to_owned());
    let read_only = agent.role().read_only;
    if let Verdict::Deny(reason) = shared
        .guard
        .check("Agent", &input, &access, read_only)
        .await
    {
        bail!("the skill's subagent was refused: {reason}");
    }
    super::delegate(agent, delegation, call_id).await
}
