//! Puts the prompt together from the argument and whatever is piped in.
//!
//! A silent pipe may be behind a slow test run, whose output the prompt is about. Or the script that
//! started us may have left it open, and will never write. The first is waited for. With the second
//! the prompt goes alone, and whatever has come by the end of the turn follows as a message.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::producer;
use crate::base::print::print_to_stderr;

/// Far more than any window holds, and little enough to keep in memory.
const MOST_MEBIBYTES: u64 = 32;
/// After this long a silence, a person starts to wonder whether the program hangs.
const QUIET_SECONDS: i64 = 3;
/// After this long, a script that has something to send has sent it.
const PATIENT_SECONDS: i64 = 10;

pub struct Prompt {
    pub text: String,
    /// Whether standard input is still open and unread.
    pub may_get_more: bool,
}

pub fn whole_prompt(argument: Option<&str>) -> Result<Prompt> {
    let argument = argument.unwrap_or_default();
    let mut piped = String::new();
    let mut may_get_more = false;
    if !io::stdin().is_terminal() {
        if is_worth_reading(!argument.trim().is_empty()) {
            piped = read_to_end()?;
        } else {
            may_get_more = true;
        }
    }
    let mut parts = vec![argument, &piped];
    parts.retain(|part| !part.trim().is_empty());
    ensure!(
        !parts.is_empty(),
        "there is no prompt: give one as an argument, or pipe one in"
    );
    let text = parts.join("\n\n");
    Ok(Prompt { text, may_get_more })
}

/// All of the input, if it has begun to come since the prompt went without it.
pub async fn late_input() -> Result<Option<String>> {
    if stays_silent_for(0) {
        return Ok(None);
    }
    let text = tokio::task::spawn_blocking(read_to_end).await??;
    Ok(Some(text).filter(|text| !text.trim().is_empty()))
}

/// Waits for the input to begin, and says whether to read it, however long that takes.
fn is_worth_reading(has_argument: bool) -> bool {
    if !stays_silent_for(QUIET_SECONDS) {
        return true;
    }
    print_to_stderr("waiting for piped input; if there is none, run with </dev/null");
    if !has_argument || !stays_silent_for(PATIENT_SECONDS - QUIET_SECONDS) || producer::is_running()
    {
        return true;
    }
    // The producer may have written and ended just now.
    if !stays_silent_for(0) {
        return true;
    }
    print_to_stderr(&format!(
        "warning: nothing was piped in within {PATIENT_SECONDS} seconds, so the prompt goes alone; \
         input that comes before the answer is sent after it"
    ));
    false
}

fn stays_silent_for(seconds: i64) -> bool {
    let wait = Timespec {
        tv_sec: seconds,
        tv_nsec: 0,
    };
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&wait)) == Ok(0)
}

fn read_to_end() -> Result<String> {
    let most_bytes = MOST_MEBIBYTES << 20;
    let mut bytes = Vec::new();
    io::stdin()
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
