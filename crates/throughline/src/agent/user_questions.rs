//! The AskUserQuestion tool.

use anyhow::{Result, bail, ensure};
use throughline_context::Effect;

use super::{Agent, Interrupted, ModelAnswer, ModelQuestion};
use crate::tools::Output;
use crate::tools::conversation::{AnswerOption, Questions};

/// Puts the questions one at a time. The answers are the user's words, so cuts keep them, and so
/// does an interrupt between two questions.
pub(super) async fn ask(agent: &Agent, input: Questions) -> Result<Output> {
    ensure!(!input.questions.is_empty(), "there is no question");
    let mut report = Vec::new();
    let mut to_keep = Vec::new();
    for asked in input.questions {
        let text = asked.question;
        let question = ModelQuestion {
            text: text.clone(),
            suggestions: asked.options.iter().map(suggestion).collect(),
            allows_several: asked.multi_select,
        };
        match agent
            .shared
            .interrupt
            .unless_raised(agent.ask(question))
            .await
        {
            Ok(Some(ModelAnswer::Text(answer))) => {
                report.push(format!("{text}\n{answer}"));
                to_keep.push(format!("Asked {text:?}, the user answered: {answer}"));
            }
            Ok(Some(ModelAnswer::Declined)) => report.push(format!("{text}\n(not answered)")),
            Ok(None) => bail!(
                "no one is here to answer. Take the safest reasonable course and say so, or stop \
                 and ask in your reply."
            ),
            Err(Interrupted) => {
                report.push(format!("{text}\n(not answered: the user interrupted)"));
                break;
            }
        }
    }
    let output = Output::text(report.join("\n\n"));
    if to_keep.is_empty() {
        return Ok(output);
    }
    Ok(output.with_effect(Effect::Answer(to_keep.join("\n"))))
}

fn suggestion(option: &AnswerOption) -> String {
    if option.description.is_empty() {
        return option.label.clone();
    }
    format!("{}: {}", option.label, option.description)
}
