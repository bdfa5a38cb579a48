//! The `hooks` setting, in Claude Code's shape.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Event;
use crate::base::dirs::Dirs;
use crate::guard::pattern::Anchors;
use crate::guard::rule::{Effect, Rule};
use crate::project::settings::{Scope, Settings};

pub struct Hook {
    pub event: Event,
    matcher: Matcher,
    /// It runs only for the calls that this matches.
    pub condition: Option<Rule>,
    pub command: String,
    /// With these, `command` is a program and no shell is involved.
    pub args: Option<Vec<String>>,
    pub timeout: Duration,
    pub in_background: bool,
    pub blocks_on_failure: bool,
}

enum Matcher {
    All,
    Names(Vec<String>),
    Pattern(Regex),
}

#[derive(Deserialize)]
#[serde(expecting = r#"an object such as {"matcher": "Bash", "hooks": [...]}"#)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    command: String,
    args: Option<Vec<String>>,
    timeout: Option<f64>,
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(rename = "async", default)]
    in_background: bool,
    on_failure: Option<String>,
}

impl Hook {
    /// `subject` is the tool, source or trigger that the event is about.
    pub fn matches(&self, subject: &str) -> bool {
        match &self.matcher {
            Matcher::All => true,
            Matcher::Names(names) => names.iter().any(|name| name.eq_ignore_ascii_case(subject)),
            Matcher::Pattern(pattern) => pattern.is_match(subject),
        }
    }
}

/// The hooks that may run. A malformed one is an error, since it may be there to stop something.
pub fn load(dirs: &Dirs, settings: &Settings, warnings: &mut Vec<String>) -> Result<Vec<Hook>> {
    let mut disabled_by = None;
    for layer in settings.trusted_layers() {
        if let Some(off) = layer.get::<bool>("disableAllHooks")? {
            disabled_by = off.then_some(layer.scope);
        }
    }
    let managed_only =
        disabled_by.is_some() || crate::guard::managed_switch(settings, "allowManagedHooksOnly")?;
    let runs = |scope| {
        if scope == Scope::Managed {
            disabled_by != Some(Scope::Managed)
        } else {
            !managed_only
        }
    };
    let (mut hooks, mut unsupported) = (Vec::new(), Vec::new());
    for layer in settings.trusted_layers().filter(|layer| runs(layer.scope)) {
        for (name, groups) in layer
            .get::<Map<String, Value>>("hooks")?
            .unwrap_or_default()
        {
            let Some(event) = Event::ALL
                .into_iter()
                .find(|event| event.to_string().eq_ignore_ascii_case(&name))
            else {
                unsupported.push(format!("the event {name}"));
                continue;
            };
            let invalid = || format!("{}: the {name} hooks are not valid", layer.name());
            for group in Vec::<Group>::deserialize(groups).with_context(invalid)? {
                for entry in group.hooks {
                    match entry["type"].as_str().unwrap_or("command") {
                        "command" => hooks.push(
                            hook(event, group.matcher.as_deref(), entry, dirs)
                                .with_context(invalid)?,
                        ),
                        other => unsupported.push(format!("the type {other}")),
                    }
                }
            }
        }
    }
    unsupported.sort();
    unsupported.dedup();
    if !unsupported.is_empty() {
        warnings.push(format!(
            "some hooks will not run, as these are not supported: {}",
            unsupported.join(", ")
        ));
    }
    Ok(hooks)
}

fn hook(event: Event, matcher: Option<&str>, entry: Value, dirs: &Dirs) -> Result<Hook> {
    let Entry {
        command,
        args,
        timeout,
        condition,
        in_background,
        on_failure,
    } = Entry::deserialize(entry)?;
    let seconds = timeout.unwrap_or(match event {
        Event::UserPromptSubmit => 30.0,
        Event::SessionEnd => 1.5,
        _ => 600.0,
    });
    ensure!(seconds > 0.0, "`timeout` is a number of seconds above zero");
    let blocks_on_failure = match on_failure.as_deref() {
        None | Some("continue") => false,
        Some("block") => true,
        Some(other) => bail!("`onFailure` is continue or block, not {other}"),
    };
    let matcher = match matcher.unwrap_or_default().trim() {
        _ if matches!(event, Event::UserPromptSubmit | Event::Stop) => Matcher::All,
        "" | "*" => Matcher::All,
        names
            if names
                .chars()
                .all(|c| c.is_alphanumeric() || "_- ,|".contains(c)) =>
        {
            let current = |name: &str| if name == "Task" { "Agent" } else { name }.to_owned();
            Matcher::Names(
                names
                    .split([',', '|'])
                    .map(str::trim)
                    .map(current)
                    .collect(),
            )
        }
        pattern => Matcher::Pattern(
            Regex::new(pattern).context("the matcher is not a regular expression")?,
        ),
    };
    let anchors = Anchors {
        dirs,
        source: &dirs.root,
    };
    let condition = condition
        .map(|rule| Rule::parse(&rule, Effect::Deny, &anchors))
        .transpose()
        .context("`if`")?;
    let timeout = Duration::try_from_secs_f64(seconds).context("`timeout`")?;
    Ok(Hook {
        event,
        matcher,
        condition,
        command,
        args,
        timeout,
        in_background,
        blocks_on_failure,
    })
}
