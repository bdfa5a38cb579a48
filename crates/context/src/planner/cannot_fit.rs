//! The error for a prompt that no cut can bring within the window.

use std::fmt;

use crate::Tokens;
use crate::state::State;
use crate::view::weigh_tool;
use crate::weight::weigh;

/// No cut brings the prompt within the window.
#[derive(Clone, Debug, PartialEq)]
pub struct CannotFit {
    obstacle: Obstacle,
    needed: Tokens,
    room: Tokens,
    fixed: Tokens,
    largest: (String, Tokens),
}

/// What keeps a prompt from fitting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    /// The tools, the system prompt and the preamble leave no room to work in. No cut shrinks
    /// them: it takes a larger window or a smaller [`Setup`](crate::Setup).
    FixedPart,
    /// A summary would make room, but [`Policy::auto_compact`](crate::Policy::auto_compact) is
    /// off. [`Demand::Summary`](crate::Demand::Summary) still makes one.
    SummariesOff,
}

impl CannotFit {
    pub(super) fn new(state: &State, obstacle: Obstacle) -> Self {
        let mut parts = Vec::new();
        if let Some(frame) = &state.frame {
            let tools = frame.tools.iter().map(weigh_tool).sum();
            parts.push(("the tool definitions", tools));
            let system = frame.system.iter().map(|text| weigh(text)).sum();
            parts.push(("the system prompt", system));
        }
        for entry in state.view.preamble() {
            if let Some(note) = entry.as_note() {
                parts.push((&note.source, entry.weight));
            }
        }
        let largest = parts.into_iter().max_by_key(|(_, weight)| *weight);
        let (name, weight) = largest.unwrap_or_default();
        Self {
            obstacle,
            needed: state.tokens(),
            room: state.ceiling(),
            fixed: state.meter.tokens(state.fixed_weight()),
            largest: (name.to_owned(), state.meter.tokens(weight)),
        }
    }

    /// What is in the way.
    pub fn obstacle(&self) -> Obstacle {
        self.obstacle
    }

    /// The size of the prompt as it is.
    pub fn needed(&self) -> Tokens {
        self.needed
    }

    /// The largest prompt that leaves room for a reply.
    pub fn room(&self) -> Tokens {
        self.room
    }

    /// The size of the tools, the system prompt and the preamble.
    pub fn fixed(&self) -> Tokens {
        self.fixed
    }

    /// The name and size of the largest item in the fixed part.
    pub fn largest(&self) -> (&str, Tokens) {
        (&self.largest.0, self.largest.1)
    }
}

impl fmt::Display for CannotFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the prompt needs {} tokens but there is room for {}",
            self.needed, self.room
        )?;
        let (name, size) = self.largest();
        match self.obstacle {
            Obstacle::SummariesOff => f.write_str(", and auto-compaction is off"),
            Obstacle::FixedPart => write!(
                f,
                "; {} are tools and instructions, which no cut can shrink, and their largest part \
                 is {name} ({size} tokens): shorten it, or use a larger window",
                self.fixed
            ),
        }
    }
}

impl std::error::Error for CannotFit {}
