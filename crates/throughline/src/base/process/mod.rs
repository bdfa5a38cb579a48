//! Child processes that cannot outlive their purpose or flood their parent.
//!
//! Every command is started by a [`keeper`], a small second process that ends all of the command's
//! descendants when the command exits, when its [`Group`] is dropped, or when the agent dies.

mod capture;
mod child;
pub mod keeper;
mod message;
mod screen;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

pub use capture::Capture;
pub use child::Child;
pub use screen::as_displayed;

/// The usual size of a pipe's buffer.
const CHUNK_BYTES: usize = 64 << 10;
/// The most that a pipe can be made to hold without privileges.
const MOST_PIPE_BYTES: u64 = 1 << 20;

/// A command with a pipe on each standard stream. Dropping it ends it and all that it started.
pub struct Group {
    pub child: Child,
}

impl Group {
    /// Of `command`, only the program, arguments, directory and changed variables are used.
    pub fn spawn(command: Command) -> io::Result<Self> {
        let (its_input, input) = io::pipe()?;
        let (output, its_output) = io::pipe()?;
        let (errors, its_errors) = io::pipe()?;
        let streams = [its_input.as_fd(), its_output.as_fd(), its_errors.as_fd()];
        let mut child = Child::spawn(&command, streams)?;
        child.stdin = Some(ChildStdin::from_std(OwnedFd::from(input).into())?);
        child.stdout = Some(ChildStdout::from_std(OwnedFd::from(output).into())?);
        child.stderr = Some(ChildStderr::from_std(OwnedFd::from(errors).into())?);
        Ok(Self { child })
    }
}

/// A command with no input, whose output and errors arrive in one stream. Dropping it ends it and
/// all that it started.
pub struct Running {
    child: Child,
    output: pipe::Receiver,
}

impl Running {
    /// Of `command`, only the program, arguments, directory and changed variables are used.
    pub fn spawn(command: Command) -> io::Result<Self> {
        let nothing = File::open("/dev/null")?;
        let (reader, writer) = io::pipe()?;
        let streams = [nothing.as_fd(), writer.as_fd(), writer.as_fd()];
        Ok(Self {
            child: Child::spawn(&command, streams)?,
            output: pipe::Receiver::from_owned_fd(reader.into())?,
        })
    }

    /// Passes on the output until the command has exited and whatever it left running has been
    /// ended. Returns its exit code.
    pub async fn finish(mut self, mut on_output: impl FnMut(&[u8])) -> io::Result<i32> {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let status = loop {
            chunk.clear();
            tokio::select! {
                status = self.child.wait() => break status?,
                read = self.output.read_buf(&mut chunk) => match read? {
                    0 => break self.child.wait().await?,
                    _ => on_output(&chunk),
                },
            }
        };
        // A process that could not be ended may hold the pipe open for ever, so take only what is
        // in it already. The read fails when that runs out.
        chunk.clear();
        let rest = File::from(self.output.into_nonblocking_fd()?);
        let _ = rest.take(MOST_PIPE_BYTES).read_to_end(&mut chunk);
        on_output(&chunk);
        Ok(shell_exit_code(status))
    }
}

/// A shell reports death by a signal as 128 plus the signal's number.
fn shell_exit_code(status: ExitStatus) -> i32 {
    match status.code() {
        Some(code) => code,
        None => 128 + status.signal().unwrap_or(0),
    }
}
