//! MCP prompts as slash commands, and MCP resources as `@server:uri`. Both are appended to the
//! conversation like any other input, so neither touches the cached start of the prompt.

use std::rc::Rc;

use anyhow::{Result, bail};
use serde_json::json;
use throughline_context::{Image, Kind, Message, Note, Origin, Outcome};

use super::guidance::Guidance;
use super::work::Screening;
use super::{Agent, End, Finish, Notice};
use crate::base::text::counted;
use crate::guard::{Access, Verdict};
use crate::project::markdown::readings;
use crate::tools::mcp::{self, Server};

/// A pasted log can name many that the user never meant to attach.
const MOST_RESOURCES: usize = 20;

/// Runs `/mcp__server__prompt arguments`. `None` if no server has such a prompt.
pub async fn run_prompt(
    agent: &mut Agent,
    name: &str,
    arguments: &str,
    pictures: &[Image],
) -> Result<Option<Finish>> {
    let servers = &agent.host.servers;
    let owner = name
        .strip_prefix("mcp__")
        .and_then(|rest| rest.split("__").next());
    let Some(server) = owner.and_then(|owner| servers.named(owner)) else {
        return Ok(None);
    };
    // This waits for a server that is still starting, and says why one cannot.
    server.service().await?;
    let mut prompts = servers.prompts().into_iter();
    let Some(prompt) = prompts.find(|prompt| prompt.command.eq_ignore_ascii_case(name)) else {
        return Ok(None);
    };
    let mut message = Message::new(format!("/{} {arguments}", prompt.command).trim_end());
    let report = match agent.screen_message(&message.text).await? {
        Screening::Passed(report) => report,
        Screening::Blocked(reason) => return Ok(Some(Finish::ended(End::Stopped(reason)))),
    };
    let content = prompt.get(arguments).await?;
    message.images = pictures.to_vec();
    message.images.extend(content.images);
    agent.record_message(message, report).await?;
    // The user chose it but did not write it, as with a repository's skill.
    let note = Note::new(
        Kind::Skill,
        Origin::Project,
        format!("/{}", prompt.command),
        content.text,
    );
    agent.note(Guidance::of(agent).cut_to_fit(note))?;
    Ok(Some(agent.work().await?))
}

/// Reads the resources that `message` mentions. Pictures are added to the message itself.
pub(super) async fn attach_resources(agent: &Agent, message: &mut Message) -> Vec<Note> {
    let mut notes = Vec::new();
    let words = super::mentions::without_quoted_files(&message.text);
    for (server, uri) in mentioned(agent, &words).into_iter().take(MOST_RESOURCES) {
        let name = format!("{}:{uri}", server.name);
        let text = match read(agent, &server, &uri).await {
            Ok(content) => {
                let attached = Some(counted(content.text.lines().count(), "line"));
                agent.notify(Notice::Mention {
                    name: name.clone(),
                    attached,
                });
                message.images.extend(content.images);
                content.text
            }
            Err(error) => {
                agent.notify(Notice::Warning(format!(
                    "@{name} was not attached: {error:#}"
                )));
                format!("Not attached: {error:#}")
            }
        };
        notes.push(Note::new(Kind::Reminder, Origin::Tool, name, text));
    }
    notes
}

/// A mention needs no allow rule, but a rule against the whole server holds for it too.
async fn read(agent: &Agent, server: &Rc<Server>, uri: &str) -> Result<Outcome> {
    let tool = format!("mcp__{}__resources", server.name);
    let guard = &agent.shared.guard;
    if let Verdict::Deny(reason) | Verdict::AskEachTime(reason) = guard
        .check(&tool, &json!({}), &Access::Internal, false)
        .await
    {
        bail!(reason);
    }
    mcp::read_resource(server, uri).await
}

/// Each server and address that `text` names after an `@`, once.
fn mentioned(agent: &Agent, text: &str) -> Vec<(Rc<Server>, String)> {
    let mut found: Vec<(Rc<Server>, String)> = Vec::new();
    for word in text.split_whitespace() {
        let Some(mention) = word.trim_start_matches('(').strip_prefix('@') else {
            continue;
        };
        let [_, without_punctuation] = readings(mention);
        let Some((name, uri)) = without_punctuation.split_once(':') else {
            continue;
        };
        if let Some(server) = agent.host.servers.named(name)
            && !found
                .iter()
                .any(|(known, address)| known.name == server.name && address == uri)
        {
            found.push((Rc::clone(server), uri.to_owned()));
        }
    }
    found
}
