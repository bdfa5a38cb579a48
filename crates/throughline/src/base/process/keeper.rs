//! The keeper: a copy of this program that runs one command for the agent, ends whatever the
//! command leaves behind, and exits.
//!
//! On Linux it is a subreaper, which means that orphans below it become its children. So every
//! process that the command starts stays its descendant, whatever group or session that process
//! moves to. Elsewhere it can end only the command's process group.
//!
//! It learns that a command is no longer wanted when its socket closes, which the kernel sees to
//! even if the agent is killed.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};

use super::message::{SpawnRequest, send_number};

/// The first argument that makes this program a keeper.
pub const ARGUMENT: &str = "__keeper";
/// A process that `sudo` started, or one stuck in the kernel, cannot be ended, and must not hold
/// up the command's result for longer than this.
const GIVE_UP_AFTER: Duration = Duration::from_secs(1);
/// Time for killed processes to go.
const PAUSE: Duration = Duration::from_micros(500);

/// Whether this process was started as a keeper.
pub fn is_requested() -> bool {
    let first = std::env::args_os().nth(1);
    first.is_some_and(|argument| argument == ARGUMENT)
}

/// Runs the command that arrives on the socket that is its standard input.
pub fn run() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn serve() -> io::Result<()> {
    // In a session of its own, a signal to the agent's group leaves it alive to clean up. And its
    // commands have no terminal, so one that asks for a password fails instead of waiting.
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{DumpableBehavior, getpid};
        // Some emulators refuse this. Commands should still run there, with their groups ended.
        let _ = rustix::process::set_child_subreaper(Some(getpid()));
        // Requests may hold keys, which the commands must not read from this process's memory.
        let _ = rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
    }
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);

    let mut command = SpawnRequest::receive(&socket)?;
    let spawned = command.process_group(0).spawn();
    // It holds the command's streams, whose readers wait for them to be closed.
    drop(command);
    match spawned {
        Ok(child) => watch_over(Pid::from_child(&child), socket),
        Err(error) => {
            let number = error.raw_os_error().unwrap_or(Errno::INVAL.raw_os_error());
            send_number(&socket, -number)
        }
    }
}

/// Ends all that `command` started, as soon as it has exited or `socket` has closed.
fn watch_over(command: Pid, socket: UnixStream) -> io::Result<()> {
    // It carries the command's wait status, or `None` if the socket closed first.
    let (ended, endings) = mpsc::channel();
    let socket = Arc::new(socket);
    let _ = send_number(&socket, command.as_raw_pid());

    let exited = ended.clone();
    let waiter = thread::Builder::new().spawn(move || exited.send(Some(wait_for(command))));
    let listened = Arc::clone(&socket);
    let listener = thread::Builder::new().spawn(move || {
        // The agent sends nothing more, so this returns only when the socket closes.
        let _ = io::copy(&mut &*listened, &mut io::sink());
        ended.send(None)
    });

    // A command that cannot be watched is ended at once.
    let status = if waiter.is_ok() && listener.is_ok() {
        endings.recv().unwrap_or(None)
    } else {
        None
    };
    end_descendants(command);
    match status {
        Some(status) => send_number(&socket, status),
        None => Ok(()),
    }
}

/// Waits for `command` to exit, reaping any orphans that end before it. Returns its wait status.
fn wait_for(command: Pid) -> i32 {
    loop {
        match retry_on_intr(|| wait(WaitOptions::empty())) {
            Ok(Some((pid, status))) if pid == command => return status.as_raw(),
            Ok(_) => {}
            // The other thread has killed and reaped it.
            Err(_) => return Signal::KILL.as_raw(),
        }
    }
}

/// Kills the command's `group`, and then every other descendant.
fn end_descendants(group: Pid) {
    let _ = kill_process_group(group, Signal::KILL);
    let deadline = Instant::now() + GIVE_UP_AFTER;
    // A process may fork between being listed and being killed, so go on until none is left.
    while has_living_children() && Instant::now() < deadline {
        for pid in descendants() {
            let _ = kill_process(pid, Signal::KILL);
        }
        thread::sleep(PAUSE);
    }
}

/// Reaps the children that have ended, and says whether others remain.
fn has_living_children() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// The processes below this one, parents first. There are none where there is no `/proc`.
fn descendants() -> Vec<Pid> {
    let own = rustix::process::getpid();
    // The ids in another namespace's `/proc` would name the wrong processes here.
    let own_there = std::fs::read_link("/proc/self").unwrap_or_default();
    if own_there.as_os_str() != own.as_raw_pid().to_string().as_str() {
        return Vec::new();
    }
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes: Vec<Process> = entries.filter_map(Process::read).collect();
    let mut found = Vec::new();
    let mut parents = vec![own];
    while let Some(parent) = parents.pop() {
        for process in &processes {
            if process.parent == parent && process.id != own {
                found.push(process.id);
                parents.push(process.id);
            }
        }
    }
    found
}

struct Process {
    id: Pid,
    parent: Pid,
}

impl Process {
    fn read(entry: std::fs::DirEntry) -> Option<Self> {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The form is "id (name) state parent ...", and the name may hold anything.
        let (_, after_name) = stat.rsplit_once(')')?;
        let parent = after_name.split_whitespace().nth(1)?.parse().ok()?;
        Some(Self {
            id: Pid::from_raw(id)?,
            parent: Pid::from_raw(parent)?,
        })
    }
}
