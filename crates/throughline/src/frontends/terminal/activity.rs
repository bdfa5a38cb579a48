//! What a model is doing between its calls, as far as its stream shows.

use std::sync::LazyLock;

use regex::Regex;

use crate::session::protocol::Progress;

/// Models give a file's path before its content, so it is within this much of a call's input.
const INPUT_START_BYTES: usize = 2_000;

#[derive(Default)]
pub enum Activity {
    #[default]
    Working,
    /// With all of the thinking so far.
    Thinking(String),
    /// The model is writing the memo for a cut.
    Compacting,
    Calling(StreamedCall),
}

pub struct StreamedCall {
    tool: String,
    input_start: String,
    input_bytes: usize,
}

impl Activity {
    /// Returns the thinking that `progress` brings to an end, if it does.
    pub fn advance(&mut self, progress: &Progress) -> Option<String> {
        match (&mut *self, progress) {
            (Self::Thinking(text), Progress::Thinking(more)) => text.push_str(more),
            (_, Progress::Thinking(text)) => *self = Self::Thinking(text.clone()),
            (Self::Calling(call), Progress::Input(more)) => call.extend(more),
            (_, Progress::Call(tool)) => {
                let call = StreamedCall {
                    tool: tool.clone(),
                    input_start: String::new(),
                    input_bytes: 0,
                };
                return self.change_to(Self::Calling(call));
            }
            _ => return self.change_to(Self::Working),
        }
        None
    }

    /// Returns the thinking that this brings to an end, if it does.
    pub fn change_to(&mut self, next: Self) -> Option<String> {
        match std::mem::replace(self, next) {
            Self::Thinking(text) if !text.trim().is_empty() => Some(text),
            _ => None,
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Working => "Working".to_owned(),
            Self::Thinking(_) => "Thinking".to_owned(),
            Self::Compacting => "Compacting".to_owned(),
            Self::Calling(call) => call.label(),
        }
    }
}

impl StreamedCall {
    fn extend(&mut self, more: &str) {
        let room = INPUT_START_BYTES.saturating_sub(self.input_bytes);
        self.input_start += &more[..more.floor_char_boundary(room)];
        self.input_bytes += more.len();
    }

    fn label(&self) -> String {
        let verb = match self.tool.as_str() {
            "Write" => "Writing",
            "Edit" => "Editing",
            tool => return format!("Preparing {tool}"),
        };
        let kilobytes = self.input_bytes as f64 / 1000.0;
        format!(
            "{verb} {} · {kilobytes:.1} kB",
            self.file_name().unwrap_or("a file")
        )
    }

    fn file_name(&self) -> Option<&str> {
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#""file_path" *: *"([^"]+)""#).expect("the pattern is valid")
        });
        PATH.captures(&self.input_start)?
            .get(1)?
            .as_str()
            .rsplit('/')
            .next()
    }
}
