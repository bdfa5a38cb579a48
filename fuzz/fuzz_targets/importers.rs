//! A log of Claude Code, Codex, pi or Throughline.

#![no_main]

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use throughline_fuzz::scratch_directory;

/// Codex's logs are related to one another only under a name like this.
static LOG: LazyLock<PathBuf> = LazyLock::new(|| scratch_directory().join("rollout-log.jsonl"));

fuzz_target!(|data: &[u8]| {
    // Some file systems write a file to the disk at once if it replaces another's contents.
    let _ = fs::remove_file(&*LOG);
    fs::write(&*LOG, data).unwrap();
    throughline_fuzzing::check_log(&LOG);
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let dictionary = include_str!("../dictionaries/importers.dict");
    throughline_fuzz::mutate_json_lines(data, size, max_size, seed, dictionary)
});
