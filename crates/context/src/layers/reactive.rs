//! Layer 6: what to do once the provider has refused, or when even the newest entries are too large.

use super::budget::{excerpt, shorten};
use super::snip;
use crate::cut::{Change, Edit};
use crate::tokens::weigh;
use crate::view::{Body, Entry};
use crate::{Context, Event, Shape, Tokens, log};

/// How far to back off when the provider names no limit.
const BACK_OFF: f64 = 0.85;

impl Context {
    /// The event to record when the provider refuses the next request as too long. Then plan again.
    ///
    /// `limit` and `counted` are the window and the request's size, where the error names them.
    pub fn overflowed(&self, limit: Option<Tokens>, counted: Option<Tokens>) -> Event {
        let size = counted.unwrap_or_default().max(self.tokens());
        let window = match limit {
            // A stated limit is believed only if it is news, or forces a cut. Otherwise the same request would follow.
            Some(limit) if limit < self.window() || crate::budgets::ceiling(limit) < size => {
                limit.min(self.window())
            }
            _ => size.min(self.window()).times(BACK_OFF),
        };
        Event::Limit { window, counted }
    }
}

/// Shrinks one entry that has to stay to about `budget`.
pub(crate) fn shrink(entry: &Entry, budget: Tokens) -> Vec<Edit> {
    let edit = |change| Edit {
        entry: entry.id,
        change,
    };
    match &entry.body {
        _ if entry.weight <= budget => Vec::new(),
        Body::Note { .. } => Vec::new(),
        Body::User { text, .. } => vec![edit(Change::Text(shorten(text, budget, entry.id)))],
        Body::Round(round) => {
            let share = Tokens(budget.0 / (round.answers.len() as u64 + 1));
            let prose = log::prose(&round.parts);
            let mut edits: Vec<_> = round
                .calls()
                .filter_map(|(call, _)| snip::input(entry.id, call))
                .collect();
            edits.extend(
                (weigh(&prose) > share)
                    .then(|| edit(Change::Text(shorten(&prose, share, entry.id)))),
            );
            for answer in round
                .answers
                .iter()
                .filter(|answer| answer.weight > share.max(snip::WORTH_REPLACING))
            {
                let text = excerpt(
                    &answer.outcome.text,
                    share,
                    answer.id.unwrap_or(entry.id),
                    0,
                );
                edits.push(edit(Change::Result {
                    call: answer.outcome.call.clone(),
                    text,
                    shape: Shape::Excerpt,
                }));
            }
            edits
        }
    }
}
