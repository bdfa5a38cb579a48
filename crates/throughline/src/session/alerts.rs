//! The settings that say how the user wants to be called back.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::project::settings::Settings;

/// Whoever sent a message sooner than this is probably still watching.
const DEFAULT_LONG_TURN: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, Default)]
pub struct Alerts {
    pub channel: AlertChannel,
    /// The end of a turn is announced if it took at least this long.
    pub long_turn: Duration,
    pub sets_title: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum AlertChannel {
    #[default]
    Off,
    /// A desktop notification in a terminal that is known to have them, and otherwise the bell.
    Auto,
    Bell,
    Iterm2,
    Iterm2WithBell,
    Kitty,
    Ghostty,
}

impl Alerts {
    pub fn chosen(settings: &Settings) -> Result<Self> {
        let name: Option<String> = settings.get("preferredNotifChannel")?;
        let channel = match name.unwrap_or_default().trim().to_lowercase().as_str() {
            "" | "auto" => AlertChannel::Auto,
            "terminal_bell" => AlertChannel::Bell,
            "iterm2" => AlertChannel::Iterm2,
            "iterm2_with_bell" => AlertChannel::Iterm2WithBell,
            "kitty" => AlertChannel::Kitty,
            "ghostty" => AlertChannel::Ghostty,
            "notifications_disabled" => AlertChannel::Off,
            other => bail!(
                "`{other}` is no value of `preferredNotifChannel`; there are auto, terminal_bell, iterm2, \
                 iterm2_with_bell, kitty, ghostty and notifications_disabled"
            ),
        };
        let seconds = settings.get("notifyAfterSeconds")?;
        Ok(Self {
            channel,
            long_turn: seconds.map_or(DEFAULT_LONG_TURN, Duration::from_secs),
            sets_title: !settings.switch("CLAUDE_CODE_DISABLE_TERMINAL_TITLE")?,
        })
    }
}
