//! The commands that add nothing to the conversation, and so need not wait for a turn to end.

use anyhow::{Result, ensure};
use throughline_context::Context;

use super::table::{self, Action, LookAction};
use super::{outputs, parse, permissions, reports, tasks};
use crate::session::lookout::Lookout;
use crate::session::protocol::{Report, UserInput};
use crate::store::labels;

pub struct Look {
    pub(super) action: LookAction,
    pub(super) arguments: String,
}

/// Whether `text` is a command that is answered at once while a turn runs.
pub fn is_aside(text: &str) -> bool {
    let action = parse(text).and_then(|(name, _)| table::find(name));
    matches!(action, Some(Action::Look(_)))
}

impl Look {
    pub fn in_input(input: &UserInput) -> Option<Self> {
        let UserInput::Prompt(message) = input else {
            return None;
        };
        let (name, arguments) = parse(&message.text)?;
        let Action::Look(action) = table::find(name)? else {
            return None;
        };
        Some(Self {
            action,
            arguments: arguments.to_owned(),
        })
    }

    pub async fn run_beside_turn(self, lookout: &Lookout) -> Result<Report> {
        let context = lookout.read_context().await?;
        self.run(lookout, &context).await
    }

    pub(super) async fn run(self, lookout: &Lookout, context: &Context) -> Result<Report> {
        let arguments = self.arguments.as_str();
        let shared = &lookout.shared;
        Ok(match self.action {
            LookAction::Btw => {
                Report::Markdown(lookout.ask(context, &side_question(arguments)?).await?)
            }
            LookAction::Context => reports::context(context, &lookout.policy, arguments)?,
            LookAction::Copy => outputs::copy(context)?,
            LookAction::Cost => reports::cost(context, &lookout.policy),
            LookAction::Diff => outputs::diff(shared).await?,
            LookAction::Export => Report::Text(outputs::export(lookout, arguments).await?),
            LookAction::Permissions => Report::Text(permissions::run(shared, arguments)?),
            LookAction::Rename => Report::Text(rename(lookout, arguments)?),
            LookAction::Status => reports::status(lookout, context)?,
            LookAction::Tasks => Report::Text(tasks::run(shared, arguments)?),
        })
    }
}

/// The user's question, with what the model has to know about it.
pub(super) fn side_question(question: &str) -> Result<String> {
    ensure!(!question.is_empty(), "usage: /btw QUESTION");
    Ok(format!(
        "{}{question}",
        include_str!("../../prompts/side_question.md")
    ))
}

fn rename(lookout: &Lookout, name: &str) -> Result<String> {
    ensure!(!name.is_empty(), "usage: /rename NAME");
    labels::set_title(&lookout.dir, &lookout.shared.host.secrets.scrub(name))?;
    Ok(format!(
        "This conversation is called “{}”.",
        labels::title(&lookout.dir)
    ))
}
