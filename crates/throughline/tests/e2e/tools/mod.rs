//! The tools, used the way real models use them.

mod editing;
mod near_misses;
mod progress;
mod reading;
mod shell;

use serde_json::json;

use crate::reliability::results;
use crate::support::*;

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
