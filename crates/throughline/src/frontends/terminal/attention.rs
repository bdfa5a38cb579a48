//! Calls the user back: with the window's title, and with a bell or a desktop notification.

use std::time::Duration;

use crate::base::text::{inert, one_line};
use crate::session::protocol::{AlertChannel, Alerts};

const BELL: &str = "\x07";
/// As much as a tab or a notification has room for.
const MOST_CHARACTERS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum WorkState {
    /// Nothing has happened yet.
    Ready,
    Busy,
    Waiting,
    Done,
}

#[derive(Default)]
pub struct Attention {
    pub alerts: Alerts,
    /// The name of the working directory, which tells this window from others.
    pub place: String,
    /// False also in a terminal that does not say.
    pub has_focus: bool,
    /// Empty while the title is not ours.
    title: String,
    unsent: String,
}

impl Attention {
    pub fn show(&mut self, state: WorkState) {
        let label = match state {
            WorkState::Ready => "Throughline",
            WorkState::Busy => "● busy",
            WorkState::Waiting => "? waiting",
            WorkState::Done => "✓ done",
        };
        if self.alerts.sets_title {
            self.set_title(format!("{label} · {}", self.place));
        }
    }

    pub fn give_up_title(&mut self) {
        self.set_title(String::new());
    }

    fn set_title(&mut self, title: String) {
        if title != self.title {
            self.unsent += &command("2", &title);
            self.title = title;
        }
    }

    pub fn call_after(&mut self, took: Duration, message: &str) {
        if took >= self.alerts.long_turn {
            self.call(message);
        }
    }

    /// Does nothing if the user is known to be looking.
    pub fn call(&mut self, message: &str) {
        if self.has_focus {
            return;
        }
        let text = format!("{}: {message}", self.place);
        let channel = match self.alerts.channel {
            AlertChannel::Auto => this_terminals_channel(),
            chosen => chosen,
        };
        // iTerm2's command has other meanings if its text starts with a number.
        let named = format!("Throughline in {text}");
        self.unsent += &match channel {
            AlertChannel::Off => String::new(),
            AlertChannel::Auto | AlertChannel::Bell => BELL.to_owned(),
            AlertChannel::Iterm2 => command("9", &named),
            AlertChannel::Iterm2WithBell => command("9", &named) + BELL,
            AlertChannel::Kitty => command("99;", &named),
            AlertChannel::Ghostty => command("777;notify;Throughline", &text),
        };
    }

    /// The escape sequences that are to be written to the terminal.
    pub fn take_unsent(&mut self) -> String {
        std::mem::take(&mut self.unsent)
    }
}

/// An operating system command, which nothing in `text` can end.
fn command(code: &str, text: &str) -> String {
    format!(
        "\x1b]{code};{}\x1b\\",
        inert(&one_line(text, MOST_CHARACTERS))
    )
}

fn this_terminals_channel() -> AlertChannel {
    let variable = |name| std::env::var(name).unwrap_or_default();
    match variable("TERM_PROGRAM").as_str() {
        "iTerm.app" | "WezTerm" => AlertChannel::Iterm2,
        "ghostty" => AlertChannel::Ghostty,
        _ if variable("TERM") == "xterm-kitty" => AlertChannel::Kitty,
        _ => AlertChannel::Bell,
    }
}
