//! All that passes between a front end and a session: [`Command`]s in, [`Update`]s out.
//!
//! A session's updates always come in this order:
//!
//! ```text
//! Opened  (Started .. Finished)*  Closed
//! ```
//!
//! Notices may come at any time before `Closed`, also before `Opened`: whether to trust the folder
//! is asked then. A session that cannot open goes straight to `Closed`. `Opened` comes again after
//! a turn that has moved the session to another conversation, as `/clear` does.

use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;

use throughline_context::{Call, Message, Model, Outcome};
use tokio::sync::oneshot;

pub use super::alerts::{AlertChannel, Alerts};
pub use super::report::{CostReport, Field, Report, cut_in_words};
pub use super::results::{result_in_words, success_in_words};
pub use super::window_map::WindowMap;
pub use crate::agent::{
    ChoiceAnswer, ChoiceQuestion, End, ModelAnswer, ModelQuestion, Notice, PermissionAnswer,
    PermissionQuestion, PickItem, PickQuestion, PlanAnswer, PlanQuestion, Question, Source, Spend,
    Start, Status, TrustAnswer, TrustQuestion,
};
use crate::base::dirs::Dirs;
use crate::base::secrets::Secrets;
pub use crate::guard::Mode;
use crate::host::Host;
pub use crate::host::{EFFORTS, Options};
pub use crate::tools::files::FileEdit;
pub use crate::tools::mcp::unwrap_dispatch;
pub use crate::tools::structured::OutputSchema;
pub use crate::tools::todo::{Todo, TodoStatus};
pub use crate::transport::Progress;

/// What a session is started with.
pub struct Opening {
    pub place: Place,
    pub start: Start,
    /// Whether the front end answers questions. If not, none is asked and nothing is approved.
    pub can_ask: bool,
}

/// Where a session works.
pub enum Place {
    /// The session loads a host of its own for these directories, and shuts it down at the end.
    Directory(Box<Dirs>, Box<Options>),
    /// A host that other sessions may be using. Whoever loaded it shuts it down.
    Host(Rc<Host>),
}

/// What a front end asks of a session. Commands are taken at any time, also while a turn runs.
pub enum Command {
    /// Adds to the queue. An idle session starts a turn with it. While a turn runs, a message joins
    /// that turn before its next request; anything else waits for the turn to end, and so does all
    /// that is queued behind it. But see [`Update::Aside`].
    Submit(UserInput),
    /// Withdraws the newest input from the queue. It comes back as [`Update::Draft`].
    TakeBack,
    /// Stops the running turn, if there is one. The next input in the queue then starts.
    Cancel,
    /// Lets the shell commands that the turn is waiting for go on as background tasks.
    Background,
    /// It is refused with a warning if the settings rule the mode out.
    SetMode(Mode),
    /// Changes the model, the effort or both, without asking about the cost. If a turn is running,
    /// that happens when it ends. It is answered by [`Update::ModelSet`].
    SetModel {
        name: Option<String>,
        effort: Option<String>,
    },
    /// Calls an MCP tool for the front end itself. The reply is the tool's text, or its error.
    CallTool {
        name: String,
        arguments: serde_json::Value,
        reply: oneshot::Sender<Result<String, String>>,
    },
    /// Asks how the MCP servers stand now.
    ListServers(oneshot::Sender<Vec<ServerStatus>>),
    /// Stops the running turn, drops the queue and ends the session. Dropping the handle does too.
    Close,
}

/// One thing that the user entered. It displays as it was typed.
#[derive(Clone, Debug)]
pub enum UserInput {
    /// A message for the model, or a `/command`.
    Prompt(Message),
    /// A shell command that the user runs, without its `!`.
    Shell(String),
}

impl fmt::Display for UserInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prompt(message) => f.write_str(&message.text),
            Self::Shell(script) => write!(f, "!{script}"),
        }
    }
}

