//! Settings files and flags, kept as layers so that each value's origin is known.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::de::{Deserialize, DeserializeOwned};
use serde_json::{Value, json};

use super::ConfigSources;
use super::{catalogue, json_file};
use crate::base::dirs::Dirs;
use crate::base::secrets::{KEY_VARIABLES, Secrets};

/// Who wrote a layer. A later scope overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SettingsScope {
    User,
    Project,
    Local,
    Flags,
    Managed,
}

/// One settings file, or the command line.
#[derive(Clone, Debug)]
pub struct SettingsLayer {
    pub scope: SettingsScope,
    /// `None` for the command line.
    pub path: Option<PathBuf>,
    pub values: Value,
    /// False for a repository's files until its folder is trusted.
    pub trusted: bool,
}

impl SettingsLayer {
    fn from_flags(path: Option<PathBuf>, values: Value) -> Self {
        Self {
            scope: SettingsScope::Flags,
            path,
            values,
            trusted: true,
        }
    }

    /// For a project's file that is in a directory above the working one, that directory.
    pub fn directory_above(&self, dirs: &Dirs) -> Option<PathBuf> {
        let dir = self.path.as_ref()?.parent()?.parent()?;
        let is_above =
            self.scope == SettingsScope::Project && dir != dirs.cwd && dirs.cwd.starts_with(dir);
        is_above.then(|| dir.to_owned())
    }

    /// What to call it in a message.
    pub fn name(&self) -> String {
        match &self.path {
            Some(path) => path.display().to_string(),
            None => "the command line".to_owned(),
        }
    }

    /// The value at a dotted `key`. One that is misspelt or of the wrong type is an error that
    /// names the file, since passing over it could lose a deny rule.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let invalid = || format!("{}: the setting `{key}` is not valid", self.name());
        let mut value = &self.values;
        for step in key.split('.') {
            let Some(fields) = value.as_object() else {
                ensure!(
                    value.is_null(),
                    "{}: `{step}` belongs in an object, not in {value}",
                    invalid()
                );
                break;
            };
            for name in fields.keys() {
                let is_misspelt = name != step && (name == key || have_same_letters(name, step));
                if is_misspelt {
                    bail!("{}: `{name}` is not read; write `{step}`", invalid());
                }
            }
            value = &value[step];
        }
        Deserialize::deserialize(value).with_context(invalid)
    }

    /// The list of texts at a dotted `key`. It is empty if the key is not set.
    pub fn list(&self, key: &str) -> Result<Vec<String>> {
        Ok(self.get(key)?.unwrap_or_default())
    }
}

