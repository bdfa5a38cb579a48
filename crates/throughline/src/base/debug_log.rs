//! The log that `--debug` writes: this program's `tracing` events, with every key taken out.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::create_private_dir;
use super::secrets::Secrets;

/// Settings can hold keys too, and they are read after the log has been opened.
static WITHHELD: Mutex<Vec<Secrets>> = Mutex::new(Vec::new());

/// Sends this process's events to a new file under `data_dir`, and returns its path.
pub fn start(data_dir: &Path) -> Result<PathBuf> {
    let dir = data_dir.join("debug");
    let started = chrono::Utc::now().format("%Y%m%d-%H%M%S");
    let path = dir.join(format!("{started}-{}.log", std::process::id()));
    // It quotes the conversation, so it is as private as a transcript.
    let file = create_private_dir(&dir)
        .and_then(|()| {
            OpenOptions::new()
                .create(true)
                .append(true)
                .mode(0o600)
                .open(&path)
        })
        .with_context(|| format!("cannot write the debug log {}", path.display()))?;
    // Libraries may log headers, which hold credentials that are not known here.
    let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG);
    let lines = tracing_subscriber::fmt::layer().with_writer(Mutex::new(Scrubbed(file)));
    tracing_subscriber::registry()
        .with(own_events)
        .with(lines)
        .try_init()?;
    Ok(path)
}

/// Keeps `secrets` out of the log from here on.
pub fn withhold(secrets: &Secrets) {
    let mut withheld = WITHHELD.lock().unwrap_or_else(PoisonError::into_inner);
    withheld.push(secrets.clone());
}

struct Scrubbed(File);

impl Write for Scrubbed {
    /// Each event is written in one call, so no key is split between two.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let mut text = String::from_utf8_lossy(event).into_owned();
        for secrets in WITHHELD
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
        {
            text = secrets.scrub(&text).into_owned();
        }
        self.0.write_all(text.as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
