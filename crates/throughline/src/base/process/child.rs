//! The agent's side of a command that a keeper runs.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::keeper;
use super::message::{SpawnRequest, receive_number};
use crate::base::secrets::{CLOUD_VARIABLES, KEY_VARIABLES};

/// Starting a keeper takes about as long as a whole step, so those that have finished a command
/// are used again. This many cover a round of subagents or hooks.
const MOST_IDLE_KEEPERS: usize = 4;
/// A keeper answers at once unless something has stopped it.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// The sockets of keepers that have no command. A keeper exits when its socket is closed.
static IDLE_KEEPERS: Mutex<Vec<UnixStream>> = Mutex::new(Vec::new());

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
        let keeper = send_to_a_keeper(&SpawnRequest::new(command), streams)?;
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
        if let ChildState::Running { keeper, .. } = before {
            let keeper = keeper.into_std()?;
            keeper.set_nonblocking(false)?;
            let mut idle = idle_keepers();
            if idle.len() < MOST_IDLE_KEEPERS {
                idle.push(keeper);
            }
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

fn idle_keepers() -> MutexGuard<'static, Vec<UnixStream>> {
    IDLE_KEEPERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the socket of the keeper that took the request.
fn send_to_a_keeper(request: &SpawnRequest, streams: [BorrowedFd; 3]) -> io::Result<UnixStream> {
    let idle = idle_keepers().pop();
    // An idle keeper may have been killed meanwhile.
    if let Some(keeper) = idle
        && request.send(&keeper, streams).is_ok()
    {
        return Ok(keeper);
    }
    let keeper = start_keeper()?;
    request.send(&keeper, streams)?;
    Ok(keeper)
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
