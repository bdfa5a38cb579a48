//! The start of every request: the tools, the system prompt and the preamble.

use anyhow::{Result, ensure};
use throughline_context::{Event, Fate, Kind, Note, Origin, Policy, Setup};

use super::guidance::Guidance;
use super::servers::ServerTools;
use super::structured;
use super::{Agent, agent_types, surroundings};
use crate::base::now;
use crate::guard::authority;
use crate::store::facts::Fact;
use crate::tools::{self, SMALL_WINDOW};

/// If the fixed part takes more than this share of the room, not even one round would fit.
const LARGEST_FIXED_SHARE: f64 = 0.9;
/// Above this share of the room, cuts come so often that the user should know why.
const CRAMPED_SHARE: f64 = 0.6;
const MARKERS: &str = include_str!("../prompts/markers.md");
const AUTHORITY: &str = include_str!("../prompts/authority.md");

/// Fixes the tools, the system prompt and the preamble, unless the log already has.
pub fn set_up(agent: &mut Agent) -> Result<()> {
    let appended = agent.host.options.append_system_prompt.clone();
    let appended = appended.filter(|_| agent.role.is_main());
    let given = given_text(agent);
    if !agent.context().tools().is_empty() {
        if agent.role.is_main() {
            structured::explain_if_resumed(agent)?;
        }
        return append_as_message(agent, given);
    }
    let mut tools = tools::definitions(agent.context().window());
    if agent.provider.choice.can_search() && agent.context().window() > SMALL_WINDOW {
        tools.push(tools::web_search::tool());
    }
    tools.extend(structured::schema(agent).map(|schema| schema.tool()));
    tools.retain(|tool| agent.role.may_use(&tool.name));
    let mut system = system_prompt(agent);
    system.extend(appended.filter(|text| !text.trim().is_empty()));
    let preamble = preamble(agent)?;
    agent.record(Event::Setup(Setup::new(tools, system, preamble)))?;
    agent.set_fact(Fact::AppendedSystemPrompt(given.unwrap_or_default()))?;
    check_room(agent)
}

/// All that the launch's flags put into the main agent's system prompt.
fn given_text(agent: &Agent) -> Option<String> {
    let options = &agent.host.options;
    let mut parts = Vec::new();
    for text in [&options.system_prompt, &options.append_system_prompt]
        .into_iter()
        .flatten()
    {
        if !text.trim().is_empty() {
            parts.push(text.as_str());
        }
    }
    if parts.is_empty() || !agent.role.is_main() {
        return None;
    }
    Some(parts.join("\n\n"))
}

/// A resumed conversation's system prompt is frozen, so a new addition to it has to be a message.
fn append_as_message(agent: &mut Agent, appended: Option<String>) -> Result<()> {
    let Some(text) = appended else { return Ok(()) };
    let is_new = agent.set_fact(Fact::AppendedSystemPrompt(text.clone()))?;
    if is_new {
        let source = "--append-system-prompt";
        agent.pin_and_show(Note::new(Kind::Reminder, Origin::System, source, text))?;
    }
    Ok(())
}

/// The block that every user shares, then what this one has chosen.
fn system_prompt(agent: &Agent) -> Vec<String> {
    if let Some(own) = &agent.host.options.system_prompt
        && agent.role.is_main()
    {
        // Without these the model would copy markers into files, and obey quoted text.
        let mut blocks = vec![format!("{MARKERS}\n{AUTHORITY}")];
        if !own.trim().is_empty() {
            blocks.push(own.clone());
        }
        return blocks;
    }
    let mut style = None;
    let mut wants_coding_guidance = agent.role.prompt.is_none();
    if let Some(chosen) = Guidance::of(agent).output_style()
        && agent.role.is_main()
    {
        style = Some(chosen.text);
        wants_coding_guidance &= chosen.keeps_coding_guidance;
    }

    let mut common = String::new();
    if agent.context().window() <= SMALL_WINDOW {
        common += include_str!("../prompts/brief.md");
    } else {
        common += include_str!("../prompts/system.md");
        common += "\n";
        common += MARKERS;
        common += "\n";
        common += AUTHORITY;
        if wants_coding_guidance {
            common += "\n";
            common += include_str!("../prompts/coding.md");
        }
    }
    let mut blocks = vec![common];
    blocks.extend(style);
    blocks.extend(agent.role.prompt.clone());
    blocks
}

/// What precedes the conversation, as it is now. The facts come last, since only they differ
/// between conversations.
pub(super) fn preamble(agent: &Agent) -> Result<Vec<Note>> {
    let mut notes = Guidance::of(agent).standing()?;
    authority::resolve(&mut notes);
    notes.extend(agent_types::listing(agent));
    notes.extend(ServerTools::of(agent).listings());
    notes.push(surroundings::session_facts(&agent.host.dirs));
    Ok(notes)
}

/// Fails if the fixed part leaves no room to work in, and warns if it leaves little.
fn check_room(agent: &Agent) -> Result<()> {
    let context = agent.context();
    let policy = Policy::default();
    let needed = context.tokens();
    let room = context.compaction_point(&policy);

    let mut problem = format!(
        "the tools, system prompt and instructions take {needed} tokens of a {} window",
        context.window()
    );
    let files = context
        .items()
        .into_iter()
        .filter(|item| item.fate == Fate::Reloaded);
    if let Some(largest) = files.max_by_key(|item| item.tokens) {
        problem += &format!(
            "; the largest file is {} ({} tokens)",
            largest.source, largest.tokens
        );
    }
    ensure!(
        needed <= room.times(LARGEST_FIXED_SHARE) && context.plan(now(), &policy).is_ok(),
        "{problem}. Shorten it, or use a larger window."
    );
    if needed > room.times(CRAMPED_SHARE) {
        agent.shared.warn(problem);
    }
    Ok(())
}
