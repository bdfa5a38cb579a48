//! The checks of the fuzz target `importers`.

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use throughline_context::Tokens;

use super::import::LogReader;
use super::log::Keep;
use super::period::Period;
use super::summary::Summary;
use super::sums::Replaying;
use super::{foreign, page, text, timelines_of};
use crate::transport::ModelTable;

static MODELS: LazyLock<ModelTable> =
    LazyLock::new(|| ModelTable::new([]).expect("the built-in table is valid"));

/// So small that the replay of a short log has to cut.
const REPLAY_WINDOW: Tokens = Tokens(4000);
/// Sums of counts beyond this may have saturated, and then need not agree.
const MOST_EXACT_TOKENS: Tokens = Tokens(1 << 40);

/// Does all that `inspect` and `conversations export` do with the log at `path`.
pub fn check_log(path: &Path) {
    let Ok(log) = LogReader::new(&MODELS, Keep::Text).read(path) else {
        return;
    };
    let timelines = timelines_of(&log, Period::default());
    let window = Some(REPLAY_WINDOW);
    let summary = Summary::new(&log, &timelines, Replaying::Yes { window });

    let printed = text::one_log(&summary, Period::default());
    let has_control = printed.contains(|c: char| c.is_control() && c != '\n');
    assert!(!has_control, "the log's text can drive a terminal");

    // One script holds the data, and one the code.
    let scripts_closed = page::one_log(&summary, &timelines)
        .matches("</script")
        .count();
    assert_eq!(scripts_closed, 2, "the log's text can close a script");

    let total = summary.figures.total.tokens();
    if total < MOST_EXACT_TOKENS {
        let sources = summary.figures.sources.iter();
        let shared_out: Tokens = sources.map(|share| share.amount.tokens).sum();
        assert_eq!(shared_out, total, "the sources do not add up to the total");
    }

    let _ = foreign::export(path, &mut io::sink());
}
