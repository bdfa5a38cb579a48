//! Puts the prompt together from the argument and whatever is piped in.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::base::print::print_to_stderr;

/// Far more than any window holds, and little enough to keep in memory.
const MOST_MEBIBYTES: u64 = 32;
/// After this long a silence, a person starts to wonder whether the program hangs.
const QUIET_WAIT: Timespec = Timespec {
    tv_sec: 3,
    tv_nsec: 0,
};

pub fn whole_prompt(argument: Option<&str>) -> Result<String> {
    let piped = read_piped_input()?;
    let mut parts = vec![argument.unwrap_or_default(), &piped];
    parts.retain(|part| !part.trim().is_empty());
    ensure!(
        !parts.is_empty(),
        "there is no prompt: give one as an argument, or pipe one in"
    );
    Ok(parts.join("\n\n"))
}

/// Reads to the end, however long that takes. A pipe that will never be written to looks the same
/// as one behind a slow test run, and to go on without the input would be to do the wrong job.
fn read_piped_input() -> Result<String> {
    let stdin = io::stdin();
    if stdin.is_terminal() {
        return Ok(String::new());
    }
    let ready = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&QUIET_WAIT));
    if ready == Ok(0) {
        print_to_stderr("waiting for piped input; if there is none, run with </dev/null");
    }

    let most_bytes = MOST_MEBIBYTES << 20;
    let mut bytes = Vec::new();
    stdin
        .take(most_bytes + 1)
        .read_to_end(&mut bytes)
        .context("cannot read the piped input")?;
    ensure!(
        bytes.len() as u64 <= most_bytes,
        "the piped input is over the limit of {MOST_MEBIBYTES} MiB; name a file instead"
    );
    ensure!(
        !is_utf16(&bytes),
        "the piped input looks like UTF-16 or UTF-32; convert it to UTF-8, for example with iconv"
    );
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{feff}').trim_end().to_owned())
}

/// Whether `bytes` start with a wide byte order mark, or are as full of zeros as wide text is. A
/// few zeros, as in a log or in the output of `find -print0`, leave the rest readable.
fn is_utf16(bytes: &[u8]) -> bool {
    let has_mark = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    let zeros = bytes.iter().filter(|&&byte| byte == 0).count();
    has_mark || zeros * 3 > bytes.len()
}
