//! Settings files and flags, kept as layers so that each value's origin is known.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::dirs::Dirs;

/// Lowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    User,
    Project,
    Local,
    Flags,
    Managed,
}

#[derive(Clone, Debug)]
pub struct Layer {
    pub scope: Scope,
    /// `None` for the command line.
    pub path: Option<PathBuf>,
    pub values: Value,
    /// False for a repository's files until its folder is trusted.
    pub trusted: bool,
}

impl Layer {
    pub fn name(&self) -> String {
        self.path.as_ref().map_or("the command line".to_owned(), |path| path.display().to_string())
    }

    /// The value at a dotted `key`. One of the wrong type is an error that names the file.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = key.split('.').fold(&self.values, |value, step| &value[step]);
        serde::Deserialize::deserialize(value)
            .with_context(|| format!("{}: the setting `{key}` is not valid", self.name()))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    layers: Vec<Layer>,
}

impl Settings {
    /// `extra` is the value of `--settings`: a file, or JSON text.
    pub fn load(dirs: &Dirs, flags: Value, extra: Option<&str>, trusted: bool) -> Result<Self> {
        let files = [
            (Scope::User, dirs.claude.join("settings.json")),
            (Scope::User, dirs.config.join("settings.json")),
            (Scope::Project, dirs.cwd.join(".claude/settings.json")),
            (Scope::Project, dirs.cwd.join(".throughline/settings.json")),
            (Scope::Local, dirs.root.join(".claude/settings.local.json")),
            (Scope::Local, dirs.root.join(".throughline/settings.local.json")),
            (Scope::Managed, dirs.managed.join("managed-settings.json")),
        ];
        let mut layers = Vec::new();
        for (scope, path) in files {
            let trusted = trusted || !matches!(scope, Scope::Project | Scope::Local);
            layers.extend(read(&path)?.map(|values| Layer { scope, path: Some(path), values, trusted }));
        }
        if let Some(extra) = extra {
            let (path, values) = match extra.trim_start().starts_with('{') {
                true => (None, serde_json::from_str(extra).context("--settings is not valid JSON")?),
                false => (
                    Some(dirs.absolute(extra)),
                    read(&dirs.absolute(extra))?.with_context(|| format!("{extra} does not exist"))?,
                ),
            };
            layers.push(Layer { scope: Scope::Flags, path, values, trusted: true });
        }
        layers.push(Layer { scope: Scope::Flags, path: None, values: flags, trusted: true });
        layers.sort_by_key(|layer| layer.scope);
        Ok(Self { layers })
    }

    /// Lowest first.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// The highest layer that sets the dotted `key`, and its value. Untrusted layers count.
    pub fn find<T: DeserializeOwned>(&self, key: &str) -> Result<Option<(&Layer, T)>> {
        let found = self.layers.iter().rev().map(|layer| Ok(layer.get(key)?.map(|value| (layer, value))));
        found.filter_map(Result::transpose).next().transpose()
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.find(key)?.map(|(_, value)| value))
    }

    /// The `env` entries of trusted layers, lowest first.
    pub fn env(&self) -> impl Iterator<Item = (&str, String)> {
        let entries =
            self.layers.iter().filter(|layer| layer.trusted).filter_map(|layer| layer.values["env"].as_object());
        entries.flatten().map(|(name, value)| (name.as_str(), value.as_str().map_or(value.to_string(), str::to_owned)))
    }

    /// An environment variable, as trusted settings may have changed it. Blank counts as unset.
    pub fn var(&self, name: &str) -> Option<String> {
        let set = self.env().filter(|(key, _)| *key == name).last().map(|(_, value)| value);
        set.or_else(|| std::env::var(name).ok()).filter(|value| !value.trim().is_empty())
    }
}

/// The JSON object in `path`, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Value>> {
    let text = match fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        other => other.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let text = Some(text.trim_start_matches('\u{feff}')).filter(|text| !text.trim().is_empty()).unwrap_or("{}");
    let values: Value = serde_json::from_str(text).with_context(|| format!("{} is not valid JSON", path.display()))?;
    ensure!(values.is_object(), "{} must hold a JSON object", path.display());
    Ok(Some(values))
}

/// Changes one of our own settings files, creating it if need be.
pub fn update(path: &Path, change: impl FnOnce(&mut Value) -> Result<()>) -> Result<()> {
    let mut values = read(path)?.unwrap_or_else(|| serde_json::json!({}));
    change(&mut values)?;
    let target = crate::base::dirs::resolve(path);
    crate::store::write_private(&target, format!("{values:#}\n").as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))
}
