//! `throughline config`: each value in force, and where it came from.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::{print_json, say};
use crate::base::dirs::Dirs;
use crate::base::secrets::{REDACTED, Secrets};
use crate::base::text::one_line;
use crate::cli::Cli;
use crate::guard::trust;
use crate::project::settings::{Layer, Settings, plain_text};
use crate::project::{catalogue, window};
use crate::transport::ModelTable;

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    key: String,
    value: Value,
    source: String,
    /// Why it is not in force, if it is not.
    ignored: Option<&'static str>,
}

impl Row {
    fn new(key: &str, value: Value, source: impl Into<String>) -> Self {
        Self {
            key: key.to_owned(),
            value,
            source: source.into(),
            ignored: None,
        }
    }
}

pub fn run(args: Args, cli: &Cli) -> Result<()> {
    let (dirs, options) = (Dirs::from_env()?, cli.options());
    let trusted = options.trust || trust::is_remembered(&dirs);
    let settings = Settings::load(
        &dirs,
        options.as_settings(),
        options.extra_settings.as_deref(),
        trusted,
    )?;
    let mut rows = Vec::new();
    for layer in settings.layers() {
        flatten("", &layer.values, layer, &mut rows);
    }
    for (key, value) in catalogue::defaults()
        .into_iter()
        .chain([("model", json!(settings.model()?))])
    {
        if !rows
            .iter()
            .any(|row| row.key == key && row.ignored.is_none())
        {
            rows.push(Row::new(key, value, "default"));
        }
    }
    let models = ModelTable::new(settings.trusted_layers().map(|layer| &layer.values))?;
    let model = models.resolve(&settings.model()?);
    let choice = window::choose(
        &settings,
        options.autocompact.as_deref(),
        &model.map(|m| m.model.id).unwrap_or_default(),
    )?;
    rows.retain(|row| row.key != window::KEY);
    rows.push(Row::new(window::KEY, choice.size.to_json(), choice.source));
    for name in catalogue::VARIABLES {
        let (key, value) = (format!("env.{name}"), settings.var(name));
        let from_settings = rows
            .iter()
            .any(|row| row.key == key && row.ignored.is_none());
        rows.extend(
            value
                .filter(|_| !from_settings)
                .map(|value| Row::new(&key, json!(value), "the environment")),
        );
    }
    let secrets = settings.secrets();
    rows.iter_mut().for_each(|row| hide(row, &secrets));
    rows.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(if args.json {
        print_json(&json!(rows))
    } else {
        say(&table(&rows))
    }?)
}

/// Adds a row for each value under `key`. Lists grow from layer to layer, and anything else is replaced.
fn flatten(key: &str, value: &Value, layer: &Layer, rows: &mut Vec<Row>) {
    let row = |value: &Value| Row {
        ignored: catalogue::why_ignored(key, value, layer),
        ..Row::new(key, value.clone(), layer.name())
    };
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            for (name, field) in fields {
                flatten(
                    format!("{key}.{name}").trim_start_matches('.'),
                    field,
                    layer,
                    rows,
                );
            }
        }
        Value::Array(items) => rows.extend(items.iter().map(row)),
        _ => {
            let row = row(value);
            rows.retain(|lower| lower.key != key || row.ignored.is_some());
            rows.push(row);
        }
    }
}

/// People paste this output into bug reports.
fn hide(row: &mut Row, secrets: &Secrets) {
    let name = row.key.to_ascii_uppercase();
    let holds_secret =
        (name.starts_with("ENV.") || name.contains(".ENV.") || name.contains(".HEADERS."))
            && name
                .split(['.', '_', '-'])
                .any(|word| ["KEY", "TOKEN", "SECRET", "PASSWORD", "HEADERS"].contains(&word));
    let text = plain_text(&row.value);
    let has_password = reqwest::Url::parse(&text).is_ok_and(|url| url.password().is_some());
    if holds_secret || has_password || secrets.scrub(&text) != text {
        row.value = json!(REDACTED);
    }
}

fn table(rows: &[Row]) -> String {
    let value = |row: &Row| one_line(&plain_text(&row.value), 100);
    let key_width = rows
        .iter()
        .map(|row| row.key.chars().count())
        .max()
        .unwrap_or(0);
    let value_width = rows
        .iter()
        .map(|row| value(row).chars().count())
        .filter(|width| *width <= 40)
        .max()
        .unwrap_or(0);
    let line = |row: &Row| {
        let ignored = row
            .ignored
            .map(|why| format!(" (ignored: {why})"))
            .unwrap_or_default();
        format!(
            "{:key_width$}  {:value_width$}  {}{ignored}",
            row.key,
            value(row),
            row.source
        )
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
