//! Stands in for the provider's count of each request in a replay.

use throughline_context::{Context, Fate, Item, Kind, Sent, Tokens, Usage};

use crate::inspect::cache::usage_with;
use crate::inspect::timeline::ModelCall;

/// Counts prompts by the recorded figures where they still apply, and by the engine's estimate
/// where a cut has made them void.
#[derive(Default)]
pub struct Billing {
    /// The size of the last request.
    last_prompt: Option<Tokens>,
    /// What the engine has capped away since then.
    trimmed: Tokens,
    /// The size of the next request, where the log gives it better than an estimate can.
    known_prompt: Option<Tokens>,
    /// What the first request found in the cache, left there by other conversations.
    found: Tokens,
}

impl Billing {
    /// `first` is the thread's first call whose usage is known.
    pub fn new(first: Option<&ModelCall>) -> Self {
        Self {
            found: first.and_then(|call| call.usage().read).unwrap_or_default(),
            ..Self::default()
        }
    }

    /// The next request is the one that stands for the recorded `call`.
    pub fn expect(&mut self, call: &ModelCall) {
        let recorded = match self.last_prompt {
            Some(last) => call.growth.map(|growth| last + growth),
            None => Some(call.usage().prompt()),
        };
        self.known_prompt = recorded.map(|prompt| prompt - self.trimmed);
    }

    /// The engine has left this much out of a result.
    pub fn trimmed(&mut self, tokens: Tokens) {
        self.trimmed += tokens;
    }

    /// The engine has made a cut.
    pub fn cut(&mut self) {
        self.known_prompt = None;
    }

    /// The count for a request of the conversation.
    pub fn work(&mut self, context: &Context, sent: &Sent, output: Tokens) -> Usage {
        let prompt = self.known_prompt.take().unwrap_or(sent.estimate);
        let read = sent.predicted_read.max(self.found);
        let written_long = self.cached_for_an_hour(context, sent) - read;
        *self = Self {
            last_prompt: Some(prompt),
            ..Self::default()
        };
        usage_with(prompt, read, written_long, output)
    }

    /// The count for a side request. What it does not read from the cache, it sends fresh.
    pub fn aside(sent: &Sent, output: Tokens) -> Usage {
        let read = sent.predicted_read.min(sent.estimate);
        Usage::inclusive(sent.estimate, Some(read), Tokens(0), output)
    }

    /// The length of the prefix that the request marks for the long lifetime.
    fn cached_for_an_hour(&self, context: &Context, sent: &Sent) -> Tokens {
        if sent.is_all_long_lived() {
            return Tokens(u64::MAX);
        }
        let is_read_whole = self
            .last_prompt
            .is_some_and(|last| sent.predicted_read >= last);
        if !sent.has_long_lived_start() || is_read_whole {
            return Tokens(0);
        }
        let outlasts_cuts = |item: &Item| {
            matches!(item.fate, Fate::Unchanged | Fate::Reloaded) || item.kind == Kind::Ledger
        };
        let items = context.items();
        let end = items
            .iter()
            .rposition(outlasts_cuts)
            .map_or(0, |last| last + 1);
        items[..end].iter().map(|item| item.tokens).sum()
    }
}