/// Whether two names differ only in letter case and punctuation.
fn have_same_letters(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes()
            .filter(u8::is_ascii_alphanumeric)
            .map(|letter| letter.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    sources: ConfigSources,
    layers: Vec<SettingsLayer>,
    /// What the files above the working directory set that does not reach down to it.
    left_above: Vec<SettingsLayer>,
}

impl Settings {
    /// `extra` is the value of `--settings`: a file, or JSON text.
    pub fn load(dirs: &Dirs, flags: Value, extra: Option<&str>, trusted: bool) -> Result<Self> {
        Self::load_from(ConfigSources::default(), dirs, flags, extra, trusted)
    }

    /// The same, without the files that `sources` leaves out.
    pub fn load_from(
        sources: ConfigSources,
        dirs: &Dirs,
        flags: Value,
        extra: Option<&str>,
        trusted: bool,
    ) -> Result<Self> {
        let mut layers = Vec::new();
        let mut left_above = Vec::new();
        let mut above = Vec::new();
        if sources.has_settings(SettingsScope::Project) {
            above = layers_above(dirs, trusted)?;
        }
        for mut layer in above {
            layers.push(take_inherited(&mut layer, dirs));
            left_above.push(layer);
        }
        for (scope, path) in files(dirs)? {
            // In the home directory, the project's file is the user's.
            let is_loaded = layers
                .iter()
                .any(|layer| layer.path.as_ref() == Some(&path));
            if is_loaded || !sources.has_settings(scope) {
                continue;
            }
            let Some(values) = json_file::read_found(&stored_at(&path, scope, dirs))? else {
                continue;
            };
            let is_repositorys = matches!(scope, SettingsScope::Project | SettingsScope::Local);
            layers.push(SettingsLayer {
                scope,
                path: Some(path),
                values,
                trusted: trusted || !is_repositorys,
            });
        }
        if let Some(extra) = extra {
            layers.push(extra_layer(dirs, extra)?);
        }
        layers.push(SettingsLayer::from_flags(None, flags));
        layers.sort_by_key(|layer| layer.scope);
        for layer in &layers {
            catalogue::check(layer)?;
        }
        Ok(Self {
            sources,
            layers,
            left_above,
        })
    }

    pub fn sources(&self) -> &ConfigSources {
        &self.sources
    }

    /// The same settings for work in a worktree, which may lack some of their files. `from` and
    /// `to` are the two roots. Rules that forbid hold in both, and all else in the worktree alone.
    pub fn moved(&self, from: &Path, to: &Path) -> Self {
        let mut layers = Vec::new();
        for layer in &self.layers {
            let mut moved = layer.clone();
            if matches!(layer.scope, SettingsScope::Project | SettingsScope::Local)
                && let Some(Ok(inside)) = layer.path.as_ref().map(|path| path.strip_prefix(from))
            {
                moved.path = Some(to.join(inside));
                let rules = &layer.values["permissions"];
                let values = json!({"permissions": {"deny": rules["deny"], "ask": rules["ask"]}});
                layers.push(SettingsLayer {
                    values,
                    ..layer.clone()
                });
            }
            layers.push(moved);
        }
        Self {
            layers,
            ..self.clone()
        }
    }

    pub fn left_above(&self) -> &[SettingsLayer] {
        &self.left_above
    }

    /// Lowest first.
    pub fn layers(&self) -> &[SettingsLayer] {
        &self.layers
    }

    /// The layers that may do more than restrict, lowest first.
    pub fn trusted_layers(&self) -> impl Iterator<Item = &SettingsLayer> {
        self.layers.iter().filter(|layer| layer.trusted)
    }

    /// The highest layer that sets the dotted `key`, and its value. Untrusted layers count.
    pub fn find<T: DeserializeOwned>(&self, key: &str) -> Result<Option<(&SettingsLayer, T)>> {
        for layer in self.layers.iter().rev() {
            if let Some(value) = layer.get(key)? {
                return Ok(Some((layer, value)));
            }
        }
        Ok(None)
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.find(key)?.map(|(_, value)| value))
    }

    /// The `env` entries of trusted layers, lowest first.
    pub fn env(&self) -> impl Iterator<Item = (&str, String)> {
        self.trusted_layers()
            .filter_map(|layer| layer.values["env"].as_object())
            .flatten()
            .map(|(name, value)| (name.as_str(), plain_text(value)))
    }

    /// An environment variable, as trusted settings may have changed it. Blank counts as unset.
    pub fn var(&self, name: &str) -> Option<String> {
        let in_settings = self.env().filter(|(key, _)| *key == name).last();
        let value = match in_settings {
            Some((_, value)) => value,
            None => std::env::var(name).ok()?,
        };
        if value.trim().is_empty() {
            return None;
        }
        Some(value)
    }

    /// The provider keys in the environment and in settings.
    pub fn secrets(&self) -> Secrets {
        let mut keys = Vec::new();
        for name in KEY_VARIABLES {
            keys.extend(self.var(name));
            // A key that settings have replaced is still a secret.
            keys.extend(std::env::var(name).ok());
        }
        Secrets::new(keys)
    }

    /// The model for a new conversation.
    pub fn model(&self) -> Result<String> {
        let chosen = match (self.find::<String>("model")?, self.var("ANTHROPIC_MODEL")) {
            (Some((layer, name)), _) if layer.scope >= SettingsScope::Flags => Some(name),
            (_, Some(name)) => Some(name),
            (found, None) => found.map(|(_, name)| name),
        };
        if let Some(name) = chosen
            && name != "default"
        {
            return Ok(name);
        }
        let is_set = |name: &str| self.var(name).is_some();
        let mut can_reach_claude = is_set("ANTHROPIC_API_KEY")
            || is_set("ANTHROPIC_AUTH_TOKEN")
            || self.get::<String>("apiKeyHelper")?.is_some();
        for cloud in ["BEDROCK", "MANTLE", "VERTEX", "FOUNDRY"] {
            can_reach_claude |= self.switch(&format!("CLAUDE_CODE_USE_{cloud}"))?;
        }
        if is_set("OPENAI_API_KEY") && !can_reach_claude {
            Ok("gpt".to_owned())
        } else {
            Ok("sonnet".to_owned())
        }
    }

    /// Whether the variable `name` is switched on.
    pub fn switch(&self, name: &str) -> Result<bool> {
        let Some(text) = self.var(name) else {
            return Ok(false);
        };
        super::yes_or_no(&text).with_context(|| format!("{name} must be 1 or 0"))
    }

    /// The variable `name` as a whole number.
    pub fn number(&self, name: &str) -> Result<Option<usize>> {
        let Some(text) = self.var(name) else {
            return Ok(None);
        };
        let number = text.trim().parse();
        let number = number.with_context(|| format!("{name} must be a whole number"))?;
        Ok(Some(number))
    }
}

