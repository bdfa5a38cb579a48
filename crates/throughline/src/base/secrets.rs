//! Keeps provider keys out of everything that is sent, stored or shown.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

/// The variables that hold a key to a model and to nothing else.
pub const KEY_VARIABLES: [&str; 9] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_AD_TOKEN",
    "AZURE_OPENAI_API_KEY",
    "OPENAI_API_KEY",
];
/// The variables that open a whole cloud account. People's own tools need them, so they count as
/// keys only once they are [claimed](claim) for a model.
pub const CLOUD_VARIABLES: [&str; 4] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "CLOUDSDK_AUTH_ACCESS_TOKEN",
];
/// Spelled in two parts, so that the tools will write this very file.
pub const REDACTED: &str = concat!("[redacted", " key]");
/// A shorter value would be found in ordinary text, and no provider issues one.
const SHORTEST_KEY: usize = 10;
/// Below this length, a value made of plain words is taken for words rather than for a passphrase.
const SHORTEST_PASSPHRASE: usize = 16;
/// Less of a key's start than this is little more than its vendor's prefix.
const SHORTEST_START: usize = 16;
/// The end of a key is left alone if it is shorter than this, which gives too little of it away.
const SHORTEST_END: usize = 24;
/// The length of `\u000a`, less one: how far back the backslash of a JSON escape can be.
const LONGEST_ESCAPE_TAIL: usize = 5;
/// What people put together when a server wants a key and does not check it.
const PLACEHOLDER_WORDS: &str = "a abc an ant anthropic any anything api apikey auth by change \
    changeme dev development does doesnt dummy dummykey empty enter example fake fakeapikey \
    fakekey for goes here ignored insert irrelevant is it just key litellm llama llm lm local \
    localhost matter me mock model my necessary need needed no none not notneeded ollama openai \
    placeholder proj proxy real replace required sample server sk some string studio test testing \
    testkey the this token unused used value vllm whatever with your";

/// Like the environment that it speaks of, this belongs to the whole process.
static CLAIMED: Mutex<Vec<&str>> = Mutex::new(Vec::new());

/// Keeps `variable` from the commands that are started from here on.
pub fn claim(variable: &'static str) {
    let mut claimed = CLAIMED.lock().unwrap_or_else(PoisonError::into_inner);
    if !claimed.contains(&variable) {
        claimed.push(variable);
    }
}

pub fn is_claimed(variable: &str) -> bool {
    let claimed = CLAIMED.lock().unwrap_or_else(PoisonError::into_inner);
    claimed.contains(&variable)
}

/// The keys to keep out. Clones share them, so a key that is fetched later reaches every one.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Vec<String>>>);

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let secrets = Self::default();
        for value in values {
            secrets.add(&value);
        }
        secrets
    }

    /// A placeholder is left out, since redacting it would spoil ordinary text.
    pub fn add(&self, value: &str) {
        let value = value.trim();
        if is_placeholder(value) {
            return;
        }
        let mut keys = self.0.write().unwrap_or_else(PoisonError::into_inner);
        keys.push(value.to_owned());
        // Where one key is the start of another, the longer has to go first.
        keys.sort_by(|a, b| b.cmp(a));
        keys.dedup();
    }

    /// `text` without any key, nor the long start or end of one that is left where a line was cut
    /// short.
    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let keys = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let mut text = Cow::Borrowed(text);
        // Whole keys go first, since two of them may start alike.
        for key in keys.iter() {
            text = redact(text, key, |_, at| at..at + key.len());
        }
        for key in keys.iter() {
            text = redact_starts(text, key);
            text = redact_ends(text, key);
        }
        text
    }

    /// Whether `bytes` hold anything that [`scrub`](Self::scrub) would take out.
    pub fn are_in(&self, bytes: &[u8]) -> bool {
        let text = String::from_utf8_lossy(bytes);
        self.scrub(&text) != text
    }
}

