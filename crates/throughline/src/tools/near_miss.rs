//! Calls that are nearly right. Where one has a single clear reading, that is what hooks and the
//! guard see and what runs. Where it has none, the error helps the model to find one.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use throughline_context::{Call, Tool};

use super::walk;
use crate::base::dirs::Dirs;
use crate::guard::ReadFilter;

/// Names that other agents give to our tools, and that models have learnt.
const TOOL_ALIASES: [(&str, &str); 5] = [
    ("task", "Agent"),
    ("shell", "Bash"),
    ("readfile", "Read"),
    ("writefile", "Write"),
    ("editfile", "Edit"),
];
/// The same for fields.
const FIELD_ALIASES: [(&str, &str); 11] = [
    ("filename", "file_path"),
    ("oldstr", "old_string"),
    ("newstr", "new_string"),
    ("oldtext", "old_string"),
    ("newtext", "new_string"),
    ("startline", "offset"),
    ("query", "pattern"),
    ("include", "glob"),
    ("path", "file_path"),
    ("file", "file_path"),
    ("cmd", "command"),
];
/// The tools whose result would mislead if a field were ignored without a word.
const TOOLS_WITH_EXACT_FIELDS: [&str; 4] = ["Read", "Edit", "Grep", "Glob"];
/// Grep takes these, though its definition leaves them out to stay short.
const UNLISTED_FIELDS: [&str; 3] = ["-n", "-o", "context"];
/// The tools whose `file_path` has to exist. For Write, a name like another is still a new file.
const TOOLS_ON_EXISTING_FILES: [&str; 2] = ["Read", "Edit"];

/// How alike two names must be, from 0 to 1, for one to be suggested for the other.
const LEAST_LIKENESS: f64 = 0.7;
const MOST_SUGGESTIONS: usize = 3;
/// A suggestion is not worth a long search.
const MOST_ENTRIES_SEARCHED: usize = 20_000;

/// Gives `call` its one clear reading under `tools`. Returns a sentence for the model if that
/// leaves fields that mean nothing.
pub fn correct(call: &mut Call, tools: &[Tool]) -> Option<String> {
    let tool = tool_meant(&call.name, tools)?;
    call.name.clone_from(&tool.name);
    conform(&mut call.input, &tool.schema);

    if !TOOLS_WITH_EXACT_FIELDS.contains(&tool.name.as_str()) {
        return None;
    }
    let known = tool.schema["properties"].as_object()?;
    let mut ignored = Vec::new();
    for (name, value) in call.input.as_object()? {
        if !known.contains_key(name)
            && !UNLISTED_FIELDS.contains(&name.as_str())
            && !value.is_null()
        {
            ignored.push(name.as_str());
        }
    }
    if ignored.is_empty() {
        return None;
    }
    let known: Vec<&str> = known.keys().map(String::as_str).collect();
    Some(format!(
        "{} ignored {ignored:?}. Its fields are {}.",
        tool.name,
        known.join(", ")
    ))
}

/// Has `call` name the file that it clearly means, as the files are now. Returns a sentence for the
/// model if that is another than it named.
pub fn correct_file(call: &mut Call, dirs: &Dirs) -> Option<String> {
    if !TOOLS_ON_EXISTING_FILES.contains(&call.name.as_str()) {
        return None;
    }
    let given = call.input["file_path"].as_str()?;
    let meant = file_meant(given, dirs)?;
    let remark = format!(
        "There is no {given:?}, so it was taken to mean {:?}.",
        dirs.name(&meant)
    );
    call.input["file_path"] = meant.to_str()?.into();
    Some(remark)
}

fn tool_meant<'a>(name: &str, tools: &'a [Tool]) -> Option<&'a Tool> {
    if let Some(exact) = tools.iter().find(|tool| tool.name == name) {
        return Some(exact);
    }
    // Some models put the name of their own list of tools first.
    let name = letters(name);
    let name = name.strip_prefix("functions").unwrap_or(&name);
    tools.iter().find(|tool| {
        letters(&tool.name) == name || TOOL_ALIASES.contains(&(name, tool.name.as_str()))
    })
}

/// Gives `value` the types and names that `schema` asks for, where it has one clear reading as such.
fn conform(value: &mut Value, schema: &Value) {
    let wanted = schema["type"].as_str().unwrap_or_default();
    if let Some(retyped) = retyped(value, wanted) {
        *value = retyped;
    }
    match value {
        Value::Object(fields) => conform_fields(fields, &schema["properties"]),
        Value::Array(items) => {
            for item in items {
                conform(item, &schema["items"]);
            }
        }
        Value::String(text) => {
            let choices = schema["enum"].as_array().into_iter().flatten();
            let mut names = choices.filter_map(Value::as_str);
            if let Some(choice) = names.find(|choice| letters(choice) == letters(text)) {
                *text = choice.to_owned();
            }
        }
        _ => {}
    }
}

