//! All that a front end sees of the agent.

use std::fmt;
use std::rc::Rc;

use throughline_context::{
    Call, Context, Decision, Dollars, Miss, Outcome, Policy, Reply, Timestamp, Tokens,
};

use super::monitor::LowHitRate;
use super::{Agent, Question};
use crate::base::now;
use crate::base::text::counted;
use crate::guard::Mode;
use crate::store::facts::Facts;
use crate::tools::files::FileEdit;
use crate::tools::todo::Todo;
use crate::transport::Progress;

pub type Listener = Rc<dyn Fn(&Source, Notice)>;

/// Which agent a notice comes from.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// Empty before a conversation is open.
    pub session: String,
    /// The call that started this subagent; `None` for the main agent.
    pub parent_call: Option<String>,
}

impl Source {
    pub fn of(agent: &Agent) -> Self {
        Self {
            session: agent.id().to_owned(),
            parent_call: agent.role.parent_call.clone(),
        }
    }
}

pub enum Notice {
    Progress(Progress),
    Replied {
        reply: Reply,
        model: String,
    },
    Calling {
        call: Call,
        subject: String,
    },
    /// The last lines that a running command has printed, in place of those before.
    Printing {
        call: String,
        tail: String,
    },
    /// A call has changed a file. It comes just before the call's `Returned`.
    Edited {
        call: String,
        edit: FileEdit,
    },
    /// The agent's whole to-do list, as it has just been written.
    Todos(Vec<Todo>),
    /// What an `@mention` in the user's message attached, such as "40 lines". `None` if it matched
    /// nothing.
    Mention {
        name: String,
        attached: Option<String>,
    },
    Returned {
        outcome: Outcome,
        diff: Option<String>,
    },
    /// The model is writing a memo.
    Summarising,
    Cut(Decision),
    Miss(Miss),
    LowHitRate(LowHitRate),
    Status(Status),
    /// The permission mode has changed to this.
    ModeChanged(Mode),
    Info(String),
    Warning(String),
    /// A message that was typed while the agent worked has left the inbox, with this text.
    Taken(String),
    /// Sent only to a front end that said that it can ask.
    Question(Question),
}

#[derive(Clone, Debug)]
pub struct Status {
    pub model: String,
    /// The name that selects that model, as `--model` takes it.
    pub model_name: String,
    pub effort: Option<String>,
    pub tokens: Tokens,
    pub window: Tokens,
    /// The size of the prompt at which the next cut is expected.
    pub next_cut: Tokens,
    pub hit_rate: Option<f64>,
    /// The conversation's cost, subagents included. `None` if the model's prices are unknown.
    pub cost: Option<Dollars>,
    pub cache_expiry: Option<Timestamp>,
}

impl Status {
    pub fn of(context: &Context, policy: &Policy) -> Self {
        let cost = context.totals().cost + Facts::of(context).delegated_cost();
        Self {
            model: context.model().id.clone(),
            model_name: Facts::of(context)
                .model()
                .unwrap_or(&context.model().id)
                .to_owned(),
            effort: Facts::of(context).effort().map(str::to_owned),
            tokens: context.tokens(),
            window: context.window(),
            next_cut: context.expected_cut(now(), policy),
            hit_rate: context.totals().hit_rate(),
            cost: context.model().prices.map(|_| cost),
            cache_expiry: context.cache_expiry(),
        }
    }
}

/// How an input was dealt with.
#[derive(Clone, Debug)]
pub struct Finish {
    pub end: End,
    /// The model's last words, or a command's output.
    pub text: String,
}

impl Finish {
    pub fn done(text: impl Into<String>) -> Self {
        Self {
            end: End::Done,
            text: text.into(),
        }
    }

    pub fn ended(end: End) -> Self {
        Self {
            end,
            text: String::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum End {
    Done,
    MaxTurns(u64),
    Budget(Dollars),
    /// The model or a hook stopped the work, for this reason.
    Stopped(String),
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Done => f.write_str("done"),
            Self::MaxTurns(most) => write!(
                f,
                "reached the limit of {}",
                counted(*most as usize, "turn")
            ),
            Self::Budget(most) => write!(f, "reached the budget of {most}"),
            Self::Stopped(reason) => f.write_str(reason.trim()),
        }
    }
}