/// Whether `value` only stands where a key would, as `ollama` and `sk-no-key-required` do.
fn is_placeholder(value: &str) -> bool {
    if value.len() < SHORTEST_KEY {
        return true;
    }
    let pieces: Vec<&str> = value.split(['-', '_', '.', ' ', '<', '>']).collect();
    if pieces.iter().all(|piece| is_filler(piece)) {
        return true;
    }
    let lower = value.to_ascii_lowercase();
    let says_it_is_secret = lower.contains("secret") || lower.contains("pass");
    value.len() < SHORTEST_PASSPHRASE
        && !says_it_is_secret
        && pieces.iter().all(|piece| is_plain_word(piece))
}

/// Whether `piece` is a word of placeholders or a run such as `xxxx`, with or without `123`.
fn is_filler(piece: &str) -> bool {
    let lower = piece.to_ascii_lowercase();
    let word = lower.trim_end_matches(|c: char| c.is_ascii_digit());
    let digits = &lower[word.len()..];
    let is_run = |text: &str| text.chars().all(|c| text.starts_with(c));
    let is_known = PLACEHOLDER_WORDS.split(' ').any(|known| known == word);
    let counts_up = "1234567890".starts_with(digits) || "0123456789".starts_with(digits);
    // Anthropic's keys start with a version, which people copy into their placeholders.
    lower == "api03" || ((is_known || is_run(word)) && (counts_up || is_run(digits)))
}

/// Whether `piece` is written as a word is: `word`, `Word` or `WORD`.
fn is_plain_word(piece: &str) -> bool {
    let rest = || piece.chars().skip(1);
    piece.chars().all(|c| c.is_ascii_alphabetic())
        && (rest().all(|c| c.is_lowercase()) || rest().all(|c| c.is_uppercase()))
}

/// Redacts each long start of `key`.
fn redact_starts<'a>(text: Cow<'a, str>, key: &str) -> Cow<'a, str> {
    let start = &key[..key.ceil_char_boundary(SHORTEST_START)];
    redact(text, start, |text, at| {
        at..at + shared_bytes(text[at..].chars(), key.chars())
    })
}

/// Redacts each long end of `key`.
fn redact_ends<'a>(text: Cow<'a, str>, key: &str) -> Cow<'a, str> {
    let split = key.floor_char_boundary(key.len().saturating_sub(SHORTEST_END));
    let (rest_of_key, end) = key.split_at(split);
    redact(text, end, |text, at| {
        let mut from = at - shared_bytes(text[..at].chars().rev(), rest_of_key.chars().rev());
        // The text may be JSON, and an escape such as `\u000a` has to stay whole.
        while from < at && (!text.is_char_boundary(from) || may_be_in_escape(text, from)) {
            from += 1;
        }
        from..at + end.len()
    })
}

fn may_be_in_escape(text: &str, at: usize) -> bool {
    text.as_bytes()[at.saturating_sub(LONGEST_ESCAPE_TAIL)..at].contains(&b'\\')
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
    let mut clean = String::new();
    let mut rest = &*text;
    while let Some(at) = rest.find(piece) {
        let found = extent(rest, at);
        clean.push_str(&rest[..found.start]);
        clean.push_str(REDACTED);
        rest = &rest[found.end..];
    }
    clean.push_str(rest);
    Cow::Owned(clean)
}

/// The bytes for which two runs of characters agree.
fn shared_bytes(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
    one.zip(other)
        .take_while(|(a, b)| a == b)
        .map(|(c, _)| c.len_utf8())
        .sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn placeholders_are_left_in_text() {
        let values = "ollama placeholder not-needed development sk-no-key-required changeme123 \
                      YOUR_API_KEY_HERE <your-api-key> sk-xxxxxxxxxxxxxxxx sk-1234567890 Unnecessary \
                      token-abc123 0123456789 sk-ant-api03-placeholder no_key_necessary";
        for value in values.split_whitespace() {
            assert_eq!(Secrets::new([value.to_owned()]).scrub(value), value);
        }
    }

    #[test]
    fn keys_and_passphrases_are_redacted() {
        let values = "sk-test-9c41e07b 3f9a1c77e2 qWzXkPbnRtYv supersecret 4817302956 \
                      correct-horse-battery-staple qzmxkvbwrtyplsdfhgja";
        for value in values.split_whitespace() {
            assert_eq!(
                Secrets::new([value.to_owned()]).scrub(value),
                REDACTED,
                "{value}"
            );
        }
    }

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
