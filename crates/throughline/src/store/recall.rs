//! Runs the library's `Recall` over transcripts and their saved outputs.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use throughline_context::{Context, Recall};

use super::TRANSCRIPT_FILE;
use super::reader::Reader;
use super::transcript::output_path;

/// Shows `recall` every record of the conversations in `dirs`, one at a time.
pub fn scan(dirs: &[PathBuf], recall: &mut Recall) -> Result<()> {
    for dir in dirs {
        for record in Reader::open(&dir.join(TRANSCRIPT_FILE))? {
            recall.read(&record?, |id| fs::read_to_string(output_path(dir, id)).ok());
        }
    }
    Ok(())
}

/// The best matches for `query` in the conversations in `dirs`, as the model would be shown them.
pub fn search(dirs: &[PathBuf], query: &str) -> Result<String> {
    let mut recall = Recall::new(&json!({"query": query}))?;
    scan(dirs, &mut recall)?;
    // Only an original is cut to fit a context, so any will do for a search.
    Ok(recall.finish("", &Context::new())?.text)
}
