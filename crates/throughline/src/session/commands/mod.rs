//! What the user can ask for besides work: `/commands` and `!commands`. They print nothing, and
//! return what there is to show.

mod autocompact;
mod look;
mod memo;
pub mod model;
mod outputs;
mod permissions;
mod pins;
mod reports;
pub mod shell;
mod table;
pub mod tasks;

use anyhow::{Context as _, Result};
pub use look::{Look, is_aside};
use table::{Action, BUILT_IN, LookAction};
use throughline_context::{Image, Message};

use super::history::{self, Destination};
use super::lookout::Lookout;
use super::off_thread;
use super::protocol::{Report, SlashCommand};
use crate::agent::guidance::{Guidance, memory_report};
use crate::agent::{Agent, Finish, Notice, SideRequest, server_offers, skills, sync_plan_mode};
use crate::base::text::one_line;
use crate::guard::Mode;
use crate::store::recall;
use crate::tools::mcp;

/// How much of a skill's own description fits in a menu, in characters.
const SKILL_ARGUMENTS_CHARS: usize = 60;
const SKILL_SUMMARY_CHARS: usize = 100;

/// What came of an input.
pub enum Done {
    /// The model has worked on it.
    Worked(Finish),
    Report(Report),
    /// The session is to go on in another conversation.
    Move(Destination),
    /// The session is to close.
    Exit,
}

impl Done {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Report(Report::Text(text.into()))
    }
}

/// The name and the arguments of a command. A prompt that starts with a path, as in
/// `/etc/hosts is wrong`, is not one.
pub fn parse(text: &str) -> Option<(&str, &str)> {
    let rest = text.trim().strip_prefix('/')?;
    let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let is_name_char = |c: char| c.is_alphanumeric() || "-_:.".contains(c);
    if name.is_empty() || !name.chars().all(is_name_char) {
        return None;
    }
    Some((name, arguments.trim()))
}

/// Whether `text` is the command that closes the session.
pub fn is_exit(text: &str) -> bool {
    let action = parse(text).and_then(|(name, _)| table::find(name));
    matches!(action, Some(Action::Exit))
}

/// The built-in commands, then the skills that the user can run.
pub fn all(agent: &Agent) -> Vec<SlashCommand> {
    let mut commands = Vec::new();
    for command in BUILT_IN {
        commands.push(SlashCommand {
            name: command.name.to_owned(),
            arguments: command.arguments.to_owned(),
            summary: command.summary.to_owned(),
            is_skill: false,
        });
    }
    for skill in skills::available(agent) {
        if skill.for_user {
            commands.push(SlashCommand {
                name: skill.name,
                arguments: one_line(&skill.hint.unwrap_or_default(), SKILL_ARGUMENTS_CHARS),
                summary: one_line(&skill.description, SKILL_SUMMARY_CHARS),
                is_skill: true,
            });
        }
    }
    for prompt in agent.host().servers.prompts() {
        commands.push(SlashCommand {
            arguments: one_line(&prompt.usage(), SKILL_ARGUMENTS_CHARS),
            summary: one_line(prompt.description(), SKILL_SUMMARY_CHARS),
            name: prompt.command,
            is_skill: true,
        });
    }
    commands
}

/// Runs `/name arguments`, which was sent with `pictures`.
pub async fn run(
    agent: &mut Agent,
    name: &str,
    arguments: &str,
    pictures: &[Image],
) -> Result<Done> {
    let Some(action) = table::find(name) else {
        if let Some(finish) = server_offers::run_prompt(agent, name, arguments, pictures).await? {
            return Ok(Done::Worked(finish));
        }
        let finish = skills::run_for_user(agent, name, arguments, pictures).await?;
        let unknown = || format!("there is no command /{name}; /help lists them");
        return Ok(Done::Worked(finish.with_context(unknown)?));
    };
    let is_a_task = matches!(action, Action::Plan) && !arguments.is_empty();
    if !pictures.is_empty() && !is_a_task {
        agent.notify(Notice::Warning(format!(
            "/{name} takes no pictures, so none was sent"
        )));
    }
    Ok(match action {
        Action::AddDir => Done::text(permissions::add_directory(agent, arguments)?),
        Action::Autocompact => Done::text(autocompact::run(agent, arguments)?),
        Action::Clear => history::clear(agent)?,
        Action::Compact => Done::text(agent.compact(arguments).await?),
        Action::Effort => Done::Report(model::set_effort(agent, arguments).await?),
        Action::Exit => Done::Exit,
        Action::Handoff => Done::Report(model::hand_off(agent, arguments).await?),
        Action::Help => Done::Report(Report::Help(all(agent))),
        Action::Init => prompt(agent, include_str!("../../prompts/init.md").trim(), &[]).await?,
        // An agent that is free can make room for the question, if that is needed.
        Action::Look(LookAction::Btw) => Done::Report(side_question(agent, arguments).await?),
        Action::Look(action) => {
            let look = Look {
                action,
                arguments: arguments.to_owned(),
            };
            Done::Report(look.run(&Lookout::of(agent), agent.context()).await?)
        }
        Action::Mcp => {
            let show = |text| agent.notify(Notice::Info(text));
            Done::text(mcp::command(&agent.host().servers, arguments, &show).await?)
        }
        Action::Memo => Done::Report(memo::run(agent, arguments).await?),
        Action::Memory => Done::text(memory_report(Guidance::of(agent))?),
        Action::Model => Done::Report(model::set_model(agent, arguments).await?),
        Action::Pin => Done::text(pins::pin(agent, arguments).await?),
        Action::Plan => plan(agent, arguments, pictures).await?,
        Action::Recall => Done::text(search_transcript(agent, arguments).await?),
        Action::Resume => history::resume(agent, arguments).await?,
        Action::Rewind => history::rewind(agent, arguments).await?,
        Action::Uncompact => history::uncompact(agent).await?,
        Action::Unpin => Done::text(pins::unpin(agent, arguments)?),
    })
}

async fn prompt(agent: &mut Agent, text: &str, pictures: &[Image]) -> Result<Done> {
    let mut message = Message::new(text);
    message.images = pictures.to_vec();
    Ok(Done::Worked(agent.prompt(message).await?))
}

async fn side_question(agent: &mut Agent, question: &str) -> Result<Report> {
    let question = look::side_question(question)?;
    let answer = agent.ask_aside(SideRequest::Question, &question).await?;
    Ok(Report::Markdown(answer))
}

async fn plan(agent: &mut Agent, task: &str, pictures: &[Image]) -> Result<Done> {
    agent.shared().guard.set_mode(Mode::Plan);
    agent.notify(Notice::ModeChanged(Mode::Plan));
    sync_plan_mode(agent)?;
    if task.is_empty() {
        return Ok(Done::text("Plan mode is on."));
    }
    prompt(agent, task, pictures).await
}

async fn search_transcript(agent: &Agent, query: &str) -> Result<String> {
    let dirs = [agent.transcript().dir().to_owned()];
    let query = query.to_owned();
    if let Some(id) = query.strip_prefix('#').and_then(|id| id.parse().ok()) {
        return off_thread(move || recall::fetch(&dirs, id)).await;
    }
    off_thread(move || recall::search(&dirs, &query)).await
}
