//! Reads and writes the JSON files that people edit by hand: settings and MCP configuration.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use serde::de::{self, Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::base::dirs::resolve;
use crate::base::write_private;

/// The JSON object in `path`, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Value>> {
    let name = path.display();
    let text = match fs::read_to_string(path) {
        Ok(text) => text,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            ensure!(!path.is_symlink(), "{name} is a link that leads nowhere");
            return Ok(None);
        }
        Err(error) => return Err(error).with_context(|| format!("cannot read {name}")),
    };
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(Some(json!({})));
    }
    let values = parse(text).with_context(|| format!("{name} is not valid JSON"))?;
    ensure!(values.is_object(), "{name} must hold a JSON object");
    Ok(Some(values))
}

/// Like [`read`], for a file that the user did not name. Such a file could be a link to a device,
/// which would never end.
pub fn read_found(path: &Path) -> Result<Option<Value>> {
    ensure!(
        !path.exists() || path.is_file(),
        "{} is not a regular file",
        path.display()
    );
    read(path)
}

/// Parses JSON in which no object repeats a key. A second `permissions` would silently replace the
/// first, and its deny rules with it.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str::<UniqueKeys>(text)?;
    serde_json::from_str(text)
}

/// Changes one of our own files, creating it if need be.
pub fn update(path: &Path, change: impl FnOnce(&mut Value) -> Result<()>) -> Result<()> {
    let mut values = read(path)?.unwrap_or_else(|| json!({}));
    change(&mut values)?;
    let text = format!("{values:#}\n");
    let cannot_write = || format!("cannot write {}", path.display());
    let before = fs::metadata(path);
    write_private(&resolve(path), text.as_bytes()).with_context(cannot_write)?;
    // A file such as `.mcp.json` may be shared, and stays readable to those who could read it.
    if let Ok(before) = before {
        fs::set_permissions(path, before.permissions()).with_context(cannot_write)?;
    }
    Ok(())
}

/// Deserialises from any JSON in which no object repeats a key.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Self)
    }
}

impl<'de> de::Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some(key) = fields.next_key::<String>()? {
            // `"//"` is how people write comments in JSON.
            if seen.contains(&key) && key != "//" {
                return Err(de::Error::custom(format!("`{key}` is given a second time")));
            }
            seen.insert(key);
            fields.next_value::<Self>()?;
        }
        Ok(self)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }
}
