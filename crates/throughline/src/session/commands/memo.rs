//! `/memo`: shows or replaces the memo that stands for the history before the last compaction.

use anyhow::{Context as _, Result, ensure};
use throughline_context::Memo;

use crate::agent::Agent;
use crate::session::protocol::Report;

pub async fn run(agent: &mut Agent, arguments: &str) -> Result<Report> {
    let (verb, new_memo) = arguments
        .split_once(char::is_whitespace)
        .unwrap_or((arguments, ""));
    ensure!(
        verb.is_empty() || verb.eq_ignore_ascii_case("edit"),
        "usage: /memo, or /memo edit TEXT"
    );
    let context = agent.context();
    let memo = context
        .memo()
        .context("there is no memo yet; /compact has the model write one")?;
    if verb.is_empty() {
        return Ok(Report::Markdown(memo.to_owned()));
    }

    let new_memo = new_memo.trim();
    if new_memo.is_empty() {
        ensure!(
            agent.shared().can_ask(),
            "give the new memo after `/memo edit`, or pipe it in"
        );
        return Ok(Report::MemoToEdit(memo.to_owned()));
    }
    if new_memo == memo.trim() {
        return Ok(Report::Text("The memo is unchanged.".to_owned()));
    }
    let size = context.estimate(new_memo);
    let room = context.memo_allowance();
    ensure!(
        size <= room,
        "the memo would take {size} tokens, and this window has room for {room}"
    );
    agent.replace_memo(Memo::new(new_memo)).await?;
    Ok(Report::Text("The memo is replaced.".to_owned()))
}
