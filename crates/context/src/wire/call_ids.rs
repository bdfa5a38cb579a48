//! The ids that pair calls with their results, in a form that servers take back.

use std::borrow::Cow;

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::BodyOptions;
use super::concessions::Concession;
use crate::view::Entry;
use crate::{Call, Id};

/// The longest id that most servers accept.
const LONGEST: usize = 64;
/// Mistral takes exactly this many letters and digits, and every other server takes that too.
const STRICT_LENGTH: usize = 9;
const STRICT_ALPHABET: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// The opaque field of a call that keeps an id too long to be only an id. LiteLLM, for one, puts
/// the signature of Gemini's thinking in it. It goes when the thinking does.
const GIVEN_ID: &str = "given_id";

/// Whether every provider accepts `character` in an id or in a tool's name.
pub(crate) fn is_allowed(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || character == '-'
}

pub(crate) fn is_portable(id: &str) -> bool {
    (1..=LONGEST).contains(&id.len()) && id.chars().all(is_allowed)
}

/// Gives the call that is part `index` of the reply in `record` an id of its own.
pub(crate) fn replace(call: &mut Call, record: Id, index: usize) {
    let given = std::mem::replace(&mut call.id, strict(&format!("{record}/{index}")));
    if given.len() > LONGEST {
        call.opaque.insert(GIVEN_ID.to_owned(), given.into());
    }
}

/// A digest of `id` in the strictest form.
fn strict(id: &str) -> String {
    let base = STRICT_ALPHABET.len() as u64;
    let mut digest = xxh3_64(id.as_bytes());
    let mut text = String::new();
    for _ in 0..STRICT_LENGTH {
        text.push(STRICT_ALPHABET[(digest % base) as usize].into());
        digest /= base;
    }
    text
}

/// What a body calls the call in `entry` whose id in the log is `id`.
pub(super) fn as_sent<'a>(entry: &'a Entry, id: &'a str, options: &BodyOptions) -> Cow<'a, str> {
    if options.has_conceded(Concession::StrictCallIds) {
        return strict(id).into();
    }
    let mut calls = entry.as_round().into_iter().flat_map(|round| round.calls());
    let found = calls.find(|(call, _)| call.id == id);
    let given = found.and_then(|(call, _)| call.opaque.get(GIVEN_ID)?.as_str());
    given.unwrap_or(id).into()
}

/// Adds the fields that the provider attached to `call` to its `encoded` form.
pub(super) fn add_opaque_fields(encoded: &mut Value, call: &Call) {
    for (key, value) in &call.opaque {
        if key != GIVEN_ID {
            encoded[key] = value.clone();
        }
    }
}
