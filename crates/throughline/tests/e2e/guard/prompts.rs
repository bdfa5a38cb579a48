//! The questions put to a user at a terminal.
