//! Settings files and flags, kept as layers so that each value's origin is known.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer};
use serde_json::Value;

use crate::base::dirs::{Dirs, resolve};
use crate::base::secrets::{KEY_VARIABLES, Secrets};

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
        self.path
            .as_ref()
            .map_or("the command line".to_owned(), |path| {
                path.display().to_string()
            })
    }

    /// The value at a dotted `key`. One that is misspelt or of the wrong type is an error that names the file, since
    /// passing over it could lose a deny rule.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let invalid = || format!("{}: the setting `{key}` is not valid", self.name());
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes()
                .filter(u8::is_ascii_alphanumeric)
                .map(|letter| letter.to_ascii_lowercase())
        }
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
            let resembles =
                |name: &&String| *name != step && (*name == key || letters(name).eq(letters(step)));
            if let Some(name) = fields.keys().find(resembles) {
                bail!("{}: `{name}` is not read; write `{step}`", invalid());
            }
            value = &value[step];
        }
        Deserialize::deserialize(value).with_context(invalid)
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
            (
                Scope::Local,
                dirs.root.join(".throughline/settings.local.json"),
            ),
            (Scope::Managed, dirs.managed.join("managed-settings.json")),
        ];
        let mut layers = restrictions_at_root(dirs)?;
        for (scope, path) in files.into_iter().chain(
            drop_ins(dirs)?
                .into_iter()
                .map(|path| (Scope::Managed, path)),
        ) {
            let Some(values) = read_found(&path)? else {
                continue;
            };
            // In the home directory, the project's file is the user's.
            if !layers
                .iter()
                .any(|layer| layer.path.as_ref() == Some(&path))
            {
                let trusted = trusted || !matches!(scope, Scope::Project | Scope::Local);
                layers.push(Layer {
                    scope,
                    path: Some(path),
                    values,
                    trusted,
                });
            }
        }
        if let Some(extra) = extra {
            let (path, values) = match extra.trim_start().starts_with('{') {
                true => (None, parse(extra).context("--settings is not valid JSON")?),
                false => (
                    Some(dirs.absolute(extra)),
                    read(&dirs.absolute(extra))?
                        .with_context(|| format!("{extra} does not exist"))?,
                ),
            };
            layers.push(Layer {
                scope: Scope::Flags,
                path,
                values,
                trusted: true,
            });
        }
        layers.push(Layer {
            scope: Scope::Flags,
            path: None,
            values: flags,
            trusted: true,
        });
        layers.sort_by_key(|layer| layer.scope);
        layers.iter().try_for_each(super::catalogue::check)?;
        Ok(Self { layers })
    }

    /// Lowest first.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// The layers that may do more than restrict, lowest first.
    pub fn trusted_layers(&self) -> impl Iterator<Item = &Layer> {
        self.layers.iter().filter(|layer| layer.trusted)
    }

    /// The highest layer that sets the dotted `key`, and its value. Untrusted layers count.
    pub fn find<T: DeserializeOwned>(&self, key: &str) -> Result<Option<(&Layer, T)>> {
        let found = self
            .layers
            .iter()
            .rev()
            .map(|layer| Ok(layer.get(key)?.map(|value| (layer, value))));
        found.filter_map(Result::transpose).next().transpose()
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.find(key)?.map(|(_, value)| value))
    }

    /// The `env` entries of trusted layers, lowest first.
    pub fn env(&self) -> impl Iterator<Item = (&str, String)> {
        let entries = self
            .trusted_layers()
            .filter_map(|layer| layer.values["env"].as_object());
        entries
            .flatten()
            .map(|(name, value)| (name.as_str(), plain_text(value)))
    }

    /// An environment variable, as trusted settings may have changed it. Blank counts as unset.
    pub fn var(&self, name: &str) -> Option<String> {
        let set = self
            .env()
            .filter(|(key, _)| *key == name)
            .last()
            .map(|(_, value)| value);
        set.or_else(|| std::env::var(name).ok())
            .filter(|value| !value.trim().is_empty())
    }

    /// The provider keys in the environment and in settings.
    pub fn secrets(&self) -> Secrets {
        Secrets::new(
            KEY_VARIABLES
                .into_iter()
                .flat_map(|name| [self.var(name), std::env::var(name).ok()])
                .flatten(),
        )
    }

    /// The model for a new conversation.
    pub fn model(&self) -> Result<String> {
        let has = |name| self.var(name).is_some();
        let only_openai =
            has("OPENAI_API_KEY") && !has("ANTHROPIC_API_KEY") && !has("ANTHROPIC_AUTH_TOKEN");
        let chosen = self
            .get::<String>("model")?
            .filter(|name| name != "default");
        Ok(chosen.unwrap_or_else(|| if only_openai { "gpt" } else { "sonnet" }.to_owned()))
    }

    /// Whether the variable `name` is switched on.
    pub fn switch(&self, name: &str) -> Result<bool> {
        self.var(name).map_or(Ok(false), |text| {
            super::yes_or_no(&text).with_context(|| format!("{name} must be 1 or 0"))
        })
    }

    /// The variable `name` as a whole number.
    pub fn number(&self, name: &str) -> Result<Option<usize>> {
        self.var(name)
            .map(|text| {
                text.trim()
                    .parse()
                    .with_context(|| format!("{name} must be a whole number"))
            })
            .transpose()
    }
}

