//! The auto-compact window: the prompt size that forces a cut.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use throughline_context::Tokens;

use super::settings::{self, Layer, Scope, Settings};
use crate::base::dirs::{Dirs, resolve};

pub const KEY: &str = "autoCompactWindow";
/// Strongest first.
pub const VARIABLES: [&str; 2] = [
    "THROUGHLINE_AUTO_COMPACT_WINDOW",
    "CLAUDE_CODE_AUTO_COMPACT_WINDOW",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Size {
    /// The model's own.
    Auto,
    Fixed(Tokens),
}

impl FromStr for Size {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let plain = text.trim().to_ascii_lowercase();
        let digits = plain.trim_end_matches(char::is_alphabetic);
        let tokens = match (digits.parse::<u32>().map(u64::from), &plain[digits.len()..]) {
            _ if plain == "auto" => return Ok(Self::Auto),
            (Ok(thousands @ 100..=1000), "") | (Ok(thousands), "k") => thousands * 1000,
            (Ok(millions), "m") => millions * 1_000_000,
            (Ok(count), "") => count,
            _ => 0,
        };
        ensure!(
            (100_000..=1_000_000).contains(&tokens),
            "`{text}` is not an auto-compact window. Give `auto`, or from 100K to 1M tokens written as 200000, 500k, \
             1M, or a bare 100 to 1000 meaning thousands"
        );
        Ok(Self::Fixed(Tokens(tokens)))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Fixed(tokens) => write!(f, "{tokens} tokens"),
        }
    }
}

impl Size {
    pub fn to_json(self) -> Value {
        match self {
            Self::Auto => json!("auto"),
            Self::Fixed(tokens) => json!(tokens.0),
        }
    }
}

/// Who chose a window, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Default,
    Settings(Scope),
    Flag,
    Variable,
}

#[derive(Clone)]
pub struct Choice {
    pub size: Size,
    pub rank: Rank,
    /// A variable, the flag or a file.
    pub source: String,
}

/// The window in force for `model`. Every place that sets one must be valid, in force or not.
pub fn choose(settings: &Settings, flag: Option<&str>, model: &str) -> Result<Choice> {
    let in_layer = |layer: &Layer| {
        let values = [
            &layer.values["modelSettings"][model][KEY],
            &layer.values[KEY],
        ];
        let text = values
            .into_iter()
            .find(|value| !value.is_null())
            .map(settings::plain_text)?;
        Some((text, Rank::Settings(layer.scope), layer.name()))
    };
    let given = (settings.layers().iter().filter_map(in_layer))
        .chain(flag.map(|text| (text.to_owned(), Rank::Flag, "--autocompact".to_owned())))
        .chain(
            VARIABLES
                .into_iter()
                .rev()
                .filter_map(|name| Some((settings.var(name)?, Rank::Variable, name.into()))),
        );
    let mut choice = Choice {
        size: Size::Auto,
        rank: Rank::Default,
        source: "default".to_owned(),
    };
    for (text, rank, source) in given {
        choice = Choice {
            size: text.parse().context(source.clone())?,
            rank,
            source,
        };
    }
    Ok(choice)
}

/// Whether a summary may be made unasked.
pub fn is_enabled(settings: &Settings) -> Result<bool> {
    let off = settings.switch("DISABLE_AUTO_COMPACT")? || settings.switch("DISABLE_COMPACT")?;
    Ok(!off && settings.get("autoCompactEnabled")?.unwrap_or(true))
}

/// Saves `size` in our user settings, and returns it as the choice that it now is.
pub fn save(dirs: &Dirs, size: Size) -> Result<Choice> {
    let path = dirs.config.join("settings.json");
    ensure!(
        !resolve(&path).starts_with(resolve(&dirs.claude)),
        "{} leads into Claude Code's directory, which is never written",
        path.display()
    );
    // `auto` is saved too, since it may have to override a number in Claude Code's user settings.
    settings::update(&path, |values| {
        values[KEY] = size.to_json();
        Ok(())
    })?;
    Ok(Choice {
        size,
        rank: Rank::Settings(Scope::User),
        source: path.display().to_string(),
    })
}
