//! One conversation's log, held open for appending, and the context that it folds to.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use throughline_context::{Context, Event, Id, Message, Note, Origin, Record};

use super::reader::{FORMAT, Header, Reader, TORN_FACT};
use super::{TITLE_FILE, TRANSCRIPT_FILE, create_private_dir, open_log, snapshot, write_private};
use crate::base::secrets::Secrets;
use crate::base::text::one_line;
use crate::base::{digest, now};

pub struct Transcript {
    id: String,
    dir: PathBuf,
    log: File,
    context: Context,
    secrets: Secrets,
    /// Set while a line may be half-written, so that the next one starts on a line of its own.
    torn: bool,
    is_new: bool,
}

impl Transcript {
    /// Starts a conversation in a new directory under `parent`.
    pub fn create(parent: &Path, cwd: &Path, secrets: Secrets) -> Result<Self> {
        let dir = parent.join(uuid::Uuid::new_v4().to_string());
        create_private_dir(&dir).with_context(|| {
            format!("cannot create a transcript in {} (THROUGHLINE_HOME chooses another place)", parent.display())
        })?;
        let (mut transcript, _) = Self::open(&dir, cwd, secrets)?;
        transcript.is_new = true;
        // A synced log is no use if a crash loses the directory entries that lead to it.
        for dir in [&dir, parent] {
            let _ = File::open(dir).and_then(|dir| dir.sync_all());
        }
        Ok(transcript)
    }

    /// Resumes the conversation in `dir`. Also returns a warning if some of the log was damaged.
    pub fn open(dir: &Path, cwd: &Path, secrets: Secrets) -> Result<(Self, Option<String>)> {
        let path = dir.join(TRANSCRIPT_FILE);
        let id = dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let log = open_log(&path).with_context(|| format!("cannot open {} for writing", path.display()))?;
        if let Err(TryLockError::WouldBlock) = log.try_lock() {
            bail!("conversation {id} is open in another process. Close that one, or branch it with --fork-session.");
        }
        let mut reader = Reader::open(&path)?;
        let (mut context, offset) = snapshot::load(dir, &log).unwrap_or((Context::new(), reader.offset));
        reader.seek(offset)?;
        for record in &mut reader {
            context.apply(record.with_context(|| format!("cannot read {}", path.display()))?);
        }
        let mut last = [b'\n'];
        if reader.offset > 0 {
            log.read_exact_at(&mut last, reader.offset - 1)?;
        }
        let mut transcript =
            Self { id, dir: dir.to_owned(), log, context, secrets, torn: last != [b'\n'], is_new: false };
        let warning = transcript.mend(&reader, cwd)?;
        Ok((transcript, warning))
    }

    /// Closes off a half-written last line, and describes any damage.
    fn mend(&mut self, reader: &Reader, cwd: &Path) -> Result<Option<String>> {
        let (path, torn) = (self.path(), self.torn);
        if reader.header.is_none() && self.context.next_id() == Id(1) {
            // Only a header that was never finished may be started again.
            if reader.damaged.len() > usize::from(torn) {
                bail!("{} is not a readable transcript; it was left as it is", path.display());
            }
            self.log.set_len(0)?;
            self.torn = false;
            let cwd = PathBuf::from(cwd.to_string_lossy().into_owned());
            self.append(&serde_json::to_string(&Header {
                throughline: FORMAT,
                id: self.id.clone(),
                cwd,
                started: now(),
            })?)?;
            return Ok(None);
        }
        let Some((first, last)) = reader.damaged.first().zip(reader.damaged.last()) else { return Ok(None) };
        if torn {
            self.record(Event::Fact { key: TORN_FACT.to_owned(), value: last.to_string() })?;
        }
        let count = reader.damaged.len();
        Ok(Some(format!(
            "{}: skipped {count} damaged record(s), the first at byte {first}; the rest was recovered",
            path.display()
        )))
    }

