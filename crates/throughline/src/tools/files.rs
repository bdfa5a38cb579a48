//! What Read, Write and Edit share: loading a file safely, and replacing it only when the model knows what it holds.

use std::borrow::Cow;
use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use throughline_context::{Effect, holds_marker};

use super::{Output, Scope};
use crate::base::dirs::{Dirs, resolve};
use crate::base::secrets::REDACTED;
use crate::base::{digest, text};
use crate::store::facts::Fact;

pub const MOST_FILE_BYTES: u64 = 64 << 20;

/// What a file held before Write or Edit changed it.
#[derive(Serialize, Deserialize)]
pub struct Replaced {
    pub path: PathBuf,
    /// The digest of the kept version, or `None` if there was no file.
    pub before: Option<String>,
    pub after: String,
}

/// A file as it is on disk now.
pub struct Loaded {
    pub path: PathBuf,
    /// The name that the context knows it by.
    pub name: String,
    /// `None` if it does not exist.
    pub bytes: Option<Vec<u8>>,
}

impl Loaded {
    pub fn new(dirs: &Dirs, given: &str) -> Result<Self> {
        let path = resolve(&dirs.absolute(given));
        let name = dirs.name(&path);
        let bytes = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Ok(found) if found.is_dir() => bail!("{name} is a directory"),
            Ok(found) if !found.is_file() => bail!("{name} is not a regular file"),
            found => {
                // The size on record is only a hint: a file may be growing, or made up by the kernel.
                let mut bytes = Vec::with_capacity(
                    found.map_or(0, |found| found.len().min(MOST_FILE_BYTES)) as usize,
                );
                let read = File::open(&path)
                    .and_then(|file| file.take(MOST_FILE_BYTES + 1).read_to_end(&mut bytes));
                let length = read.with_context(|| format!("cannot read {name}"))? as u64;
                ensure!(
                    length <= MOST_FILE_BYTES,
                    "{name} is over the limit of 64 MiB. Use Grep, or Bash with head or sed."
                );
                Some(bytes)
            }
        };
        Ok(Self { path, name, bytes })
    }

    pub fn existing(&self) -> Result<&[u8]> {
        self.bytes
            .as_deref()
            .with_context(|| format!("{} does not exist", self.name))
    }

    /// Refuses unless the model has seen this version. Seeing `excerpt` in another result, such as a search, will do.
    pub fn check_seen(&self, scope: &Scope, excerpt: Option<&str>) -> Result<()> {
        let (Some(bytes), context, name) = (&self.bytes, scope.context(), &self.name) else {
            return Ok(());
        };
        match context.known_digest(name) {
            Some(known) if known != digest(bytes) => {
                bail!("{name} has changed since you read it. Read it again first.")
            }
            Some(_) if !context.shows(name, excerpt) => {
                bail!("{name} is no longer in your context. Read it again first.")
            }
            None if !bytes.is_empty() => bail!("Read {name} before you change it."),
            _ => Ok(()),
        }
    }

    pub fn replace(&self, scope: &Scope, new: &str, report: String) -> Result<Output> {
        let old = String::from_utf8_lossy(self.bytes.as_deref().unwrap_or_default());
        ensure!(
            matches!(old, Cow::Borrowed(_)) || !new.contains(char::REPLACEMENT_CHARACTER),
            "{} is not UTF-8, so this would lose the characters that Read could not show; change it with Bash",
            self.name
        );
        let placeholder = |line: &str| holds_marker(line) || line.contains(REDACTED);
        if let Some(line) = new
            .lines()
            .find(|line| placeholder(line) && !old.contains(line))
        {
            bail!(
                "this is a placeholder from your context, not file content: {}\nWrite the real text.",
                text::one_line(line, 200)
            );
        }
        let before = self
            .bytes
            .as_deref()
            .map(|bytes| scope.transcript.versions().keep(bytes))
            .transpose()?;
        let after = scope.transcript.versions().keep(new.as_bytes())?;
        write_atomically(&self.path, new.as_bytes())
            .with_context(|| format!("cannot write {}", self.name))?;
        let value = serde_json::to_value(&Replaced {
            path: self.path.clone(),
            before,
            after: after.clone(),
        })?;
        let output = Output {
            diff: Some(text::diff(&old, new)),
            ..Output::text(report)
        };
        Ok(output
            .with_effect(Effect::Wrote {
                path: self.name.clone(),
                digest: after,
            })
            .with_events([Fact::ReplacedFile(value).into()]))
    }
}

/// Replaces `path` in one step, keeping its mode and, where that is allowed, its owner.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let dir = path.parent().context("it has no parent directory")?;
    fs::create_dir_all(dir)?;
    // The umask narrows this, as it would for any new file.
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(dir)?;
    if let Ok(old) = path.metadata() {
        ensure!(!old.permissions().readonly(), "it is read-only");
        let _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}

/// `text` with the line ending that most of `model` has.
pub fn with_endings_of(model: &str, text: &str) -> String {
    let mostly_crlf = model.matches("\r\n").count() * 2 > model.matches('\n').count();
    if mostly_crlf {
        text.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        text.to_owned()
    }
}
