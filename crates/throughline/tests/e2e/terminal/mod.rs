//! The interactive terminal, driven through a pseudo-terminal, and the commands that move about in history.

mod asking;
mod history;
pub mod pty;
mod showing;
mod typing;