    /// Starts a conversation under `parent` from the records of the one in `source` that `keep` accepts.
    pub fn branch(
        source: &Path,
        parent: &Path,
        cwd: &Path,
        secrets: Secrets,
        mut keep: impl FnMut(&Record) -> bool,
    ) -> Result<Self> {
        let reader = Reader::open(&source.join(TRANSCRIPT_FILE))?;
        let mut branch = Self::create(parent, cwd, secrets)?;
        for record in reader {
            let record = record?;
            if keep(&record) {
                branch.commit(record)?;
            }
        }
        for kind in ["outputs", "files"] {
            for file in fs::read_dir(source.join(kind)).into_iter().flatten().flatten() {
                let copy = branch.dir.join(kind).join(file.file_name());
                create_private_dir(&branch.dir.join(kind))?;
                fs::hard_link(file.path(), &copy).or_else(|_| fs::copy(file.path(), &copy).map(drop))?;
            }
        }
        Ok(branch)
    }

    /// Continues from `context`, whose own history is in another conversation's log.
    pub fn inherit(&mut self, context: Context) {
        self.context = context;
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn path(&self) -> PathBuf {
        self.dir.join(TRANSCRIPT_FILE)
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Appends `event` to the log, and only then lets it into the context. Returns it as it was recorded.
    pub fn record(&mut self, mut event: Event) -> Result<Event> {
        if let Event::Result(outcome) = &mut event {
            // Before it is cut short, so that no piece of a key escapes.
            outcome.text = self.secrets.scrub(&outcome.text).into_owned();
            if let Some(whole) = self.context.budget(outcome) {
                self.save(&output_path(&self.dir, self.context.next_id()), whole.as_bytes())?;
            }
        }
        self.commit(self.context.prepare(now(), event))
    }

    fn commit(&mut self, mut record: Record) -> Result<Event> {
        let line = serde_json::to_string(&record)?;
        let scrubbed = self.secrets.scrub(&line);
        if scrubbed != line {
            record = serde_json::from_str(&scrubbed)?;
        }
        self.append(&scrubbed)?;
        let event = record.event.clone();
        self.context.apply(record);
        match &event {
            Event::User(Message { text, .. }) | Event::Pin(Note { origin: Origin::User, text, .. })
                if !self.is_used() =>
            {
                self.save(&self.dir.join(TITLE_FILE), one_line(text, 100).as_bytes())?;
            }
            // Without a snapshot, resuming is slower and no less right.
            Event::Cut(_) => drop(snapshot::save(&self.dir, &self.log, &self.context)),
            _ => {}
        }
        Ok(event)
    }

    fn append(&mut self, line: &str) -> Result<()> {
        let start = if std::mem::replace(&mut self.torn, true) { "\n" } else { "" };
        self.log.write_all([start, line, "\n"].concat().as_bytes()).with_context(|| self.cannot_write())?;
        self.torn = false;
        Ok(())
    }

    /// Call before anything that the log must not be behind on after a crash.
    pub fn sync(&self) -> Result<()> {
        self.log.sync_data().with_context(|| self.cannot_write())
    }

    /// Whether it was started in this launch and holds nothing of the user's.
    pub fn is_disposable(&self) -> bool {
        self.is_new && !self.is_used()
    }

    fn is_used(&self) -> bool {
        self.dir.join(TITLE_FILE).exists()
    }

    /// Keeps a version of a project file, to show what changed in it or to put it back. Returns its digest.
    pub fn keep_version(&self, bytes: &[u8]) -> Result<String> {
        let digest = digest(bytes);
        let path = self.dir.join("files").join(&digest);
        let text = String::from_utf8_lossy(bytes);
        if !path.exists() && self.secrets.scrub(&text) == text {
            self.save(&path, bytes)?;
        }
        Ok(digest)
    }

    /// A version kept by [`keep_version`](Self::keep_version). One that held a provider key was not kept.
    pub fn version(&self, digest: &str) -> Option<Vec<u8>> {
        fs::read(self.dir.join("files").join(Path::new(digest).file_name()?)).ok()
    }

    fn save(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        write_private(path, bytes).with_context(|| self.cannot_write())
    }

    fn cannot_write(&self) -> String {
        format!("stopped, because the transcript in {} cannot be written", self.dir.display())
    }
}

/// Where the whole of the result recorded as `id` is, if the log holds only an excerpt.
pub fn output_path(dir: &Path, id: Id) -> PathBuf {
    dir.join("outputs").join(format!("{id}.txt"))
}
