//! The things a conversation is made of.

mod call;
mod file_view;
mod labels;
mod message;
mod note;
mod outcome;

pub use call::{Call, Part, Tool};
pub use file_view::FileView;
pub use labels::{Kind, Origin, Shape};
pub use message::{Image, Message};
pub(crate) use note::Lasting;
pub use note::Note;
pub use outcome::{Effect, Outcome};
