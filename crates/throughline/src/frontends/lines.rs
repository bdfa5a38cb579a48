//! Standard input as a series of messages, one a line, for the front ends that programs talk to.

use std::io::{self, BufRead, Read};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::base::json;

/// Room for several of the largest pictures that providers take, and little enough to hold.
const MOST_MEBIBYTES: usize = 32;
/// Enough of an unreadable line to hold the fields that say what it was.
const HEAD_BYTES: usize = 512;

pub enum Incoming {
    Message(Value),
    Unreadable(Unreadable),
    /// The program has closed our input. It may still be reading our output.
    End,
    /// No one reads our output any more.
    ReaderGone,
}

/// A line that is too long, or is not JSON.
pub struct Unreadable {
    pub problem: String,
    /// The plain fields at its start, such as an id, so that whoever sent it can be answered.
    pub leading_fields: Value,
}

/// Reads on another thread, so that a program that writes while we write is never kept waiting.
pub fn listen() -> UnboundedReceiver<Incoming> {
    let (sender, incoming) = unbounded_channel();
    let for_watcher = sender.clone();
    thread::spawn(move || {
        if wait_until_reader_is_gone() {
            let _ = for_watcher.send(Incoming::ReaderGone);
        }
    });
    thread::spawn(move || {
        let mut input = io::stdin().lock();
        while let Ok(Some(line)) = read_line(&mut input) {
            if !line.trim_ascii().is_empty() && sender.send(parse_line(&line)).is_err() {
                return;
            }
        }
        let _ = sender.send(Incoming::End);
    });
    incoming
}

/// The next line. Of one that is too long, only enough is kept to show that it is.
fn read_line(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let most_bytes = (MOST_MEBIBYTES << 20) as u64;
    let mut line = Vec::new();
    input
        .by_ref()
        .take(most_bytes + 1)
        .read_until(b'\n', &mut line)?;
    if line.is_empty() {
        return Ok(None);
    }
    if line.ends_with(b"\n") {
        line.pop();
    } else if line.len() as u64 > most_bytes {
        input.skip_until(b'\n')?;
    }
    Ok(Some(line))
}

pub fn parse_line(line: &[u8]) -> Incoming {
    let problem = if line.len() > MOST_MEBIBYTES << 20 {
        format!("the message is over the limit of {MOST_MEBIBYTES} MiB")
    } else {
        let text = String::from_utf8_lossy(line);
        match json::parse(text.trim_start_matches('\u{feff}')) {
            Ok(message) => return Incoming::Message(message),
            Err(error) => format!("the line is not JSON: {error}"),
        }
    };
    Incoming::Unreadable(Unreadable {
        problem,
        leading_fields: leading_fields(line),
    })
}

/// The longest start of `line` that ends before a comma and that a brace makes a whole object.
fn leading_fields(line: &[u8]) -> Value {
    let head = String::from_utf8_lossy(&line[..line.len().min(HEAD_BYTES)]);
    for (comma, _) in head.rmatch_indices(',') {
        if let Ok(fields) = serde_json::from_str(&format!("{}}}", &head[..comma])) {
            return fields;
        }
    }
    Value::Null
}

/// A pipe or a socket reports that its other end has closed even if nothing is asked of it. With a
/// file this waits for ever. Returns false if the system cannot tell.
fn wait_until_reader_is_gone() -> bool {
    let output = io::stdout();
    loop {
        let mut watched = [PollFd::new(&output, PollFlags::empty())];
        if poll(&mut watched, None) != Err(Errno::INTR) {
            let gone = PollFlags::ERR | PollFlags::HUP;
            return watched[0].revents().intersects(gone);
        }
    }
}
