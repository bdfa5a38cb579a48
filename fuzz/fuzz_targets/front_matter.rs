//! The Markdown file of a skill, an agent or a rule.

#![no_main]

use libfuzzer_sys::fuzz_target;

fuzz_target!(|data: &[u8]| {
    throughline_fuzzing::check_markdown(&String::from_utf8_lossy(data));
});
