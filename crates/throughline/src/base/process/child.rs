//! The agent's side of a command that a keeper runs.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::keeper;
use super::message::{SpawnRequest, receive_number};
use crate::base::secrets::{CLOUD_VARIABLES, KEY_VARIABLES};

/// A keeper answers at once unless something has stopped it.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// A running command. Dropping it ends it and all that it started.
pub struct Child {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    state: ChildState,
}

enum ChildState {
    Running {
        group: Pid,
        keeper: tokio::net::UnixStream,
    },
    Exited(ExitStatus),
}

impl Child {
    pub(super) fn spawn(command: &Command, streams: [BorrowedFd; 3]) -> io::Result<Self> {
        let keeper = start_keeper()?;
        SpawnRequest::new(command).send(&keeper, streams)?;
        let answer = receive_number(&keeper).map_err(keeper_was_lost)?;
        let Some(group) = Pid::from_raw(answer.max(0)) else {
            return Err(io::Error::from_raw_os_error(-answer));
        };
        keeper.set_nonblocking(true)?;
        let keeper = tokio::net::UnixStream::from_std(keeper)?;
        Ok(Self {
            stdin: None,
            stdout: None,
            stderr: None,
            state: ChildState::Running { group, keeper },
        })
    }

    /// Waits until the command has exited and what it left running has been ended. It is safe to
    /// cancel and to call again.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        // A command that reads its input to the end would otherwise never exit.
        self.stdin = None;
        let keeper = match &mut self.state {
            ChildState::Exited(status) => return Ok(*status),
            ChildState::Running { keeper, .. } => keeper,
        };
        let mut bytes = [0; size_of::<i32>()];
        let read = keeper.read_exact(&mut bytes).await;
        read.map_err(keeper_was_lost)?;
        let status = ExitStatus::from_raw(i32::from_ne_bytes(bytes));

        let before = std::mem::replace(&mut self.state, ChildState::Exited(status));
        if let ChildState::Running { mut keeper, .. } = before {
            // The socket closes as the keeper exits, and then no process is left of the command.
            let _ = keeper.read(&mut bytes).await;
        }
        Ok(status)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Closing the socket has the keeper end everything. The command's own group is ended from
        // here too, which is sooner and works even if the keeper has been killed.
        if let ChildState::Running { group, .. } = self.state {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

fn start_keeper() -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(START_TIMEOUT))?;
    let mut command = Command::new(own_program()?);
    command
        .arg(keeper::ARGUMENT)
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    for name in KEY_VARIABLES.iter().chain(&CLOUD_VARIABLES) {
        command.env_remove(name);
    }
    // Tokio reaps a child whose handle has been dropped.
    tokio::process::Command::from(command).spawn()?;
    Ok(ours)
}

fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") {
        // The file at the binary's path may have been replaced since the agent started.
        Ok("/proc/self/exe".into())
    } else {
        std::env::current_exe()
    }
}

fn keeper_was_lost(error: io::Error) -> io::Error {
    io::Error::other(format!(
        "the process that watches over the command was killed or stopped ({error})"
    ))
}
