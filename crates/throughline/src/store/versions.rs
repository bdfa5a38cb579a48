//! Copies of project files, kept to show what changed in them or to put them back.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::secrets::Secrets;
use crate::base::{digest, write_private};

/// One conversation's copies, each named by its digest. It can be sent to another thread.
pub struct Versions {
    dir: PathBuf,
    secrets: Secrets,
}

impl Versions {
    pub(super) fn new(conversation: &Path, secrets: Secrets) -> Self {
        Self {
            dir: conversation.join("files"),
            secrets,
        }
    }

    /// Keeps `bytes`, unless they hold a provider key. Returns their digest either way.
    pub fn keep(&self, bytes: &[u8]) -> Result<String> {
        let digest = digest(bytes);
        let path = self.dir.join(&digest);
        if path.exists() {
            return Ok(digest);
        }
        let text = String::from_utf8_lossy(bytes);
        if self.secrets.scrub(&text) == text {
            write_private(&path, bytes).with_context(|| {
                format!("stopped, because {} cannot be written", self.dir.display())
            })?;
        }
        Ok(digest)
    }

    pub fn get(&self, digest: &str) -> Option<Vec<u8>> {
        // The digest comes from a log, which must not be able to name a file elsewhere.
        let name = Path::new(digest).file_name()?;
        fs::read(self.dir.join(name)).ok()
    }
}
