//! What a memo may ask for, and how code checks it. The model knows which of the user's words still
//! matter and which lines it needs next, but it cannot be trusted to quote or to name them.

use std::cmp::Reverse;

use super::needed_lines;
use super::words::{self, NAME, STUB};
use crate::archive::Said;
use crate::excerpt::{gist, shorten};
use crate::pins::PinnedRule;
use crate::state::State;
use crate::view::View;
use crate::weight::{Weight, fits};
use crate::{Abridged, FileView, Id};

const KEEP: &str = "KEEP-RULE:";
const RELEASE: &str = "RELEASE-MESSAGE:";
const NEED: &str = "NEED-LINES:";
/// More ranges than this would each be too short to work from.
const MOST_NEEDS: usize = 20;
/// A rule is a sentence or two. Anything longer is a paste, which the user can pin.
const LONGEST_RULE: Weight = Weight(200);
/// Releasing a shorter message would free too little to be worth the risk.
const LONG_PASTE: Weight = Weight(500);
/// How many messages the model is offered at once, to keep the question short.
const MOST_OFFERED: usize = 5;

/// What a memo asks for, not yet checked.
#[derive(Clone, Debug, Default)]
pub(crate) struct Nominations {
    quotes: Vec<String>,
    released: Vec<Id>,
    needs: Vec<String>,
}

impl Nominations {
    /// Parts a memo from its nominations, so that one that fails its check leaves no trace.
    pub(crate) fn split_from(memo: &str) -> (String, Self) {
        let mut nominations = Self::default();
        let mut lines = Vec::new();
        for line in memo.lines() {
            let bare = line.trim_start_matches(['-', '*', '`', ' ', '\t']);
            if let Some(quote) = bare.strip_prefix(KEEP) {
                let quote = quote.trim_matches(['*', '`', '"', '“', '”', ' ', '\t']);
                nominations.quotes.push(quote.to_owned());
            } else if let Some(id) = bare.strip_prefix(RELEASE) {
                let mut numbers = id.split(|c: char| !c.is_ascii_digit());
                let id = numbers.find_map(|number| number.parse().ok());
                nominations.released.extend(id.map(Id));
            } else if let Some(need) = bare.strip_prefix(NEED) {
                nominations.needs.push(need.to_owned());
            } else {
                lines.push(line);
            }
        }
        (lines.join("\n").trim().to_owned(), nominations)
    }

    /// The quotes that are verbatim in a message of the user's, each widened to whole sentences.
    pub(crate) fn verified_rules(&self, view: &View) -> Vec<PinnedRule> {
        let quoted = view.said().map(|said| (said.id, said.text.as_str()));
        let live = view.live().iter();
        let live = live.filter_map(|entry| Some((entry.id, entry.message()?)));
        let messages: Vec<(Id, &str)> = quoted.chain(live).collect();

        let mut rules = Vec::new();
        for quote in self.quotes.iter().filter(|quote| !quote.is_empty()) {
            let found = messages.iter().rev().find_map(|&(id, message)| {
                let text = sentences_around(message, quote)?.to_owned();
                Some(PinnedRule { id, text })
            });
            rules.extend(found);
        }
        rules
    }

    /// The ranges that are in files which the model has read or changed.
    pub(crate) fn verified_ranges(&self, state: &State) -> Vec<FileView> {
        let mut ranges = Vec::new();
        for need in self.needs.iter().take(MOST_NEEDS) {
            ranges.extend(needed_lines::named_by(need, state));
        }
        ranges.truncate(MOST_NEEDS);
        ranges
    }

    pub(crate) fn releases(&self, said: &Said) -> bool {
        self.released.contains(&said.id) && is_releasable(said)
    }

    /// Shortens the released messages among `quoted`, and says which they were.
    pub(crate) fn release(&self, quoted: &mut [Said]) -> Vec<Abridged> {
        let mut abridged = Vec::new();
        for said in quoted.iter_mut().filter(|said| self.releases(said)) {
            abridged.push(words::abridged(said.id, &said.text));
            said.text = shorten(&said.text, STUB, said.id);
        }
        abridged
    }
}

fn is_releasable(said: &Said) -> bool {
    said.is_finished() && said.weight() > LONG_PASTE
}

/// The part of the memo's prompt that offers long messages for release. Empty if there are none.
pub(crate) fn offer<'a>(quoted: impl Iterator<Item = &'a Said>) -> String {
    let mut long: Vec<&Said> = quoted.filter(|said| is_releasable(said)).collect();
    if long.is_empty() {
        return String::new();
    }
    long.sort_by_cached_key(|said| Reverse(said.weight()));
    let mut offer = format!("\n{}", include_str!("../prompts/release.md"));
    for said in long.into_iter().take(MOST_OFFERED) {
        offer += &format!("#{} {}\n", said.id, gist(&said.text, NAME));
    }
    offer
}

/// The whole sentences of `message` that hold `quote`. A fragment could turn a rule round: "push to
/// main" is verbatim in "Never push to main".
fn sentences_around<'a>(message: &'a str, quote: &str) -> Option<&'a str> {
    let start = message.find(quote)?;
    let end = start + quote.len();
    // A line break may be only the wrapping of a sentence. It counts as an end where there is no
    // other nearby, as in a list without full stops.
    for lines_end_sentences in [false, true] {
        let is_boundary = |at: &usize| {
            let Some((before, after)) = message.split_at_checked(*at) else {
                return false;
            };
            let at_full_stop =
                before.ends_with(['.', '!', '?']) && after.starts_with(char::is_whitespace);
            let at_line_end = lines_end_sentences && after.starts_with('\n');
            at_full_stop
                || at_line_end
                || before.ends_with(['。', '！', '？'])
                || after.starts_with("\n\n")
        };
        let from = (0..=start).rfind(is_boundary).unwrap_or(0);
        let to = (end..message.len()).find(is_boundary);
        let sentences = message[from..to.unwrap_or(message.len())].trim();
        if fits(sentences, LONGEST_RULE) {
            return Some(sentences);
        }
    }
    None
}
