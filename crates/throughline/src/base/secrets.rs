//! Keeps provider keys out of everything that is sent, stored or shown.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

pub const KEY_VARIABLES: [&str; 3] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "OPENAI_API_KEY",
];
pub const REDACTED: &str = concat!("[redacted", " key]");
/// Local servers take placeholders such as `none` or `ollama`, and redacting those would corrupt ordinary text.
const SHORTEST_KEY: usize = 10;
/// Less of a key's start than this is little more than its vendor's prefix.
const SHORTEST_START: usize = 16;
const SHORTEST_END: usize = 24;

#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn new(keys: impl IntoIterator<Item = String>) -> Self {
        let keys = keys
            .into_iter()
            .map(|key| key.trim().to_owned())
            .filter(|key| key.len() >= SHORTEST_KEY);
        Self(keys.collect::<BTreeSet<_>>().into_iter().rev().collect())
    }

    /// `text` without any key, nor the long start or end of one that is left where a line was cut short.
    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        // Whole keys go first, since two of them may start alike.
        for key in &self.0 {
            text = redact(text, key, |_, at| at..at + key.len());
        }
        for key in &self.0 {
            let start = &key[..key.ceil_char_boundary(SHORTEST_START)];
            let end = &key[key.floor_char_boundary(key.len().saturating_sub(SHORTEST_END))..];
            text = redact(text, start, |text, at| {
                at..at + shared(text[at..].chars(), key.chars())
            });
            text = redact(text, end, |text, at| {
                let before = shared(
                    text[..at].chars().rev(),
                    key[..key.len() - end.len()].chars().rev(),
                );
                // The text may be JSON, and an escape such as `\u000a` has to stay whole.
                let is_free =
                    |from: &usize| !text.as_bytes()[from.saturating_sub(5)..*from].contains(&b'\\');
                (at - before..at)
                    .find(|from| text.is_char_boundary(*from) && is_free(from))
                    .unwrap_or(at)..at + end.len()
            });
        }
        text
    }
}

/// Replaces each `piece` in `text`, together with as much around it as `extent` says.
fn redact<'a>(
    text: Cow<'a, str>,
    piece: &str,
    extent: impl Fn(&str, usize) -> Range<usize>,
) -> Cow<'a, str> {
    if !text.contains(piece) {
        return text;
    }
    let (mut clean, mut rest) = (String::new(), &*text);
    while let Some(found) = rest.find(piece).map(|at| extent(rest, at)) {
        clean.extend([&rest[..found.start], REDACTED]);
        rest = &rest[found.end..];
    }
    (clean + rest).into()
}

/// The bytes for which two runs of characters agree.
fn shared(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
    one.zip(other)
        .take_while(|(a, b)| a == b)
        .map(|(c, _)| c.len_utf8())
        .sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_long_piece_of_a_key_goes_and_json_stays_valid(key in "sk-[a-z0-9]{60}", cut in 0..30_usize, before in "[\\x00-\\x1f\\\\\"é]{0,3}") {
            for piece in [&key[cut..], &key[..key.len() - cut]] {
                let json = serde_json::to_string(&format!("{before}{piece}.")).unwrap();
                let clean: String = serde_json::from_str(&Secrets::new([key.clone()]).scrub(&json)).unwrap();
                prop_assert!(clean.starts_with(&before) && clean.ends_with(&format!("{REDACTED}.")), "{clean:?}");
                prop_assert!(clean.len() <= before.len() + REDACTED.len() + 6, "{clean:?}");
            }
        }
    }
}
