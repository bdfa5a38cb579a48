//! The allow rules that the user has saved by answering "always".
//!
//! They are kept with our own data about the project and not in its folder. So no repository can
//! bring any with it, they need no trust, and version control never sees them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::base::dirs::Dirs;
use crate::project::json_file;

pub fn path(dirs: &Dirs) -> PathBuf {
    dirs.project_data(&dirs.project).join("permissions.json")
}

pub fn read(dirs: &Dirs) -> Result<Vec<String>> {
    let path = path(dirs);
    let Some(mut values) = json_file::read(&path)? else {
        return Ok(Vec::new());
    };
    let list = allow_list(&mut values, &path)?;
    Ok(list
        .iter()
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect())
}

pub fn add(dirs: &Dirs, rules: &[String]) -> Result<()> {
    let path = path(dirs);
    json_file::update(&path, |values| {
        let list = allow_list(values, &path)?;
        for rule in rules {
            if !list.contains(&json!(rule)) {
                list.push(json!(rule));
            }
        }
        Ok(())
    })
}

/// Takes an allow rule out of `file`, which has the shape of a settings file.
pub fn remove(file: &Path, rule: &str) -> Result<()> {
    json_file::update(file, |values| {
        allow_list(values, file)?.retain(|entry| entry.as_str().map(str::trim) != Some(rule));
        Ok(())
    })
}

/// The list `permissions.allow` of `file`, which is added if it is missing.
fn allow_list<'a>(values: &'a mut Value, file: &Path) -> Result<&'a mut Vec<Value>> {
    let invalid = || format!("{}: `permissions.allow` is not a list", file.display());
    let settings = values.as_object_mut().with_context(invalid)?;
    let permissions = settings.entry("permissions").or_insert(json!({}));
    let permissions = permissions.as_object_mut().with_context(invalid)?;
    let list = permissions.entry("allow").or_insert(json!([]));
    list.as_array_mut().with_context(invalid)
}
