//! A disposable copy of the engine's state, so that resuming reads only the end of a long log.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use throughline_context::Context;

use crate::base::{digest, write_private};

const SNAPSHOT_FILE: &str = "snapshot";
/// This much of the log before the snapshot's offset has to be unchanged. Checking all of it
/// would cost what the snapshot saves.
const CHECKED_BYTES: u64 = 4096;

/// Saves `context` as the fold of all that `log` now holds.
pub fn save(dir: &Path, log: &File, context: &Context) -> io::Result<()> {
    let offset = log.metadata()?.len();
    let state = context.snapshot();
    let label = format!("{offset} {}\n", seal(log, offset, &state)?);
    write_private(
        &dir.join(SNAPSHOT_FILE),
        &[label.as_bytes(), &state].concat(),
    )
}

/// The saved state and the offset to replay from, if it is whole and still belongs to this log.
pub fn load(dir: &Path, log: &File) -> Option<(Context, u64)> {
    let saved = fs::read_to_string(dir.join(SNAPSHOT_FILE)).ok()?;
    let (label, state) = saved.split_once('\n')?;
    let (offset, sealed) = label.split_once(' ')?;
    let offset = offset.parse().ok()?;
    if seal(log, offset, state.as_bytes()).ok()? != sealed {
        return None;
    }
    Some((Context::from_snapshot(state.as_bytes())?, offset))
}

/// Ties `state` to the log as it was at `offset`.
fn seal(log: &File, offset: u64, state: &[u8]) -> io::Result<String> {
    let start = offset.saturating_sub(CHECKED_BYTES);
    let mut end_of_log = vec![0; (offset - start) as usize];
    log.read_exact_at(&mut end_of_log, start)?;
    Ok(digest(&end_of_log) + &digest(state))
}
