//! Reports on stderr what the agent is doing.

use crate::base::print::print_to_stderr;
use crate::base::text::one_line;
use crate::session::protocol::{Notice, Progress, Source, result_in_words};

/// Enough for the sentence that says why a call failed.
const FAILURE_CHARACTERS: usize = 300;

pub fn print_progress(source: &Source, notice: &Notice) {
    let Some(line) = progress_line(notice) else {
        return;
    };
    let is_subagent = source.parent_call.is_some();
    let margin = if is_subagent { "  > " } else { "" };
    print_to_stderr(&format!("{margin}{line}"));
}

fn progress_line(notice: &Notice) -> Option<String> {
    let line = match notice {
        Notice::Calling { call, subject } => format!("{} {subject}", call.name),
        Notice::Returned { outcome, .. } if outcome.is_error => {
            let text = result_in_words(outcome);
            let last_line = text.lines().last().unwrap_or_default();
            format!("  failed: {}", one_line(last_line, FAILURE_CHARACTERS))
        }
        Notice::Cut(decision) => format!("cut, {decision}"),
        Notice::Miss(miss) if !miss.cause.is_planned() => format!("warning: {miss}"),
        Notice::LowHitRate(low) => format!("warning: {low}"),
        Notice::Warning(text) | Notice::Progress(Progress::Retrying(text)) => {
            format!("warning: {text}")
        }
        Notice::Info(text) => text.clone(),
        _ => return None,
    };
    Some(line)
}
