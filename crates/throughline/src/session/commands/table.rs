//! The built-in slash commands: what each is called, takes and does.

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    AddDir,
    Autocompact,
    Clear,
    Compact,
    Effort,
    Exit,
    Handoff,
    Help,
    Init,
    Look(LookAction),
    Mcp,
    Memo,
    Memory,
    Model,
    Pin,
    Plan,
    Recall,
    Resume,
    Rewind,
    Uncompact,
    Unpin,
}

/// The commands that also work while a turn runs.
#[derive(Clone, Copy, PartialEq)]
pub enum LookAction {
    Btw,
    Context,
    Copy,
    Cost,
    Diff,
    Export,
    Permissions,
    Rename,
    Status,
    Tasks,
}

pub struct BuiltIn {
    pub action: Action,
    pub name: &'static str,
    pub arguments: &'static str,
    pub summary: &'static str,
}

/// Other names that people know the commands by. `/help` does not list them.
const ALIASES: [(&str, Action); 4] = [
    ("quit", Action::Exit),
    ("summary", Action::Memo),
    ("uncompact", Action::Uncompact),
    ("usage", Action::Look(LookAction::Cost)),
];

/// The command that is called `name`, in any letter case.
pub fn find(name: &str) -> Option<Action> {
    let names = BUILT_IN
        .iter()
        .map(|command| (command.name, command.action));
    let (_, action) = names
        .chain(ALIASES)
        .find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    Some(action)
}

pub const BUILT_IN: &[BuiltIn] = &[
    BuiltIn {
        action: Action::AddDir,
        name: "add-dir",
        arguments: "DIRECTORY",
        summary: "treat another directory as part of the project",
    },
    BuiltIn {
        action: Action::Autocompact,
        name: "autocompact",
        arguments: "[VALUE]",
        summary: "show or set the prompt size that forces a cut",
    },
    BuiltIn {
        action: Action::Look(LookAction::Btw),
        name: "btw",
        arguments: "QUESTION",
        summary: "ask something aside; it leaves no trace in the context",
    },
    BuiltIn {
        action: Action::Clear,
        name: "clear",
        arguments: "",
        summary: "start a new conversation; this one stays resumable",
    },
    BuiltIn {
        action: Action::Compact,
        name: "compact",
        arguments: "[FOCUS]",
        summary: "replace the history by a memo now",
    },
    BuiltIn {
        action: Action::Look(LookAction::Context),
        name: "context",
        arguments: "[all | plan]",
        summary: "show what is in the window, or the last and next cut",
    },
    BuiltIn {
        action: Action::Look(LookAction::Copy),
        name: "copy",
        arguments: "",
        summary: "copy the last answer to the clipboard",
    },
    BuiltIn {
        action: Action::Look(LookAction::Cost),
        name: "cost",
        arguments: "",
        summary: "show cost, hit rate and cache misses",
    },
    BuiltIn {
        action: Action::Look(LookAction::Diff),
        name: "diff",
        arguments: "",
        summary: "show what has changed since the last commit",
    },
    BuiltIn {
        action: Action::Effort,
        name: "effort",
        arguments: "[LEVEL]",
        summary: "show or change how hard the model thinks",
    },
    BuiltIn {
        action: Action::Exit,
        name: "exit",
        arguments: "",
        summary: "leave; the conversation stays resumable",
    },
    BuiltIn {
        action: Action::Look(LookAction::Export),
        name: "export",
        arguments: "[FILE]",
        summary: "write the conversation to a Markdown file",
    },
    BuiltIn {
        action: Action::Handoff,
        name: "handoff",
        arguments: "MODEL TASK",
        summary: "give a task to another model, keeping this one's cache",
    },
    BuiltIn {
        action: Action::Help,
        name: "help",
        arguments: "",
        summary: "list the commands",
    },
    BuiltIn {
        action: Action::Init,
        name: "init",
        arguments: "",
        summary: "write a CLAUDE.md for this repository",
    },
    BuiltIn {
        action: Action::Mcp,
        name: "mcp",
        arguments: "",
        summary: "show the MCP servers",
    },
    BuiltIn {
        action: Action::Memo,
        name: "memo",
        arguments: "[edit]",
        summary: "show or edit the memo that the last cut left",
    },
    BuiltIn {
        action: Action::Memory,
        name: "memory",
        arguments: "",
        summary: "show the instruction and memory files",
    },
    BuiltIn {
        action: Action::Model,
        name: "model",
        arguments: "[NAME]",
        summary: "choose a model, seeing what each costs",
    },
    BuiltIn {
        action: Action::Look(LookAction::Permissions),
        name: "permissions",
        arguments: "[remove N]",
        summary: "list or remove the permission rules",
    },
    BuiltIn {
        action: Action::Pin,
        name: "pin",
        arguments: "[TEXT | #N]",
        summary: "keep TEXT or message N in every request, or list the pins",
    },
    BuiltIn {
        action: Action::Plan,
        name: "plan",
        arguments: "[TASK]",
        summary: "enter plan mode",
    },
    BuiltIn {
        action: Action::Recall,
        name: "recall",
        arguments: "QUERY | #N",
        summary: "search the whole transcript, or show one record",
    },
    BuiltIn {
        action: Action::Look(LookAction::Rename),
        name: "rename",
        arguments: "NAME",
        summary: "name this conversation",
    },
    BuiltIn {
        action: Action::Resume,
        name: "resume",
        arguments: "[ID]",
        summary: "go to another conversation",
    },
    BuiltIn {
        action: Action::Rewind,
        name: "rewind",
        arguments: "[N] [files]",
        summary: "go back to before an earlier message",
    },
    BuiltIn {
        action: Action::Look(LookAction::Status),
        name: "status",
        arguments: "",
        summary: "show the model, directories, settings and servers",
    },
    BuiltIn {
        action: Action::Look(LookAction::Tasks),
        name: "tasks",
        arguments: "[stop N]",
        summary: "list or stop the background tasks",
    },
    BuiltIn {
        action: Action::Uncompact,
        name: "uncut",
        arguments: "",
        summary: "undo the last cut, if what it removed still fits",
    },
    BuiltIn {
        action: Action::Unpin,
        name: "unpin",
        arguments: "N",
        summary: "remove a pin",
    },
];
