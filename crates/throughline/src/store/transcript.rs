//! One conversation's log, held open for appending, and the context that its records add up to.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use throughline_context::{
    Context, Event, Header, Id, Message, Note, Origin, Part, Record, RecordParser,
};

use super::reader::Reader;
use super::{TITLE_FILE, TRANSCRIPT_FILE, Versions, open_log, sessions, snapshot};
use crate::base::secrets::Secrets;
use crate::base::text::one_line;
use crate::base::{create_private_dir, now, write_private};

/// Enough of the first message to know a conversation by, on one line of a listing.
const TITLE_CHARS: usize = 100;
/// The title of a conversation whose first message has no words.
const WORDLESS_TITLE: &str = "(a picture)";

pub struct Transcript {
    id: String,
    dir: PathBuf,
    log: File,
    context: Context,
    versions: Versions,
    secrets: Secrets,
    /// Set while a line may be half-written, so that the next one starts on a line of its own.
    torn: bool,
    is_new: bool,
    /// What was wrong with the log that it was branched from.
    inherited_damage: Option<String>,
    /// The calls of the last reply that were recorded with a key taken out of them.
    redacted_calls: Vec<String>,
    /// Whether this launch has made it the conversation that `--continue` takes.
    is_marked_latest: bool,
}

impl Transcript {
    /// Starts a conversation in a new directory under `parent`.
    pub fn create(parent: &Path, cwd: &Path, secrets: Secrets) -> Result<Self> {
        Self::create_as(&uuid::Uuid::new_v4().to_string(), parent, cwd, secrets)
    }

