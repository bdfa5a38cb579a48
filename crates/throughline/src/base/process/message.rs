//! What the agent and a keeper say to each other over their socket.
//!
//! The agent sends a [`SpawnRequest`]. The keeper answers with a process id, or with an error
//! number made negative. If the command started, the keeper later sends its wait status.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};

use crate::base::secrets::{CLOUD_VARIABLES, KEY_VARIABLES, is_claimed};

/// Room for the three standard streams beside a message.
const STREAMS_SPACE: usize = rustix::cmsg_space!(ScmRights(3));

/// A command to start.
#[derive(Serialize, Deserialize)]
pub struct SpawnRequest {
    program: OsString,
    arguments: Vec<OsString>,
    dir: Option<OsString>,
    /// Changes to the keeper's environment, in order. `None` removes a variable.
    variables: Vec<(OsString, Option<OsString>)>,
}

impl SpawnRequest {
    pub fn new(command: &Command) -> Self {
        let mut variables = Vec::new();
        // A keeper's environment is the agent's without the keys, so one that the command is meant
        // to inherit has to be sent.
        let unclaimed = CLOUD_VARIABLES.iter().filter(|name| !is_claimed(name));
        for name in KEY_VARIABLES.iter().chain(unclaimed) {
            let is_changed = command.get_envs().any(|(changed, _)| changed == *name);
            if !is_changed && let Some(value) = std::env::var_os(name) {
                variables.push((name.into(), Some(value)));
            }
        }
        for (name, value) in command.get_envs() {
            variables.push((name.into(), value.map(Into::into)));
        }
        Self {
            program: command.get_program().into(),
            arguments: command.get_args().map(Into::into).collect(),
            dir: command.get_current_dir().map(Into::into),
            variables,
        }
    }

    /// Sends it, with the input, output and error streams that the command is to have.
    pub fn send(&self, mut socket: &UnixStream, streams: [BorrowedFd; 3]) -> io::Result<()> {
        let body = serde_json::to_vec(self)?;
        let mut message = body.len().to_ne_bytes().to_vec();
        message.extend(body);
        let mut space = [MaybeUninit::uninit(); STREAMS_SPACE];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&streams));
        let parts = [IoSlice::new(&message)];
        let sent = retry_on_intr(|| sendmsg(socket, &parts, &mut attached, SendFlags::empty()))?;
        socket.write_all(&message[sent..])
    }

    /// Waits for a request, and gives it as a command with its streams. Fails once the agent has
    /// closed the socket.
    pub fn receive(mut socket: &UnixStream) -> io::Result<Command> {
        let mut length = [0; size_of::<usize>()];
        let mut space = [MaybeUninit::uninit(); STREAMS_SPACE];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let mut parts = [IoSliceMut::new(&mut length)];
        let received =
            retry_on_intr(|| recvmsg(socket, &mut parts, &mut attached, RecvFlags::empty()))?;
        socket.read_exact(&mut length[received.bytes..])?;
        let mut body = vec![0; usize::from_ne_bytes(length)];
        socket.read_exact(&mut body)?;

        let mut streams: Vec<OwnedFd> = Vec::new();
        for message in attached.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                streams.extend(descriptors);
            }
        }
        for stream in &streams {
            fcntl_setfd(stream, FdFlags::CLOEXEC)?;
        }
        let Ok([stdin, stdout, stderr]) = <[OwnedFd; 3]>::try_from(streams) else {
            return Err(io::Error::other("a request came without its streams"));
        };
        let mut command = serde_json::from_slice::<Self>(&body)?.into_command();
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        Ok(command)
    }

    fn into_command(self) -> Command {
        let mut command = Command::new(self.program);
        command.args(self.arguments);
        if let Some(dir) = self.dir {
            command.current_dir(dir);
        }
        for (name, value) in self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}

/// Sends one of the keeper's answers.
pub fn send_number(mut socket: &UnixStream, number: i32) -> io::Result<()> {
    socket.write_all(&number.to_ne_bytes())
}

/// Receives one of the keeper's answers. Four bytes written at once also arrive at once.
pub fn receive_number(mut socket: &UnixStream) -> io::Result<i32> {
    let mut bytes = [0; size_of::<i32>()];
    socket.read_exact(&mut bytes)?;
    Ok(i32::from_ne_bytes(bytes))
}
