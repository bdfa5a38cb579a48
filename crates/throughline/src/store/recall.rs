//! Runs the library's `Recall` over transcripts and their saved outputs.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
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
    answer(dirs, &json!({"query": query}))
}

/// The record `id`, or the first page of a long one.
pub fn fetch(dirs: &[PathBuf], id: u64) -> Result<String> {
    answer(dirs, &json!({"id": id}))
}

fn answer(dirs: &[PathBuf], input: &Value) -> Result<String> {
    let mut recall = Recall::new(input)?;
    scan(dirs, &mut recall)?;
    // The answer goes into no prompt, so the size of a page need not follow the conversation's window.
    Ok(recall.finish("", &Context::new())?.text)
}