fn conform_fields(fields: &mut Map<String, Value>, properties: &Value) {
    let Some(properties) = properties.as_object() else {
        return;
    };
    for (name, schema) in properties {
        if !fields.contains_key(name) {
            let means_it = |given: &&String| {
                let is_alias = FIELD_ALIASES.contains(&(letters(given).as_str(), name.as_str()));
                !properties.contains_key(*given) && (is_alias || letters(given) == letters(name))
            };
            let candidates: Vec<String> = fields.keys().filter(means_it).cloned().collect();
            if let [only] = &candidates[..]
                && let Some(value) = fields.shift_remove(only)
            {
                fields.insert(name.clone(), value);
            }
        }
        if let Some(value) = fields.get_mut(name) {
            conform(value, schema);
        }
    }
}

/// `value` as the JSON type `wanted`, if it is of another and can be read as that one. Nothing is
/// ever turned into a string, since a file or a command must hold exactly what the model wrote.
fn retyped(value: &Value, wanted: &str) -> Option<Value> {
    match (wanted, value) {
        ("integer", Value::Number(number)) if number.is_f64() => whole_number(number.as_f64()?),
        ("integer", Value::String(text)) => whole_number(text.trim().parse().ok()?),
        ("boolean", Value::String(text)) => {
            let flag: bool = text.trim().to_ascii_lowercase().parse().ok()?;
            Some(flag.into())
        }
        ("array", Value::String(text)) => serde_json::from_str(text).ok().filter(Value::is_array),
        ("object", Value::String(text)) => serde_json::from_str(text).ok().filter(Value::is_object),
        _ => None,
    }
}

fn whole_number(number: f64) -> Option<Value> {
    let whole = number as i64;
    (whole as f64 == number).then_some(whole.into())
}

/// The existing file that `given` must mean, if there is none by that very name and just one that
/// differs only in letter case, typography, surrounding quotes, backslashes or a `file://`.
fn file_meant(given: &str, dirs: &Dirs) -> Option<PathBuf> {
    if dirs.absolute(given).symlink_metadata().is_ok() {
        return None;
    }
    let bare = given.trim().trim_matches(['"', '\'', '`']);
    let bare = bare
        .strip_prefix("file://")
        .unwrap_or(bare)
        .replace('\\', "/");
    let mut path = PathBuf::new();
    for component in dirs.absolute(&bare).components() {
        let exact = path.join(component);
        path = if exact.exists() {
            exact
        } else {
            only_lookalike(&path, component.as_os_str().to_str()?)?
        };
    }
    path.is_file().then_some(path)
}

fn only_lookalike(dir: &Path, name: &str) -> Option<PathBuf> {
    let appearance = |name: &str| with_plain_characters(name).to_lowercase();
    let wanted = appearance(name);
    let mut lookalikes = Vec::new();
    for entry in dir.read_dir().ok()?.flatten().take(MOST_ENTRIES_SEARCHED) {
        if appearance(&entry.file_name().to_string_lossy()) == wanted {
            lookalikes.push(entry.path());
        }
    }
    if lookalikes.len() == 1 {
        lookalikes.pop()
    } else {
        None
    }
}

/// The error for a file that does not exist, with the nearest that do: those beside it with a
/// similar name, and those of the same name elsewhere in the project. It can take a while.
pub fn no_such_file(path: &Path, dirs: &Dirs, filter: &ReadFilter) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut candidates = Vec::new();
    if let Some(Ok(neighbours)) = path.parent().map(Path::read_dir) {
        for entry in neighbours.flatten().take(MOST_ENTRIES_SEARCHED) {
            let other = entry.file_name();
            let likeness = strsim::normalized_damerau_levenshtein(&name, &other.to_string_lossy());
            if likeness >= LEAST_LIKENESS {
                candidates.push((likeness, entry.path()));
            }
        }
    }
    let project = walk::builder(&dirs.project).build();
    for entry in project.flatten().take(MOST_ENTRIES_SEARCHED) {
        if Some(entry.file_name()) == path.file_name() {
            candidates.push((1.0, entry.into_path()));
        }
    }
    candidates.retain(|(_, candidate)| candidate.is_file() && filter.allows(candidate));
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    candidates.truncate(MOST_SUGGESTIONS);

    let mut error = format!("{} does not exist", dirs.name(path));
    if !candidates.is_empty() {
        let names: Vec<String> = candidates.iter().map(|(_, path)| dirs.name(path)).collect();
        error += &format!(". Nearest: {}", names.join(", "));
    }
    error
}

/// The globs that `pattern` may mean. Brackets are a class of characters, but routers also put
/// them in the names of files, as in `app/[slug]/page.tsx`.
pub fn glob_readings(pattern: &str) -> Vec<String> {
    let mut readings = vec![pattern.to_owned()];
    if pattern.contains('[') && !pattern.contains('\\') {
        // `[user-id]` is no class at all, since its range runs backwards.
        if globset::Glob::new(pattern).is_err() {
            readings.clear();
        }
        readings.push(pattern.replace('[', "\\["));
    }
    readings
}

/// `text` with typographic quotes, dashes and spaces replaced by those on a keyboard.
pub fn with_plain_characters(text: &str) -> String {
    let plain = |character| match character {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '‐' | '‑' | '–' | '—' => '-',
        '\u{a0}' | '\u{202f}' => ' ',
        other => other,
    };
    text.chars().map(plain).collect()
}

/// A name without its letter case and punctuation.
fn letters(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric(), "")
        .to_lowercase()
}