/// A value as it would be typed: a string has no quotes.
pub fn plain_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// Project settings are those of the working directory, but starting in a subdirectory must not shed the
/// repository's deny and ask rules. The rest would not work from there: hooks name scripts by relative paths.
fn restrictions_at_root(dirs: &Dirs) -> Result<Vec<Layer>> {
    let mut layers = Vec::new();
    let homes = [".claude", ".throughline"].map(|name| dirs.root.join(name));
    for home in homes
        .iter()
        .filter(|home| dirs.root != dirs.cwd && **home != dirs.claude)
    {
        let path = home.join("settings.json");
        let Some(values) = read_found(&path)? else {
            continue;
        };
        let whole = Layer {
            scope: Scope::Project,
            path: Some(path),
            values,
            trusted: true,
        };
        super::catalogue::check(&whole)?;
        let rules = &whole.values["permissions"];
        let values =
            serde_json::json!({"permissions": {"deny": rules["deny"], "ask": rules["ask"]}});
        layers.push(Layer { values, ..whole });
    }
    Ok(layers)
}

/// A file that the user did not name could be a link to a device, which would never end.
pub fn read_found(path: &Path) -> Result<Option<Value>> {
    ensure!(
        !path.exists() || path.is_file(),
        "{} is not a regular file",
        path.display()
    );
    read(path)
}

/// The further files of managed settings, lowest first.
fn drop_ins(dirs: &Dirs) -> Result<Vec<PathBuf>> {
    let dir = dirs.managed.join("managed-settings.d");
    if !dir.exists() {
        return Ok(Vec::new());
    }
    let entries = dir
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        entries.with_context(|| format!("cannot read {}", dir.display()))?;
    paths.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
    });
    paths.sort();
    Ok(paths)
}

/// The JSON object in `path`, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Value>> {
    let text = match fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            ensure!(
                !path.is_symlink(),
                "{} is a link that leads nowhere",
                path.display()
            );
            return Ok(None);
        }
        other => other.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let text = Some(text.trim_start_matches('\u{feff}'))
        .filter(|text| !text.trim().is_empty())
        .unwrap_or("{}");
    let values = parse(text).with_context(|| format!("{} is not valid JSON", path.display()))?;
    ensure!(
        values.is_object(),
        "{} must hold a JSON object",
        path.display()
    );
    Ok(Some(values))
}

fn parse(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str::<UniqueKeys>(text)?;
    serde_json::from_str(text)
}

/// Any JSON in which no object repeats a key. A second `permissions` would silently replace the first.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($value:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> de::Visitor<'de> for UniqueKeys {
    type Value = Self;

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some(key) = fields.next_key::<String>()? {
            // `"//"` is how people write comments in JSON.
            if let Some(key) = keys.replace(key).filter(|key| key != "//") {
                return Err(de::Error::custom(format!("`{key}` is given a second time")));
            }
            fields.next_value::<Self>()?;
        }
        Ok(self)
    }
}

/// Changes one of our own settings files, creating it if need be.
pub fn update(path: &Path, change: impl FnOnce(&mut Value) -> Result<()>) -> Result<()> {
    let mut values = read(path)?.unwrap_or_else(|| serde_json::json!({}));
    change(&mut values)?;
    let target = resolve(path);
    crate::store::write_private(&target, format!("{values:#}\n").as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))
}
