//! `throughline config`: each value in force, and where it came from.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::base::dirs::Dirs;
use crate::base::print::{print_json, print_line};
use crate::base::secrets::{REDACTED, Secrets};
use crate::base::text::{self, one_line};
use crate::host::{Options, inert};
use crate::project::settings::{Settings, SettingsLayer, plain_text};
use crate::project::{catalogue, window};

/// A variable or header whose name has one of these words is never shown.
const SECRET_WORDS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "HEADERS"];
/// Enough to know a value by. `--json` gives all of it.
const VALUE_CHARACTERS: usize = 100;
/// A longer value overflows its column rather than push every source to the right.
const WIDEST_ALIGNED_VALUE: usize = 40;

#[derive(clap::Args)]
pub struct ConfigArgs {
    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct SettingRow {
    key: String,
    value: Value,
    source: String,
    /// Why it is not in force, if it is not.
    ignored: Option<&'static str>,
}

impl SettingRow {
    fn new(key: &str, value: Value, source: impl Into<String>) -> Self {
        Self {
            key: key.to_owned(),
            value,
            source: source.into(),
            ignored: None,
        }
    }

    fn from_layer(key: &str, value: &Value, layer: &SettingsLayer) -> Self {
        Self {
            ignored: catalogue::why_ignored(key, value, layer),
            ..Self::new(key, value.clone(), layer.name())
        }
    }

    fn may_hold_a_secret(&self, secrets: &Secrets) -> bool {
        let name = self.key.to_ascii_uppercase();
        let is_variable = name.starts_with("ENV.") || name.contains(".ENV.");
        let is_header = name.contains(".HEADERS.");
        let mut words = name.split(['.', '_', '-']);
        if (is_variable || is_header) && words.any(|word| SECRET_WORDS.contains(&word)) {
            return true;
        }
        let text = plain_text(&self.value);
        let has_password = reqwest::Url::parse(&text).is_ok_and(|url| url.password().is_some());
        has_password || secrets.are_in(text.as_bytes())
    }

    fn short_value(&self) -> String {
        one_line(&plain_text(&self.value), VALUE_CHARACTERS)
    }
}

pub fn run(args: &ConfigArgs, options: &Options) -> Result<()> {
    let dirs = Dirs::from_env()?;
    let trusted = super::is_trusted(&dirs, options);
    let settings = options.load_settings(&dirs, trusted)?;
    let mut rows = all_rows(&settings, options)?;
    // People paste this output into bug reports.
    let secrets = settings.secrets();
    for row in &mut rows {
        if row.may_hold_a_secret(&secrets) {
            row.value = json!(REDACTED);
        }
    }
    rows.sort_by(|a, b| a.key.cmp(&b.key));
    // The settings are most wanted when they are what stops a launch.
    let mut inert = inert::find(&dirs, &settings, options, trusted)
        .unwrap_or_else(|error| vec![format!("{error:#}")]);
    for sentence in &mut inert {
        *sentence = secrets.scrub(sentence).into_owned();
    }
    if args.json {
        for sentence in inert {
            let row = SettingRow::new("(ignored)", json!(sentence), "the configuration");
            rows.push(SettingRow {
                ignored: Some("it has no effect"),
                ..row
            });
        }
        print_json(&json!(rows))?;
    } else {
        print_line(&table(&rows))?;
        if !inert.is_empty() {
            let list = format!("\nWithout effect:\n  {}", inert.join("\n  "));
            print_line(&text::inert(&list))?;
        }
    }
    Ok(())
}

fn all_rows(settings: &Settings, options: &Options) -> Result<Vec<SettingRow>> {
    let mut rows = Vec::new();
    for layer in settings.layers() {
        add_values(&mut rows, "", &layer.values, layer);
    }
    for (key, value) in catalogue::defaults() {
        add_unless_set(&mut rows, SettingRow::new(key, value, "default"));
    }
    let model = settings.model()?;
    add_unless_set(&mut rows, SettingRow::new("model", json!(model), "default"));

    // The size that forces a cut has more sources than the layers, and depends on the model.
    let models = crate::host::model_table(settings)?;
    let model_id = models
        .resolve(&model)
        .map(|listed| listed.model.id)
        .unwrap_or_default();
    let chosen = window::choose(settings, options.autocompact.as_deref(), &model_id)?;
    rows.retain(|row| row.key != window::KEY);
    rows.push(SettingRow::new(
        window::KEY,
        chosen.size.to_json(),
        chosen.source,
    ));

    for name in catalogue::VARIABLES {
        if let Some(value) = settings.var(name) {
            let row = SettingRow::new(&format!("env.{name}"), json!(value), "the environment");
            add_unless_set(&mut rows, row);
        }
    }
    Ok(rows)
}

/// Adds a row for each value under `key`. Lists grow from layer to layer, and anything else
/// replaces what a lower layer said.
fn add_values(rows: &mut Vec<SettingRow>, key: &str, value: &Value, layer: &SettingsLayer) {
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            for (name, field) in fields {
                let path = format!("{key}.{name}");
                add_values(rows, path.trim_start_matches('.'), field, layer);
            }
        }
        Value::Array(items) => {
            for item in items {
                rows.push(SettingRow::from_layer(key, item, layer));
            }
        }
        _ => {
            let row = SettingRow::from_layer(key, value, layer);
            if row.ignored.is_none() {
                rows.retain(|lower| lower.key != key);
            }
            rows.push(row);
        }
    }
}

fn add_unless_set(rows: &mut Vec<SettingRow>, fallback: SettingRow) {
    let is_set = rows
        .iter()
        .any(|row| row.key == fallback.key && row.ignored.is_none());
    if !is_set {
        rows.push(fallback);
    }
}

fn table(rows: &[SettingRow]) -> String {
    let mut key_width = 0;
    let mut value_width = 0;
    for row in rows {
        key_width = key_width.max(row.key.chars().count());
        let width = row.short_value().chars().count();
        if width <= WIDEST_ALIGNED_VALUE {
            value_width = value_width.max(width);
        }
    }
    let mut lines = Vec::new();
    for row in rows {
        let value = row.short_value();
        let mut line = format!(
            "{:key_width$}  {value:value_width$}  {}",
            row.key, row.source
        );
        if let Some(reason) = row.ignored {
            line += &format!(" (ignored: {reason})");
        }
        lines.push(line);
    }
    lines.join("\n")
}
