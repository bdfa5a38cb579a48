//! Tells a pipe that another command writes to from one that our caller merely holds open.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::process::{Pid, getpid};

const OWN_INPUT: &str = "/proc/self/fd/0";
/// The link to an open file has this permission if the file is open for writing.
const WRITABLE: u32 = 0o200;

/// Whether standard input is a pipe that a command beside us can write to, and no process that
/// started us can. A shell waits for such a command anyway. Without `/proc`, the answer is no.
pub fn is_running() -> bool {
    let is_pipe = fs::metadata(OWN_INPUT).is_ok_and(|input| input.file_type().is_fifo());
    let (true, Ok(pipe)) = (is_pipe, fs::read_link(OWN_INPUT)) else {
        return false;
    };
    let mut ancestors = std::iter::successors(Some(getpid()), |process| parent_of(*process));
    if ancestors.any(|process| can_write(process, &pipe)) {
        return false;
    }
    let mut neighbours = in_own_session().into_iter();
    neighbours.any(|process| can_write(process, &pipe))
}

/// The commands of a pipeline are in one session, so no other process need be looked at.
fn in_own_session() -> Vec<Pid> {
    let own = session_of(getpid());
    let mut processes = Vec::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let number = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse().ok());
        if let Some(process) = number.and_then(Pid::from_raw)
            && session_of(process) == own
        {
            processes.push(process);
        }
    }
    processes
}

fn parent_of(process: Pid) -> Option<Pid> {
    Pid::from_raw(status_field(process, 1)?)
}

fn session_of(process: Pid) -> Option<i32> {
    status_field(process, 3)
}

/// A number from the process's status, counting from the field after its name.
fn status_field(process: Pid, index: usize) -> Option<i32> {
    let status = fs::read(format!("/proc/{}/stat", process.as_raw_nonzero())).ok()?;
    let status = String::from_utf8_lossy(&status);
    let (_, after_name) = status.rsplit_once(')')?;
    after_name.split_whitespace().nth(index)?.parse().ok()
}

fn can_write(process: Pid, pipe: &Path) -> bool {
    let open_files = fs::read_dir(format!("/proc/{}/fd", process.as_raw_nonzero()));
    open_files.into_iter().flatten().flatten().any(|link| {
        fs::read_link(link.path()).is_ok_and(|target| target == pipe)
            && link
                .metadata()
                .is_ok_and(|link| link.mode() & WRITABLE != 0)
    })
}
