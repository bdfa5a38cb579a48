//! Which of the user's messages have had their answer.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Id, Reply, Stop};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Turns {
    latest_message: Id,
    /// The reply that ended the last finished turn. Everything after it is open.
    ended_at: Id,
    /// What `ended_at` was when the latest message came, to go back to if that turn reopens.
    previous_end: Id,
    /// Messages that another followed before their turn had ended. The user may have added to the
    /// task or broken it off, so the answer that came later may not be theirs.
    overtaken: BTreeSet<Id>,
}

impl Turns {
    pub(crate) fn observe_message(&mut self, id: Id) {
        if self.is_open(self.latest_message) {
            self.overtaken.insert(self.latest_message);
        }
        self.latest_message = id;
        self.previous_end = self.ended_at;
    }

    /// A turn ends with a whole reply that says something and calls nothing. Any other reply shows
    /// that it goes on, even if it had seemed to be over.
    pub(crate) fn observe_reply(&mut self, id: Id, reply: &Reply) {
        let is_whole = reply.stop == Stop::Done && !reply.interrupted;
        if is_whole && reply.calls().next().is_none() && !reply.text().trim().is_empty() {
            self.ended_at = id;
        } else {
            self.reopen();
        }
    }

    pub(crate) fn reopen(&mut self) {
        self.ended_at = self.previous_end;
    }

    /// Whether no turn has ended since the record `id`.
    pub(crate) fn is_open(&self, id: Id) -> bool {
        id > self.ended_at
    }

    pub(crate) fn was_overtaken(&self, message: Id) -> bool {
        self.overtaken.contains(&message)
    }
}
