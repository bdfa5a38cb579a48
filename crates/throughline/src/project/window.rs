//! The auto-compact window: the prompt size that forces a cut.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use throughline_context::Tokens;

use super::json_file;
use super::settings::{self, Settings, SettingsScope};
use crate::base::dirs::{Dirs, resolve};

pub const KEY: &str = "autoCompactWindow";
/// Strongest first.
pub const VARIABLES: [&str; 2] = [
    "THROUGHLINE_AUTO_COMPACT_WINDOW",
    "CLAUDE_CODE_AUTO_COMPACT_WINDOW",
];
/// The sizes that Claude Code accepts, so that one setting serves both.
const ALLOWED_TOKENS: RangeInclusive<u64> = 100_000..=1_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WindowSize {
    /// The model's own.
    Auto,
    Fixed(Tokens),
}

impl FromStr for WindowSize {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let plain = text.trim().to_ascii_lowercase();
        if plain == "auto" {
            return Ok(Self::Auto);
        }
        match token_count(&plain) {
            Some(tokens) if ALLOWED_TOKENS.contains(&tokens) => Ok(Self::Fixed(Tokens(tokens))),
            _ => bail!(
                "`{text}` is not an auto-compact window. Give `auto`, or from 100K to 1M tokens \
                 written as 200000, 500k, 1M, or a bare 100 to 1000 meaning thousands"
            ),
        }
    }
}

fn token_count(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let number = u64::from(digits.parse::<u32>().ok()?);
    match &text[digits.len()..] {
        "k" => Some(number * 1000),
        "m" => Some(number * 1_000_000),
        "" if (100..=1000).contains(&number) => Some(number * 1000),
        "" => Some(number),
        _ => None,
    }
}

impl fmt::Display for WindowSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Fixed(tokens) => write!(f, "{tokens} tokens"),
        }
    }
}

impl WindowSize {
    pub fn to_json(self) -> Value {
        match self {
            Self::Auto => json!("auto"),
            Self::Fixed(tokens) => json!(tokens.0),
        }
    }
}

/// Who chose a window, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WindowRank {
    Default,
    Settings(SettingsScope),
    Flag,
    Variable,
}

#[derive(Clone)]
pub struct WindowChoice {
    pub size: WindowSize,
    pub rank: WindowRank,
    /// A variable, the flag or a file.
    pub source: String,
}

impl WindowChoice {
    fn parse(text: &str, rank: WindowRank, source: &str) -> Result<Self> {
        Ok(Self {
            size: text.parse().with_context(|| source.to_owned())?,
            rank,
            source: source.to_owned(),
        })
    }
}

/// The window in force for `model`. Every place that sets one must be valid, in force or not.
pub fn choose(settings: &Settings, flag: Option<&str>, model: &str) -> Result<WindowChoice> {
    let mut choice = WindowChoice {
        size: WindowSize::Auto,
        rank: WindowRank::Default,
        source: "default".to_owned(),
    };
    for layer in settings.layers() {
        let for_model = &layer.values["modelSettings"][model][KEY];
        let value = if for_model.is_null() {
            &layer.values[KEY]
        } else {
            for_model
        };
        if !value.is_null() {
            let text = settings::plain_text(value);
            choice = WindowChoice::parse(&text, WindowRank::Settings(layer.scope), &layer.name())?;
        }
    }
    if let Some(text) = flag {
        choice = WindowChoice::parse(text, WindowRank::Flag, "--autocompact")?;
    }
    for name in VARIABLES.into_iter().rev() {
        if let Some(text) = settings.var(name) {
            choice = WindowChoice::parse(&text, WindowRank::Variable, name)?;
        }
    }
    Ok(choice)
}

/// Saves `size` in our user settings, and returns it as the choice that it now is.
pub fn save(dirs: &Dirs, size: WindowSize) -> Result<WindowChoice> {
    let path = dirs.config.join("settings.json");
    ensure!(
        !resolve(&path).starts_with(resolve(&dirs.claude)),
        "{} leads into Claude Code's directory, which is never written",
        path.display()
    );
    // `auto` is saved too, since it may have to override a number in Claude Code's user settings.
    json_file::update(&path, |values| {
        values[KEY] = size.to_json();
        Ok(())
    })?;
    Ok(WindowChoice {
        size,
        rank: WindowRank::Settings(SettingsScope::User),
        source: path.display().to_string(),
    })
}
