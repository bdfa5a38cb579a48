//! Deals with one input: a message, a `/command` or a `!command`. Most are the agent's; a few look better drawn here.

use std::rc::Rc;
use std::time::Instant;

use anyhow::Result;
use crossterm::style::Stylize;
use throughline_context::Message;

use super::calls::without_colours;
use super::feed::width;
use super::line::Line;
use super::{Outcome, Terminal, map};
use crate::agent::{Agent, End, Finish, parse_command};
use crate::base::text::{clip, counted};

/// Commands that answer in a model's words.
const IN_MARKDOWN: [&str; 3] = ["btw", "handoff", "summary"];
const MOST_OUTPUT_LINES: usize = 200;

impl Terminal {
    pub(super) async fn perform(&mut self, agent: &mut Agent, input: &str) -> Result<Outcome<()>> {
        self.inflow.borrow_mut().feed.echo(input);
        let (name, arguments) = parse_command(input).unwrap_or_default();
        let name = name.to_ascii_lowercase();
        match (name.as_str(), arguments) {
            ("exit" | "quit", _) => return Ok(Outcome::Exit(0)),
            ("context", "" | "all") => self
                .inflow
                .borrow_mut()
                .feed
                .print(map::rows(agent, width())),
            ("help", _) => self.help(),
            ("summary", "edit") if let Some(memo) = agent.context().memo() => {
                self.view
                    .prompt
                    .editor
                    .set(&format!("/summary edit\n{memo}"));
                let hint = "Change the memo below, or with Ctrl+G in your editor. Enter saves it, and Ctrl+C leaves it.";
                self.inflow.borrow_mut().feed.say(hint.dim().into());
            }
            _ => return self.submit(agent, input, &name).await,
        }
        Ok(Outcome::Done(()))
    }

    async fn submit(
        &mut self,
        agent: &mut Agent,
        input: &str,
        command: &str,
    ) -> Result<Outcome<()>> {
        let (conversation, inflow) = (agent.id().to_owned(), Rc::clone(&self.inflow));
        let job = async {
            let Some(script) = input.strip_prefix('!') else {
                return agent.submit(Message::new(input)).await;
            };
            let output = agent
                .run_for_user(script, |more| inflow.borrow_mut().feed.glimpse(more))
                .await?;
            Ok(Finish::done(last_lines(&without_colours(&output))))
        };
        self.view.busy_since = Some(Instant::now());
        let outcome = self.attend(job).await;
        self.view.busy_since = None;
        let settled = agent.answer_open_calls();

        let inflow = &mut *inflow.borrow_mut();
        inflow.dialogs.clear();
        inflow.echo_heard();
        let feed = &mut inflow.feed;
        feed.end_turn();
        let has_replied = std::mem::take(&mut feed.has_replied);
        match outcome? {
            Outcome::Exit(code) => return Ok(Outcome::Exit(code)),
            Outcome::Interrupted => feed.say("Interrupted.".dark_yellow().into()),
            Outcome::Done(finish) => match finish.and_then(|finish| settled.map(|()| finish)) {
                Err(error) => feed.fail(&agent.host().scrubbed(&error).to_string()),
                Ok(Finish {
                    end: End::Done,
                    text,
                }) if has_replied || text.is_empty() => {}
                Ok(Finish {
                    end: End::Done,
                    text,
                }) if IN_MARKDOWN.contains(&command) => feed.markdown(&text),
                Ok(Finish {
                    end: End::Done,
                    text,
                }) => feed.say(text.trim_end().into()),
                Ok(Finish { end, .. }) => feed.warn(&format!("Stopped: {end}")),
            },
        }
        if agent.id() != conversation && command != "uncompact" {
            feed.recap(agent.context());
            if let Some(message) = agent.rewound_message().filter(|_| command == "rewind") {
                self.view.prompt.editor.insert(message);
            }
        }
        Ok(Outcome::Done(()))
    }

    fn help(&self) {
        let row = |(name, about): &(String, String)| {
            let (arguments, about) = about.split_once("  ").unwrap_or(("", about));
            let usage =
                Line::from(format!("  /{name}").dark_cyan()) + format!(" {arguments} ").dim();
            match width() {
                ..60 => [usage.wrap(width()), Line::from(about).hang("    ", width())].concat(),
                _ => Line::from(about).hang(usage.padded(26), width()),
            }
        };
        let feed = &mut self.inflow.borrow_mut().feed;
        feed.print(self.view.prompt.commands.iter().flat_map(row).collect());
        feed.markdown(include_str!("keys.md"));
    }
}

fn last_lines(output: &str) -> String {
    let lines: Vec<_> = output.lines().map(|line| clip(line, 2_000)).collect();
    match lines.len().saturating_sub(MOST_OUTPUT_LINES) {
        0 => lines.join("\n"),
        earlier => format!(
            "… {}\n{}",
            counted(earlier, "earlier line"),
            lines[earlier..].join("\n")
        ),
    }
}