/// A value as it would be typed: a string has no quotes.
pub fn plain_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Every file that may hold settings, lowest first. Ours come after Claude Code's in each scope.
fn files(dirs: &Dirs) -> Result<Vec<(SettingsScope, PathBuf)>> {
    let mut files = vec![
        (SettingsScope::User, dirs.claude.join("settings.json")),
        (SettingsScope::User, dirs.config.join("settings.json")),
        (
            SettingsScope::Project,
            dirs.cwd.join(".claude/settings.json"),
        ),
        (
            SettingsScope::Project,
            dirs.cwd.join(".throughline/settings.json"),
        ),
        (
            SettingsScope::Local,
            dirs.root.join(".claude/settings.local.json"),
        ),
        (
            SettingsScope::Local,
            dirs.root.join(".throughline/settings.local.json"),
        ),
        (
            SettingsScope::Managed,
            dirs.managed.join("managed-settings.json"),
        ),
    ];
    for path in managed_drop_ins(dirs)? {
        files.push((SettingsScope::Managed, path));
    }
    Ok(files)
}

/// The further files of managed settings, lowest first.
fn managed_drop_ins(dirs: &Dirs) -> Result<Vec<PathBuf>> {
    let dir = dirs.managed.join("managed-settings.d");
    let mut paths = Vec::new();
    if !dir.exists() {
        return Ok(paths);
    }
    let cannot_read = || format!("cannot read {}", dir.display());
    for entry in dir.read_dir().with_context(cannot_read)? {
        let path = entry.with_context(cannot_read)?.path();
        if path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
        {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// The layer that `--settings` gives.
fn extra_layer(dirs: &Dirs, given: &str) -> Result<SettingsLayer> {
    if given.trim_start().starts_with('{') {
        let values = json_file::parse(given).context("--settings is not valid JSON")?;
        return Ok(SettingsLayer::from_flags(None, values));
    }
    let path = dirs.absolute(given);
    let values = json_file::read(&path)?.with_context(|| format!("{given} does not exist"))?;
    Ok(SettingsLayer::from_flags(Some(path), values))
}

/// Where the file that belongs at `path` is read from. Local settings are not committed, so a
/// worktree inside its checkout that has none of its own gets the checkout's.
fn stored_at(path: &Path, scope: SettingsScope, dirs: &Dirs) -> PathBuf {
    if scope == SettingsScope::Local
        && !path.exists()
        && let Ok(inside) = path.strip_prefix(&dirs.root)
        && dirs.root.starts_with(dirs.repository())
    {
        return dirs.repository().join(inside);
    }
    path.to_owned()
}

/// The project settings of the repository's directories above the working one, outermost first.
fn layers_above(dirs: &Dirs, trusted: bool) -> Result<Vec<SettingsLayer>> {
    let mut above: Vec<&Path> = dirs.cwd.ancestors().skip(1).collect();
    above.retain(|dir| dir.starts_with(&dirs.root));
    let mut layers = Vec::new();
    for dir in above.into_iter().rev() {
        for folder in [dir.join(".claude"), dir.join(".throughline")] {
            if folder == dirs.claude {
                continue;
            }
            let path = folder.join("settings.json");
            let Some(values) = json_file::read_found(&path)? else {
                continue;
            };
            let layer = SettingsLayer {
                scope: SettingsScope::Project,
                path: Some(path),
                values,
                trusted,
            };
            catalogue::check(&layer)?;
            layers.push(layer);
        }
    }
    Ok(layers)
}

/// Project settings are those of the working directory, but starting in a subdirectory must not
/// shed what the repository forbids. So this takes the deny and ask rules and the hooks out of a
/// layer from above.
fn take_inherited(above: &mut SettingsLayer, dirs: &Dirs) -> SettingsLayer {
    let mut take = |pointer| above.values.pointer_mut(pointer).map(Value::take);
    let mut values = json!({"permissions": {"deny": take("/permissions/deny"), "ask": take("/permissions/ask")}});
    // Trust is given to a project, and a home directory under git is none.
    if dirs.project == dirs.root {
        values["hooks"] = json!(take("/hooks"));
    }
    SettingsLayer {
        values,
        ..above.clone()
    }
}
