//! `/commands`, the same in the terminal and headless.

mod shell;

use anyhow::{Result, bail, ensure};
use throughline_context::Message;

use super::{Agent, Finish};
use crate::base::now;
use crate::guard::Mode;

/// Each with its arguments and what it does.
const BUILT_IN: [(&str, &str); 22] = [
    (
        "autocompact",
        "[VALUE]  show or set the prompt size that forces a cut",
    ),
    (
        "btw",
        "QUESTION  ask something aside; it leaves no trace in the context",
    ),
    (
        "clear",
        "start a new conversation; this one stays resumable",
    ),
    ("compact", "[FOCUS]  replace the history by a memo now"),
    (
        "context",
        "[plan]  show what is in the window, or the last and next cut",
    ),
    ("cost", "show cost, hit rate and cache misses"),
    (
        "effort",
        "[LEVEL]  show or change how hard the model thinks",
    ),
    ("exit", "leave; the conversation stays resumable"),
    (
        "handoff",
        "MODEL TASK  give a task to another model, keeping this one's cache",
    ),
    ("help", "list the commands"),
    ("init", "write a CLAUDE.md for this repository"),
    ("mcp", "show the MCP servers"),
    ("memory", "show the instruction and memory files"),
    ("model", "[NAME]  show or change the model"),
    (
        "pin",
        "[TEXT]  keep TEXT in every request, or list the pins",
    ),
    ("plan", "[TASK]  enter plan mode"),
    ("recall", "QUERY  search the whole transcript"),
    ("resume", "[ID]  go to another conversation"),
    (
        "rewind",
        "[N] [files]  go back to before an earlier message",
    ),
    ("summary", "[edit]  show or edit the memo"),
    (
        "uncompact",
        "undo the last cut, if what it removed still fits",
    ),
    ("unpin", "N  remove a pin"),
];

/// The name and arguments of a command. A prompt that starts with a path, as in `/etc/hosts is wrong`, is not one.
pub fn parse_command(text: &str) -> Option<(&str, &str)> {
    let rest = text.trim().strip_prefix('/')?;
    let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let is_name = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_:.".contains(c));
    is_name.then_some((name, arguments.trim()))
}

impl Agent {
    /// Every command's name and description, the project's skills included.
    pub fn commands(&self) -> Vec<(String, String)> {
        BUILT_IN
            .map(|(name, about)| (name.to_owned(), about.to_owned()))
            .into_iter()
            .chain(super::skills::commands(self))
            .collect()
    }

    pub(super) async fn command(&mut self, name: &str, arguments: &str) -> Result<Finish> {
        let given = Some(arguments).filter(|arguments| !arguments.is_empty());
        let text = match name.to_ascii_lowercase().as_str() {
            "autocompact" => self.autocompact_command(arguments)?,
            "btw" => {
                ensure!(given.is_some(), "usage: /btw QUESTION");
                self.ask_aside(
                    crate::transport::Purpose::SideQuestion,
                    &format!(
                        "{}{arguments}",
                        include_str!("../../prompts/side_question.md")
                    ),
                )
                .await?
            }
            "clear" => self.clear_command().await?,
            "compact" => self.compact(arguments).await?,
            "context" if arguments == "plan" => self.plan_report(),
            "context" => self.context_command(arguments)?,
            "cost" | "usage" => self.cost_report(),
            "effort" | "model" if given.is_none() => self.model_report(),
            "effort" => self.switch(None, given).await?,
            "exit" | "quit" => String::new(),
            "handoff" => self.hand_off_command(arguments).await?,
            "help" => self
                .commands()
                .iter()
                .map(|(name, about)| format!("/{name:<12} {about}"))
                .collect::<Vec<_>>()
                .join("\n"),
            "init" => {
                return self
                    .prompt(Message::new(include_str!("../../prompts/init.md").trim()))
                    .await;
            }
            "mcp" => crate::tools::mcp::command(&self.host.servers, arguments).await?,
            "memory" => super::guidance::memory_report(super::guidance::Guidance::of(self))?,
            "model" => self.switch(given, None).await?,
            "pin" => self.pin_command(arguments)?,
            "plan" => {
                self.shared.guard.set_mode(Mode::Plan);
                super::sync_plan_mode(self)?;
                match given {
                    Some(task) => return self.prompt(Message::new(task)).await,
                    None => "Plan mode is on.".to_owned(),
                }
            }
            "recall" => crate::store::recall::search(&self.scope().history, arguments)?,
            "resume" => self.resume_command(arguments).await?,
            "rewind" => self.rewind_command(arguments).await?,
            "summary" => self.summary_command(arguments).await?,
            "uncompact" => self.uncompact_command().await?,
            "unpin" => self.unpin_command(arguments)?,
            _ => match super::skills::run_for_user(self, name, arguments).await? {
                Some(finish) => return Ok(finish),
                None => bail!("there is no command /{name}; /help lists them"),
            },
        };
        Ok(Finish::done(text))
    }

    fn plan_report(&self) -> String {
        let last = self
            .context()
            .last_decision()
            .map_or("none yet".to_owned(), |cut| {
                format!("{cut}\n  why:  {}\n  kept: {}", cut.why, cut.kept)
            });
        format!(
            "Last cut: {last}\nNext: {}",
            self.context().outlook(now(), &super::policy_in_force(self))
        )
    }
}
