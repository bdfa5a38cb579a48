//! What hooks leave behind: events for the transcript, and remarks for the user.

use serde_json::json;
use throughline_context::{Event, Kind, Note, Origin};

use super::Caller;
use super::moment::Moment;
use super::output::{HookOutput, MOST_CHARS};
use crate::base::digest;
use crate::base::text::clip;
use crate::store::facts::Fact;

/// How much is shown of output that is too long to show whole.
const PREVIEW_CHARS: usize = 2_000;

#[derive(Default)]
#[must_use]
pub struct HookReport {
    /// For each hook that ran, a record of the run and whatever it has for the model.
    pub events: Vec<Event>,
    pub remarks: Vec<Remark>,
}

/// Something to tell the user.
pub enum Remark {
    Info(String),
    Warning(String),
}

impl HookReport {
    pub(super) fn new(caller: &Caller, moment: Moment, outputs: &[HookOutput]) -> Self {
        let mut report = Self::default();
        for output in outputs {
            report.events.push(run_record(moment, output));
            if let Some(text) = &output.context
                && moment.can_add_context()
            {
                report.events.push(Event::Note(note(caller, moment, text)));
            }
            if let Some(problem) = problem(moment, output) {
                let problem = clip(&problem, PREVIEW_CHARS);
                let warning = format!("the {moment} hook `{}` {problem}", output.hook);
                report.remarks.push(Remark::Warning(warning));
            }
            if let Some(message) = &output.message {
                let message = clip(message, MOST_CHARS).into_owned();
                report.remarks.push(Remark::Info(message));
            }
        }
        report
    }

    pub(super) fn append(&mut self, later: Self) {
        self.events.extend(later.events);
        self.remarks.extend(later.remarks);
    }
}

fn run_record(moment: Moment, output: &HookOutput) -> Event {
    let run = json!({
        "event": moment.to_string(),
        "command": output.hook,
        "exit_code": output.exit_code,
        "blocked": output.block.as_deref().map(|reason| clip(reason, PREVIEW_CHARS)),
        "failure": output.failure,
        "updated_input": output.new_input,
    });
    Fact::HookRun(run).into()
}

/// What the user should be warned of, completing the sentence "the hook ...".
fn problem(moment: Moment, output: &HookOutput) -> Option<String> {
    if output.failure.is_some() {
        return output.failure.clone();
    }
    match &output.block {
        Some(reason) if !moment.can_block() => Some(format!("said: {reason}")),
        _ => None,
    }
}

/// A hook's words for the model. Long ones are saved in a file, and the model is shown the start.
pub(super) fn note(caller: &Caller, moment: Moment, text: &str) -> Note {
    let shown = if text.chars().count() <= MOST_CHARS {
        text.to_owned()
    } else {
        let whereabouts = save(caller, text);
        let start = clip(text, PREVIEW_CHARS);
        format!("(This is only the start. {whereabouts})\n{start}")
    };
    Note::new(Kind::Reminder, Origin::Hook, moment.to_string(), shown)
}

/// Saves `text` beside the caller's transcript, and returns a sentence that says where.
fn save(caller: &Caller, text: &str) -> String {
    let dir = match &caller.subagent {
        Some(subagent) => &subagent.dir,
        None => &caller.session_dir,
    };
    let path = dir.join("hooks").join(digest(text.as_bytes()));
    match crate::base::write_private(&path, text.as_bytes()) {
        Ok(()) => format!("All {} bytes are in {}", text.len(), path.display()),
        Err(error) => format!("The rest could not be saved: {error}"),
    }
}
