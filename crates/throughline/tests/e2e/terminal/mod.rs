//! The interactive terminal, driven through a pseudo-terminal, and the commands that move about in history.

mod approving;
mod asking;
mod background;
mod calling_back;
mod commands;
mod history;
pub mod pty;
mod showing;
mod steering;
mod typing;
mod watching;