    /// The same, with this id.
    pub fn create_as(id: &str, parent: &Path, cwd: &Path, secrets: Secrets) -> Result<Self> {
        let dir = parent.join(id);
        create_private_dir(&dir).with_context(|| {
            format!(
                "cannot create a transcript in {} (THROUGHLINE_HOME chooses another place)",
                parent.display()
            )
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
        let id = dir
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let log = open_log(&path)
            .with_context(|| format!("cannot open {} for writing", path.display()))?;
        if let Err(TryLockError::WouldBlock) = log.try_lock() {
            bail!(
                "conversation {id} is open in another process. Close that one, or branch it with --fork-session."
            );
        }
        let mut reader = Reader::open(&path)?;
        let (mut context, offset) =
            snapshot::load(dir, &log).unwrap_or((Context::new(), reader.offset));
        reader.seek(offset)?;
        for record in &mut reader {
            context.apply(record.with_context(|| format!("cannot read {}", path.display()))?);
        }
        let mut last = [b'\n'];
        if reader.offset > 0 {
            log.read_exact_at(&mut last, reader.offset - 1)?;
        }
        let mut transcript = Self {
            id,
            dir: dir.to_owned(),
            log,
            context,
            versions: Versions::new(dir, secrets.clone()),
            secrets,
            torn: last != [b'\n'],
            is_new: false,
            inherited_damage: None,
            redacted_calls: Vec::new(),
            is_marked_latest: false,
        };
        let warning = transcript.repair_end(&reader, cwd)?;
        Ok((transcript, warning))
    }

    /// Closes off a half-written last line, and describes any damage.
    fn repair_end(&mut self, reader: &Reader, cwd: &Path) -> Result<Option<String>> {
        let path = self.path();
        if reader.header.is_none() && self.context.next_id() == Id(1) {
            ensure!(
                self.is_unfinished_header(reader)?,
                "{} is not a readable transcript; it was left as it is",
                path.display()
            );
            self.log.set_len(0)?;
            self.torn = false;
            let header = Header::new(&self.id, cwd, now());
            self.append(&serde_json::to_string(&header)?)?;
        } else if let Some(damage) = reader.damage() {
            if self.torn
                && let Some(closing) = reader.parser().close_torn_line()
            {
                self.record(closing)?;
            }
            return Ok(Some(format!("{}: {damage}", path.display())));
        }
        if self.context.next_id() == Id(1) && self.is_used() {
            return Ok(Some(format!(
                "{} has lost all of its records, so the conversation starts again",
                path.display()
            )));
        }
        Ok(None)
    }

    /// Whether the log holds nothing but the start of a header, and so may be begun again.
    fn is_unfinished_header(&self, reader: &Reader) -> io::Result<bool> {
        const OPENING: &[u8] = br#"{"throughline":"#;
        let mut start = vec![0; OPENING.len().min(reader.offset as usize)];
        self.log.read_exact_at(&mut start, 0)?;
        Ok(OPENING.starts_with(&start)
            && reader.parser().damaged_lines().len() <= usize::from(self.torn))
    }

    /// Starts a conversation under `parent` from the records of the one in `source` that `keep`
    /// accepts. It may amend them.
    pub fn branch(
        source: &Path,
        parent: &Path,
        cwd: &Path,
        secrets: Secrets,
        keep: impl FnMut(&mut Record) -> bool,
    ) -> Result<Self> {
        Self::create(parent, cwd, secrets)?.fill_from(source, keep)
    }

    /// Makes this new conversation a [branch](Self::branch) of the one in `source`.
    pub fn fill_from(
        mut self,
        source: &Path,
        keep: impl FnMut(&mut Record) -> bool,
    ) -> Result<Self> {
        if let Err(error) = self.copy(source, keep) {
            // Half a copy would pass for a whole conversation.
            let _ = fs::remove_dir_all(&self.dir);
            return Err(error);
        }
        self.mark_latest();
        Ok(self)
    }

    fn copy(&mut self, source: &Path, mut keep: impl FnMut(&mut Record) -> bool) -> Result<()> {
        let path = source.join(TRANSCRIPT_FILE);
        let mut reader = Reader::open(&path)?;
        let mut readable = false;
        for record in &mut reader {
            let mut record = record?;
            readable = true;
            if !keep(&mut record) {
                continue;
            }
            if record.id > self.context.next_id() {
                let event = RecordParser::excuse_gap();
                let mut filler = self.context.prepare(record.at, event);
                filler.id = Id(record.id.0 - 1);
                self.commit(filler)?;
            }
            // Only those of kept records, since later records take the ids of the rest.
            share(
                &output_path(source, record.id),
                &output_path(&self.dir, record.id),
            )?;
            self.commit(record)?;
        }
        ensure!(
            readable || reader.header.is_some(),
            "{} is not a readable transcript",
            path.display()
        );
        for kind in [super::VERSIONS_DIR, "agents"] {
            share(&source.join(kind), &self.dir.join(kind))?;
        }
        self.save_snapshot();
        self.inherited_damage = reader
            .damage()
            .map(|damage| format!("{}: {damage}", path.display()));
        Ok(())
    }

    /// This branch, with a warning if the log that it was made from is damaged.
    pub fn with_damage(mut self) -> (Self, Option<String>) {
        let damage = self.inherited_damage.take();
        (self, damage)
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

    /// Appends `event` to the log, and only then lets it into the context. Returns it as it was
    /// recorded.
    pub fn record(&mut self, mut event: Event) -> Result<Event> {
        if let Event::Result(outcome) = &mut event {
            // Before it is cut short, so that no piece of a key escapes.
            outcome.text = self.secrets.scrub(&outcome.text).into_owned();
            if let Some(whole) = self.context.budget(outcome) {
                self.save(
                    &output_path(&self.dir, self.context.next_id()),
                    whole.as_bytes(),
                )?;
            }
        }
        let event = self.commit(self.context.prepare(now(), event))?;
        if matches!(event, Event::Cut(_)) {
            self.save_snapshot();
        }
        if matches!(event, Event::User(_)) || !self.is_marked_latest {
            self.mark_latest();
        }
        Ok(event)
    }

    /// Refuses a call of the last reply that held a provider key. The log, and so the caller, has
    /// it only with the key taken out, which is not what the model asked for.
    pub fn check_not_redacted(&self, call_id: &str) -> Result<()> {
        ensure!(
            !self.redacted_calls.iter().any(|id| id == call_id),
            "Not run: the call held a provider key, which cannot be recorded. Do it without \
             writing the key out, or ask the user to."
        );
        Ok(())
    }

    fn mark_latest(&mut self) {
        if self.is_used() {
            sessions::mark_latest(&self.dir);
            self.is_marked_latest = true;
        }
    }

    /// Without one, resuming is slower and no less right.
    fn save_snapshot(&self) {
        let _ = snapshot::save(&self.dir, &self.log, &self.context);
    }

    fn commit(&mut self, mut record: Record) -> Result<Event> {
        let line = serde_json::to_string(&record)?;
        let scrubbed = self.secrets.scrub(&line);
        if matches!(record.event, Event::Reply(_)) {
            self.redacted_calls.clear();
        }
        if scrubbed != line {
            let clean: Record = serde_json::from_str(&scrubbed)?;
            self.redacted_calls
                .extend(changed_calls(&record.event, &clean.event));
            record = clean;
        }
        let event = record.event.clone();
        // The title comes first: a log that holds the user's words must never pass for an unused
        // one.
        if let Event::User(Message { text, .. })
        | Event::Pin(Note {
            origin: Origin::User,
            text,
            ..
        }) = &event
            && !self.is_used()
        {
            let mut title = one_line(text, TITLE_CHARS);
            if title.is_empty() {
                title = WORDLESS_TITLE.to_owned();
            }
            self.save(&self.dir.join(TITLE_FILE), title.as_bytes())?;
        }
        self.append(&scrubbed)?;
        self.context.apply(record);
        Ok(event)
    }

    fn append(&mut self, line: &str) -> Result<()> {
        let start = if self.torn { "\n" } else { "" };
        self.torn = true;
        self.log
            .write_all([start, line, "\n"].concat().as_bytes())
            .with_context(|| self.cannot_write())?;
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

    /// The versions of project files that this conversation has kept.
    pub fn versions(&self) -> Versions {
        self.versions.clone()
    }

    fn save(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        write_private(path, bytes).with_context(|| self.cannot_write())
    }

    fn cannot_write(&self) -> String {
        format!(
            "stopped, because the transcript in {} cannot be written",
            self.dir.display()
        )
    }
}

/// The ids of the calls in which two forms of one reply differ.
fn changed_calls(original: &Event, clean: &Event) -> Vec<String> {
    let (Event::Reply(original), Event::Reply(clean)) = (original, clean) else {
        return Vec::new();
    };
    let mut changed = Vec::new();
    for parts in original.parts.iter().zip(&clean.parts) {
        if let (Part::Call(before), Part::Call(after)) = parts
            && before.input != after.input
        {
            changed.push(after.id.clone());
        }
    }
    changed
}

/// Gives the file `from`, or each file under it, a second name. None of them is ever changed in
/// place, except the logs of subagents, which have ended.
fn share(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            share(&entry.path(), &to.join(entry.file_name()))?;
        }
    } else if from.exists() {
        create_private_dir(to.parent().unwrap_or(to))?;
        if fs::hard_link(from, to).is_err() {
            fs::copy(from, to)?;
        }
    }
    Ok(())
}

/// Where the whole of the result recorded as `id` is, if the log holds only an excerpt.
pub fn output_path(dir: &Path, id: Id) -> PathBuf {
    dir.join("outputs").join(format!("{id}.txt"))
}
