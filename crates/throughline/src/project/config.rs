//! The settings and variables that shape a conversation, resolved once into typed values.
//!
//! Permissions, hooks, the sandbox and MCP servers are not here. What they mean depends on which
//! layer set them, so their modules read the layers themselves.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;

use super::ConfigSources;
use super::settings::{Settings, SettingsScope};
use crate::base::dirs::Dirs;

/// Below this share of the prompt read from the cache, something is usually wrong.
const DEFAULT_CACHE_HIT_RATE_WARNING: f64 = 0.5;
/// The share of the window that the list of skills may take. Claude Code allows the same.
const DEFAULT_SKILL_LISTING_SHARE: f64 = 0.01;
/// Claude Code cuts a skill's description at this length, so authors write within it.
const DEFAULT_SKILL_DESCRIPTION_CHARS: usize = 1536;
const PERCENT_VARIABLE: &str = "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE";

pub struct Config {
    pub sources: ConfigSources,
    /// The model for a new conversation.
    pub model: String,
    /// How hard it thinks, as the user wrote it.
    pub effort: Option<String>,
    pub context_policy: ContextPolicy,
    /// Whether a summary may be made unasked.
    pub auto_compact: bool,
    /// Lowers the auto-compact window to this percentage of itself.
    pub auto_compact_percent: Option<usize>,
    /// The user is warned when the share of the prompt read from the cache stays below this.
    pub cache_hit_rate_warning: f64,
    pub output_style: Option<String>,
    /// Whether the model keeps notes for later conversations.
    pub auto_memory: bool,
    /// Where Claude Code keeps its own notes on this repository.
    pub claude_memory: PathBuf,
    pub excluded_instructions: Vec<Exclusion>,
    pub skill_listing: SkillListing,
    pub skill_visibility: HashMap<String, SkillVisibility>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ContextPolicy {
    /// Cut whenever that is cheaper.
    Economy,
    /// Cut only when the window is full.
    Keep,
}

/// One glob of `claudeMdExcludes`.
pub struct Exclusion {
    pub glob: String,
    /// The name of the settings file that holds it.
    pub source: String,
    /// Whether that file is trusted.
    pub trusted: bool,
}

/// How much room the list of skills may take.
pub struct SkillListing {
    pub share_of_window: f64,
    /// A fixed number of characters, in place of the share.
    pub chars: Option<usize>,
    pub longest_description: usize,
}

/// A value in the `skillOverrides` setting.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SkillVisibility {
    On,
    NameOnly,
    UserInvocableOnly,
    Off,
}

impl Config {
    pub fn resolve(dirs: &Dirs, settings: &Settings) -> Result<Self> {
        let mut excluded_instructions = Vec::new();
        let mut skill_visibility = HashMap::new();
        for layer in settings.layers() {
            for glob in layer.list("claudeMdExcludes")? {
                excluded_instructions.push(Exclusion {
                    glob,
                    source: layer.name(),
                    trusted: layer.trusted,
                });
            }
            let overrides: Option<HashMap<String, SkillVisibility>> =
                layer.get("skillOverrides")?;
            skill_visibility.extend(overrides.unwrap_or_default());
        }
        Ok(Self {
            sources: settings.sources().clone(),
            model: settings.model()?,
            effort: settings.get("effortLevel")?,
            context_policy: context_policy(settings)?,
            auto_compact: auto_compact(settings)?,
            auto_compact_percent: auto_compact_percent(settings)?,
            cache_hit_rate_warning: cache_hit_rate_warning(settings)?,
            output_style: settings.get("outputStyle")?,
            auto_memory: auto_memory(settings)?,
            claude_memory: super::memory::claude_directory(dirs, settings)?,
            excluded_instructions,
            skill_listing: skill_listing(settings)?,
            skill_visibility,
        })
    }
}

fn context_policy(settings: &Settings) -> Result<ContextPolicy> {
    let Some((layer, name)) = settings.find::<String>("contextPolicy")? else {
        return Ok(ContextPolicy::Economy);
    };
    match name.to_ascii_lowercase().as_str() {
        "economy" => Ok(ContextPolicy::Economy),
        "keep" => Ok(ContextPolicy::Keep),
        _ => bail!(
            "{}: the setting `contextPolicy` must be economy or keep",
            layer.name()
        ),
    }
}

fn auto_compact(settings: &Settings) -> Result<bool> {
    if settings.switch("DISABLE_AUTO_COMPACT")? || settings.switch("DISABLE_COMPACT")? {
        return Ok(false);
    }
    Ok(settings.get("autoCompactEnabled")?.unwrap_or(true))
}

fn auto_compact_percent(settings: &Settings) -> Result<Option<usize>> {
    let percent = settings.number(PERCENT_VARIABLE)?;
    ensure!(
        percent.is_none_or(|percent| (1..=100).contains(&percent)),
        "{PERCENT_VARIABLE} must be from 1 to 100"
    );
    Ok(percent)
}

fn cache_hit_rate_warning(settings: &Settings) -> Result<f64> {
    let chosen = settings.get("cacheHitRateWarning")?;
    let threshold = chosen.unwrap_or(DEFAULT_CACHE_HIT_RATE_WARNING);
    ensure!(
        (0.0..=1.0).contains(&threshold),
        "the setting `cacheHitRateWarning` must be from 0 to 1, such as 0.8"
    );
    Ok(threshold)
}

fn auto_memory(settings: &Settings) -> Result<bool> {
    let reads_users_files = settings.sources().has_files(SettingsScope::User);
    if !reads_users_files || settings.switch("CLAUDE_CODE_DISABLE_AUTO_MEMORY")? {
        return Ok(false);
    }
    Ok(settings.get("autoMemoryEnabled")?.unwrap_or(true))
}

fn skill_listing(settings: &Settings) -> Result<SkillListing> {
    let share = settings.get("skillListingBudgetFraction")?;
    let longest = settings.get("skillListingMaxDescChars")?;
    Ok(SkillListing {
        share_of_window: share.unwrap_or(DEFAULT_SKILL_LISTING_SHARE),
        chars: settings.number("SLASH_COMMAND_TOOL_CHAR_BUDGET")?,
        longest_description: longest.unwrap_or(DEFAULT_SKILL_DESCRIPTION_CHARS),
    })
}
