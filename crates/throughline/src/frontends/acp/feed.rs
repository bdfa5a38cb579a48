//! Turns what a session reports into the updates that an editor shows.

use std::collections::HashMap;

use agent_client_protocol_schema::v1::{
    self as acp, AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate,
    CompactionStatus, CompactionUpdate, ContentBlock, ContentChunk, Cost, ImageContent,
    NoticeSeverity, Plan, PlanEntry, PlanEntryPriority, PlanEntryStatus, SessionUpdate, ToolCallId,
    ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, UnstructuredCommandInput, UsageUpdate,
};
use throughline_context::{Decision, Outcome};

use super::editor::Editor;
use super::markdown::{escaped, verbatim};
use super::{calls, rpc};
use crate::base::dirs::Dirs;
use crate::session::protocol::{
    Notice, Progress, Report, SlashCommand, Source, Status, Todo, TodoStatus, cut_in_words,
    result_in_words,
};
use crate::session::stored::Past;

/// An editor has its own ways to start, choose and leave a conversation.
const COMMANDS_OF_THE_EDITOR: [&str; 3] = ["clear", "exit", "resume"];

pub struct Feed {
    editor: Editor,
    dirs: Dirs,
    /// The calls that have not returned, and what each is shown with so far.
    open_calls: HashMap<ToolCallId, Shown>,
    /// The id of the cut whose memo is being written.
    open_cut: Option<String>,
    /// Remarks that wait for a turn, since an editor without notices shows text only in one.
    held_remarks: Vec<String>,
    is_in_turn: bool,
}

#[derive(PartialEq)]
enum Shown {
    Title,
    Diff,
}

impl Feed {
    pub fn new(editor: Editor, dirs: Dirs) -> Self {
        Self {
            editor,
            dirs,
            open_calls: HashMap::new(),
            open_cut: None,
            held_remarks: Vec::new(),
            is_in_turn: false,
        }
    }

    pub fn send(&self, update: SessionUpdate) {
        rpc::send_update(&self.editor.session, update);
    }

    pub fn begin_turn(&mut self) {
        self.is_in_turn = true;
        for remark in std::mem::take(&mut self.held_remarks) {
            self.say(remark);
        }
    }

    /// Closes whatever the turn has left open, so that nothing goes on spinning in the editor.
    pub fn end_turn(&mut self) {
        self.is_in_turn = false;
        for id in std::mem::take(&mut self.open_calls).into_keys() {
            let failed = ToolCallUpdateFields::new().status(ToolCallStatus::Failed);
            self.update_call(id, failed);
        }
        if let Some(id) = self.open_cut.take() {
            let given_up = CompactionUpdate::new(id, CompactionStatus::Cancelled);
            self.send(SessionUpdate::CompactionUpdate(given_up));
        }
    }

    pub fn replay(&mut self, conversation: Vec<Past>) {
        for past in conversation {
            match past {
                Past::Message(message) => {
                    let mut blocks = vec![ContentBlock::from(message.text)];
                    for image in message.images {
                        let image = ImageContent::new(image.data, image.media_type);
                        blocks.push(ContentBlock::Image(image));
                    }
                    for block in blocks {
                        self.send(SessionUpdate::UserMessageChunk(ContentChunk::new(block)));
                    }
                }
                Past::Notice(notice) => self.show(&Source::default(), notice),
            }
        }
        self.end_turn();
    }

    pub fn show(&mut self, source: &Source, notice: Notice) {
        match notice {
            Notice::Calling { call, subject } => {
                let id = calls::id_of(source, &call.id);
                self.open_calls.insert(id.clone(), Shown::Title);
                let call = calls::describe(id, &call, &subject, &self.dirs);
                self.send(SessionUpdate::ToolCall(call));
            }
            Notice::Printing { call, tail } => {
                let printed = ToolCallUpdateFields::new().content(vec![calls::output(&tail)]);
                self.update_call(calls::id_of(source, &call), printed);
            }
            Notice::Edited { call, edit } => {
                let id = calls::id_of(source, &call);
                self.open_calls.insert(id.clone(), Shown::Diff);
                let changed = ToolCallUpdateFields::new()
                    .locations(vec![calls::changed_place(&edit)])
                    .content(vec![calls::diff(edit)]);
                self.update_call(id, changed);
            }
            Notice::Returned { outcome, .. } => self.show_outcome(source, &outcome),
            Notice::Warning(text) | Notice::Progress(Progress::Retrying(text)) => {
                self.remark(NoticeSeverity::Warning, &text);
            }
            Notice::Info(text) => self.remark(NoticeSeverity::Info, &text),
            Notice::Miss(miss) if !miss.cause.is_planned() => {
                self.notice(NoticeSeverity::Warning, miss.to_string());
            }
            Notice::LowHitRate(low) => self.notice(NoticeSeverity::Warning, low.to_string()),
            // Of a subagent, the editor sees the calls and the report.
            _ if source.parent_call.is_some() => {}
            Notice::Progress(Progress::Text(text)) => self.say(text),
            Notice::Progress(Progress::Thinking(text)) => {
                let chunk = ContentChunk::new(text.into());
                self.send(SessionUpdate::AgentThoughtChunk(chunk));
            }
            Notice::Todos(todos) => self.send(SessionUpdate::Plan(plan(todos))),
            Notice::Status(status) => self.show_usage(&status),
            Notice::Summarising => self.begin_cut(),
            Notice::Cut(decision) => self.show_cut(&decision),
            _ => {}
        }
    }