/// What a session tells its front end.
#[allow(clippy::large_enum_variant, reason = "each is handled as it arrives")]
pub enum Update {
    Opened(Box<Opened>),
    /// An input has left the queue, and its turn begins.
    Started(UserInput),
    /// A background task has ended while the session was idle, and a turn begins to deal with it.
    /// This and the next four come only with [`Options::interactive`].
    Woke,
    /// A command that only looks, such as `/cost`, was run beside the turn.
    Aside {
        input: UserInput,
        end: TurnEnd,
    },
    /// How many background tasks are running. It is sent whenever that changes.
    Tasks(usize),
    /// A background task has ended by itself.
    TaskEnded(EndedTask),
    /// What the command in the `statusLine` setting printed.
    StatusLine(String),
    /// What waits in the queue, oldest first. It is sent whenever that changes.
    Queue(Vec<UserInput>),
    /// Text for the user to edit and send again: an input that was taken back, a message that was
    /// cancelled before it reached the conversation, or the one that `/rewind` went back to.
    Draft(String),
    /// What the agent or one of its subagents is doing or asking, and changes of status and mode.
    Notice(Source, Notice),
    /// The last lines that the running [`UserInput::Shell`] has printed, in place of those before.
    ShellOutput(String),
    /// The slash commands have changed since `Opened`, because a skill was added or removed.
    Commands(Vec<SlashCommand>),
    /// The status after [`Command::SetModel`], or why nothing was changed.
    ModelSet(Result<Status, String>),
    /// The turn is over. Any question of its that is still open is void.
    Finished {
        end: TurnEnd,
        /// What the session has used since it started.
        spend: Spend,
    },
    /// The last update. Hooks have run, and nothing that the session started is still running.
    Closed {
        /// What `--resume` needs. `None` if nothing was said, so that nothing was kept.
        resume_id: Option<String>,
        /// Why the session could not be opened, or not be closed in order.
        error: Option<String>,
    },
}

/// The conversation that a session is in.
pub struct Opened {
    pub id: String,
    pub cwd: PathBuf,
    pub model: Model,
    /// The models that have an alias, which `/model` offers.
    pub models: Vec<OfferedModel>,
    pub mode: Mode,
    /// The modes that the settings allow.
    pub modes: Vec<Mode>,
    pub status: Status,
    /// The names of the tools that the model is offered.
    pub tools: Vec<String>,
    pub servers: Vec<ServerStatus>,
    pub commands: Vec<SlashCommand>,
    pub output_style: Option<String>,
    pub alerts: Alerts,
    /// The latest part of the conversation, oldest first. It is empty if the user has all of it
    /// before them already, or if the front end cannot ask.
    pub recap: Vec<Exchange>,
    /// For a front end that stores what is typed, which must not store a key.
    pub secrets: Secrets,
}

pub struct OfferedModel {
    /// What to give to `/model`.
    pub alias: String,
    /// What [`Status::model_name`] is while it is in use.
    pub full_name: String,
    pub model: Model,
}

#[derive(Clone, Debug)]
pub struct EndedTask {
    pub command: String,
    /// `None` if it could not be followed to its end.
    pub exit_code: Option<i32>,
    /// The end of its output.
    pub tail: String,
}

pub struct ServerStatus {
    pub name: String,
    /// One word, such as `connected` or `failed`.
    pub state: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SlashCommand {
    /// Without the slash.
    pub name: String,
    /// What may follow the name, such as `[FOCUS]`. Empty if nothing does.
    pub arguments: String,
    pub summary: String,
    pub is_skill: bool,
}

/// A message of the user's, and what came of it.
#[derive(Default)]
pub struct Exchange {
    /// `None` if it is further back than the recap reaches.
    pub message: Option<String>,
    pub steps: Vec<PastStep>,
}

/// Something that the model did earlier in the conversation.
pub enum PastStep {
    Thought(String),
    Said(String),
    Called {
        call: Box<Call>,
        subject: String,
        /// `None` if it never returned.
        outcome: Option<Box<Outcome>>,
        /// The change that it made to a file, if the file's versions were kept.
        diff: Option<String>,
    },
}

/// How a turn ended.
pub enum TurnEnd {
    /// The model finished with these words. They have already streamed, if it sent any reply.
    Answered(String),
    /// A slash command or a shell command finished with this to show.
    Reported(Report),
    /// A limit, a hook or the model stopped the work early. It is never [`End::Done`].
    Stopped(End),
    Cancelled,
    /// The error, in words that hold no key.
    Failed(String),
}
