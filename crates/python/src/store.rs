//! A format-1 transcript on disk, with the whole of each long result in a folder beside it.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use throughline_context::{Conversation, Event, Header, Id, Record, RecordParser};

use crate::now;

pub struct Store {
    path: PathBuf,
    file: File,
    /// How many of the conversation's records the file holds.
    saved: usize,
    /// Set while a line may be half-written, so that the next one starts on a line of its own.
    is_torn: bool,
}

impl Store {
    /// Opens or creates the transcript, and restores its records into the empty `conversation`.
    /// Also returns a description of any damage.
    pub fn open(
        path: &Path,
        conversation: &mut Conversation,
    ) -> io::Result<(Self, Option<String>)> {
        // The program may change its directory later.
        let path = std::path::absolute(path)?;
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent)?;
        }
        let mut file = private().read(true).append(true).open(&path)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another conversation has it open"));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;

        let mut store = Self {
            path,
            file,
            saved: 0,
            is_torn: false,
        };
        if Header::is_unfinished(&bytes) {
            store.begin()?;
            return Ok((store, None));
        }
        let damage = store.restore(&bytes, conversation)?;
        Ok((store, damage))
    }

    fn begin(&mut self) -> io::Result<()> {
        // Windows does not let a handle that appends shorten its file.
        if self.file.metadata()?.len() > 0 {
            File::create(&self.path)?;
        }
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let header = Header::new(name, &std::env::current_dir()?, now());
        self.append(&serde_json::to_string(&header)?)
    }

    fn restore(
        &mut self,
        bytes: &[u8],
        conversation: &mut Conversation,
    ) -> io::Result<Option<String>> {
        let mut lines = bytes.split_inclusive(|&byte| byte == b'\n').peekable();
        let first_line = lines.peek().copied().unwrap_or_default();
        let header = Header::parse(first_line).map_err(io::Error::other)?;
        let mut offset = 0;
        if header.is_some() {
            offset = first_line.len();
            lines.next();
        }
        let mut parser = RecordParser::default();
        for line in lines {
            if let Some(record) = parser.line(offset as u64, line) {
                let whole_output = self.whole_output(&record);
                conversation.restore(record, whole_output);
            }
            offset += line.len();
        }
        self.saved = conversation.records().len();
        if header.is_none() && self.saved == 0 {
            return Err(io::Error::other(
                "it is not a transcript, and was left as it is",
            ));
        }
        self.is_torn = !bytes.ends_with(b"\n");
        if self.is_torn
            && let Some(event) = parser.close_torn_line()
        {
            conversation
                .record(now(), event)
                .map_err(io::Error::other)?;
            self.save(conversation)?;
        }
        Ok(parser.damage())
    }

    /// Without its file, a long result is recalled as the excerpt that the record holds.
    fn whole_output(&self, record: &Record) -> Option<String> {
        if !matches!(record.event, Event::Result(_)) {
            return None;
        }
        fs::read_to_string(self.output_path(record.id)).ok()
    }

    /// Appends the records that the file lacks. After a failure, the next call tries them again.
    pub fn save(&mut self, conversation: &Conversation) -> io::Result<()> {
        for record in &conversation.records()[self.saved..] {
            if matches!(record.event, Event::Result(_)) {
                self.save_output(record.id, conversation.whole_output(record.id))?;
            }
            self.append(&serde_json::to_string(record)?)?;
            self.saved += 1;
            // A call must be on disk before it runs, or a crash could have it run twice.
            if matches!(&record.event, Event::Reply(reply) if reply.calls().next().is_some()) {
                self.file.sync_data()?;
            }
        }
        Ok(())
    }

    fn save_output(&self, id: Id, whole_output: Option<&str>) -> io::Result<()> {
        let path = self.output_path(id);
        let Some(text) = whole_output else {
            // A crash, or an earlier transcript at this path, may have left one under this id.
            let _ = fs::remove_file(path);
            return Ok(());
        };
        fs::create_dir_all(self.outputs())?;
        let mut file = private().write(true).truncate(true).open(path)?;
        file.write_all(text.as_bytes())
    }

    fn append(&mut self, line: &str) -> io::Result<()> {
        let start = if self.is_torn { "\n" } else { "" };
        self.is_torn = true;
        self.file
            .write_all([start, line, "\n"].concat().as_bytes())?;
        self.is_torn = false;
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn outputs(&self) -> PathBuf {
        self.path.with_added_extension("outputs")
    }

    fn output_path(&self, id: Id) -> PathBuf {
        self.outputs().join(format!("{id}.txt"))
    }
}

/// Creates files that only their owner can read, since they hold whatever the tools printed.
fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}