    pub fn show_usage(&self, status: &Status) {
        let cost = status.cost.map(|cost| Cost::new(cost.0, "USD"));
        let usage = UsageUpdate::new(status.tokens.0, status.window.0).cost(cost);
        self.send(SessionUpdate::UsageUpdate(usage));
    }

    pub fn show_commands(&self, commands: &[SlashCommand]) {
        let mut offered = Vec::new();
        for command in commands {
            if COMMANDS_OF_THE_EDITOR.contains(&command.name.as_str()) {
                continue;
            }
            let mut entry = AvailableCommand::new(&command.name, &command.summary);
            if !command.arguments.is_empty() {
                let hint = UnstructuredCommandInput::new(&command.arguments);
                entry = entry.input(AvailableCommandInput::Unstructured(hint));
            }
            offered.push(entry);
        }
        let update = AvailableCommandsUpdate::new(offered);
        self.send(SessionUpdate::AvailableCommandsUpdate(update));
    }

    pub fn show_report(&self, report: Report) {
        match report {
            Report::Markdown(text) => self.say(text),
            other => self.say(verbatim(&other.to_string())),
        }
    }

    /// Something that the user must see: as a notice if the editor has those, or else in the reply.
    pub fn remark(&mut self, severity: NoticeSeverity, text: &str) {
        if self.editor.shows_notices() {
            return self.notice(severity, text.to_owned());
        }
        let remark = format!("\n\n{}\n\n", escaped(text));
        if self.is_in_turn {
            self.say(remark);
        } else {
            self.held_remarks.push(remark);
        }
    }

    /// Something that is not worth breaking into the reply for.
    fn notice(&self, severity: NoticeSeverity, text: String) {
        if self.editor.shows_notices() {
            self.send(SessionUpdate::Notice(acp::Notice::new(severity, text)));
        }
    }

    fn say(&self, markdown: String) {
        if !markdown.is_empty() {
            let chunk = ContentChunk::new(markdown.into());
            self.send(SessionUpdate::AgentMessageChunk(chunk));
        }
    }

    fn show_outcome(&mut self, source: &Source, outcome: &Outcome) {
        let id = calls::id_of(source, &outcome.call);
        let Some(shown) = self.open_calls.remove(&id) else {
            return;
        };
        let mut fields = ToolCallUpdateFields::new().status(if outcome.is_error {
            ToolCallStatus::Failed
        } else {
            ToolCallStatus::Completed
        });
        // New content replaces the old, and a diff says more than "Edited".
        if shown == Shown::Title || outcome.is_error {
            fields = fields.content(vec![calls::output(&result_in_words(outcome))]);
        }
        self.update_call(id, fields);
    }

    fn update_call(&self, id: ToolCallId, fields: ToolCallUpdateFields) {
        let update = ToolCallUpdate::new(id, fields);
        self.send(SessionUpdate::ToolCallUpdate(update));
    }

    fn begin_cut(&mut self) {
        if self.editor.shows_compactions() && self.open_cut.is_none() {
            let id = uuid::Uuid::new_v4().to_string();
            let begun = CompactionUpdate::new(id.clone(), CompactionStatus::InProgress);
            self.send(SessionUpdate::CompactionUpdate(begun));
            self.open_cut = Some(id);
        }
    }

    fn show_cut(&mut self, decision: &Decision) {
        let text = cut_in_words(decision);
        self.begin_cut();
        let Some(id) = self.open_cut.take() else {
            return self.notice(NoticeSeverity::Info, text);
        };
        let summary = vec![ContentBlock::from(escaped(&text))];
        let done = CompactionUpdate::new(id, CompactionStatus::Completed).summary(summary);
        self.send(SessionUpdate::CompactionUpdate(done));
    }
}

fn plan(todos: Vec<Todo>) -> Plan {
    let mut entries = Vec::new();
    for todo in todos {
        let status = match todo.status {
            TodoStatus::Pending => PlanEntryStatus::Pending,
            TodoStatus::InProgress => PlanEntryStatus::InProgress,
            TodoStatus::Completed => PlanEntryStatus::Completed,
            // A plan has no such state, and the step is not going to be taken.
            TodoStatus::Cancelled => continue,
        };
        entries.push(PlanEntry::new(
            todo.content,
            PlanEntryPriority::Medium,
            status,
        ));
    }
    Plan::new(entries)
}
