//! Child processes that cannot outlive their purpose or flood their parent.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

const HEAD_BYTES: usize = 8 << 20;
const TAIL_BYTES: usize = 1 << 20;
const CHUNK_BYTES: usize = 64 << 10;

/// A child in a process group of its own. Dropping it kills the whole group.
pub struct Group {
    pub child: tokio::process::Child,
    id: Option<Pid>,
}

impl Group {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        command.process_group(0);
        let child = tokio::process::Command::from(command).spawn()?;
        Ok(Self {
            id: child.id().and_then(|id| Pid::from_raw(id.cast_signed())),
            child,
        })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            let _ = kill_process_group(id, Signal::KILL);
        }
    }
}

/// The start and end of a stream, in bounded memory.
#[derive(Default)]
pub struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    pub dropped: u64,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8]) {
        let (start, rest) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(start);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    pub fn text(&self) -> String {
        let gap = if self.dropped > 0 {
            format!("\n[{} bytes were not captured]\n", self.dropped)
        } else {
            String::new()
        };
        let (front, back) = self.tail.as_slices();
        String::from_utf8_lossy(&[&self.head, gap.as_bytes(), front, back].concat()).into_owned()
    }
}

/// A command with no input, whose output and errors arrive in one stream.
pub struct Running {
    group: Group,
    output: pipe::Receiver,
}

impl Running {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        command
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        Ok(Self {
            group: Group::spawn(command)?,
            output: pipe::Receiver::from_owned_fd(reader.into())?,
        })
    }

    /// Passes on the output until the command exits, then ends whatever it left running. Returns its exit code, as a
    /// shell would report it.
    pub async fn finish(self, mut output: impl FnMut(&[u8])) -> io::Result<i32> {
        let Self {
            mut group,
            output: mut pipe,
        } = self;
        let mut chunk = vec![0; CHUNK_BYTES];
        let status = loop {
            tokio::select! {
                status = group.child.wait() => break status?,
                read = pipe.read(&mut chunk) => match read? {
                    0 => break group.child.wait().await?,
                    length => output(&chunk[..length]),
                },
            }
        };
        drop(group);
        // A daemon may hold the pipe open for ever, so take only what is already in it.
        let mut rest = Vec::new();
        let _ = std::fs::File::from(pipe.into_nonblocking_fd()?)
            .take(TAIL_BYTES as u64)
            .read_to_end(&mut rest);
        output(&rest);
        Ok(status
            .code()
            .unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
    }
}
