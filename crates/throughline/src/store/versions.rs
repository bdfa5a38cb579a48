//! Copies of project files, kept to show what changed in them or to put them back.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};

use crate::base::secrets::Secrets;
use crate::base::{digest, write_private};

/// The folder of copies, in a conversation's directory.
pub const VERSIONS_DIR: &str = "files";

/// Where in the folder `versions` the copy with this digest is, if one was kept.
pub fn version_path(versions: &Path, digest: &str) -> Option<PathBuf> {
    // The digest comes from a log, which must not be able to name a file elsewhere.
    let name = Path::new(digest).file_name()?;
    Some(versions.join(name))
}

/// One conversation's copies, each named by its digest. It can be sent to another thread.
#[derive(Clone)]
pub struct Versions {
    folder: Folder,
    writer: Arc<Mutex<BackgroundWriter>>,
}

impl Versions {
    pub(super) fn new(conversation: &Path, secrets: Secrets) -> Self {
        let dir = conversation.join(VERSIONS_DIR);
        Self {
            folder: Folder { dir, secrets },
            writer: Arc::default(),
        }
    }

    /// Keeps `bytes`, unless they hold a provider key. Returns their digest either way.
    pub fn keep(&self, bytes: &[u8]) -> Result<String> {
        self.folder.write(bytes)
    }

    /// Keeps `bytes` without waiting for the disk, since making a file can take longer than all
    /// the rest of a step. A failure goes unreported, so this is not for what an undo needs.
    pub fn keep_in_background(&self, bytes: Vec<u8>) {
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        writer.wait();
        let folder = self.folder.clone();
        let write = move || {
            let _ = folder.write(&bytes);
        };
        writer.thread = thread::Builder::new().spawn(write).ok();
    }

    pub fn wait_until_written(&self) {
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        writer.wait();
    }

    pub fn get(&self, digest: &str) -> Option<Vec<u8>> {
        self.wait_until_written();
        fs::read(version_path(&self.folder.dir, digest)?).ok()
    }
}

/// Where the copies go. The writing thread gets only this, since a thread that shared the
/// `BackgroundWriter` could end up waiting for itself.
#[derive(Clone)]
struct Folder {
    dir: PathBuf,
    secrets: Secrets,
}

impl Folder {
    fn write(&self, bytes: &[u8]) -> Result<String> {
        let digest = digest(bytes);
        let path = self.dir.join(&digest);
        if path.exists() {
            return Ok(digest);
        }
        if !self.secrets.are_in(bytes) {
            write_private(&path, bytes).with_context(|| {
                format!("stopped, because {} cannot be written", self.dir.display())
            })?;
        }
        Ok(digest)
    }
}

/// Writes one copy at a time, and finishes it before the conversation closes.
#[derive(Default)]
struct BackgroundWriter {
    thread: Option<JoinHandle<()>>,
}

impl BackgroundWriter {
    fn wait(&mut self) {
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl Drop for BackgroundWriter {
    fn drop(&mut self) {
        self.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_kept_in_the_background_can_be_had_at_once_and_after_closing() {
        let dir = tempfile::tempdir().unwrap();
        let open = || Versions::new(dir.path(), Secrets::default());
        let first = vec![b'a'; 1 << 20];
        let second = vec![b'b'; 1 << 20];

        let versions = open();
        versions.clone().keep_in_background(first.clone());
        assert!(versions.get(&digest(&first)) == Some(first));

        versions.keep_in_background(second.clone());
        drop(versions);
        assert!(open().get(&digest(&second)) == Some(second));
    }
}
