//! Printing lines that may hold text from outside.

use std::io::{self, Write};

use super::text::inert;

pub fn print_line(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", inert(text))
}

/// Prints a line of progress or a warning. Losing it is no reason to stop.
pub fn print_to_stderr(text: &str) {
    let _ = io::stderr().write_all(format!("{}\n", inert(text)).as_bytes());
}

/// Prints `value` on one line.
pub fn print_json(value: &serde_json::Value) -> io::Result<()> {
    writeln!(io::stdout(), "{value}")
}
