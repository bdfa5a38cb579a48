//! A command line from the model. It is parsed and judged, and never run.

#![no_main]

use std::panic;
use std::sync::atomic::{AtomicBool, Ordering};

use libfuzzer_sys::fuzz_target;
use throughline_fuzz::scratch_directory;
use throughline_fuzzing::ShellJudges;

static BASH_PARSER_PANICKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static JUDGES: ShellJudges = ShellJudges::new(&scratch_directory());
}

fuzz_target!(init: excuse_bash_parser(), |data: &[u8]| {
    BASH_PARSER_PANICKED.store(false, Ordering::SeqCst);
    let has_answered = JUDGES.with(|judges| judges.check(&String::from_utf8_lossy(data)));
    let is_excused = BASH_PARSER_PANICKED.load(Ordering::SeqCst);
    assert!(has_answered || is_excused, "the parser ran out of time");
});

/// The guard survives a panic in the third-party parser, and calls the script unclear. libFuzzer's
/// hook would end the process first, so it gets only the other panics.
fn excuse_bash_parser() {
    let report_and_abort = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if file.contains("brush-parser") {
            BASH_PARSER_PANICKED.store(true, Ordering::SeqCst);
        } else {
            report_and_abort(panic);
        }
    }));
}
