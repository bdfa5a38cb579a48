//! Which servers are configured, and how each is reached.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use regex::{Captures, Regex};
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde_json::Value;

use super::catalog::identifier;
use crate::base::dirs::Dirs;
use crate::base::secrets::KEY_VARIABLES;
use crate::project::settings::{self, Settings};

const CALL_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Config {
    pub servers: BTreeMap<String, Plan>,
    pub warnings: Vec<String>,
}

/// What is to be done about one server.
pub enum Plan {
    Connect(Launch),
    Invalid(String),
    /// It is the repository's, and the repository is not trusted.
    Untrusted,
    Disabled,
}

pub struct Launch {
    pub transport: Transport,
    /// How long one call may take.
    pub timeout: Duration,
}

pub enum Transport {
    Stdio(Program),
    Http { url: Url, headers: HeaderMap },
}

pub struct Program {
    pub name: String,
    args: Vec<String>,
    env: Vec<(String, String)>,
    cwd: PathBuf,
}

impl Program {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.name);
        for name in KEY_VARIABLES {
            command.env_remove(name);
        }
        command
            .args(&self.args)
            .envs(self.env.iter().cloned())
            .current_dir(&self.cwd);
        command
    }
}

/// One value of `mcpServers`, as written.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object with a `command` or a `url`")]
struct Entry {
    r#type: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, Value>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    timeout: Option<u64>,
}

impl Config {
    /// The user's servers, then the repository's, then those of `--mcp-config`. A later entry replaces an earlier one.
    pub fn load(
        dirs: &Dirs,
        settings: &Settings,
        extra: &[PathBuf],
        trusted: bool,
    ) -> Result<Self> {
        let mut config = Self::default();
        for (name, entry) in in_file(&dirs.config.join("mcp.json"))? {
            config.add(name, &entry, &dirs.cwd, settings);
        }
        let mut disabled = Vec::new();
        for layer in settings.layers() {
            disabled.extend(
                layer
                    .get::<Vec<String>>("disabledMcpjsonServers")?
                    .unwrap_or_default(),
            );
        }
        for dir in [&dirs.root]
            .into_iter()
            .chain(Some(&dirs.cwd).filter(|cwd| **cwd != dirs.root))
        {
            let entries = match in_file(&dir.join(".mcp.json")) {
                Err(error) if !trusted => {
                    config.warnings.push(format!("{error:#}"));
                    continue;
                }
                entries => entries?,
            };
            for (name, entry) in entries {
                let plan = match disabled.iter().any(|off| server_name(off) == name) {
                    true => Plan::Disabled,
                    false if !trusted => Plan::Untrusted,
                    false => {
                        config.add(name, &entry, dir, settings);
                        continue;
                    }
                };
                config.servers.entry(name).or_insert(plan);
            }
        }
        for given in extra {
            for (name, entry) in in_flag(&given.to_string_lossy(), dirs)? {
                config.add(name, &entry, &dirs.cwd, settings);
            }
        }
        Ok(config)
    }

    fn add(&mut self, name: String, entry: &Value, cwd: &Path, settings: &Settings) {
        let mut expand = |text: &str| {
            expand(text, settings, |problem| {
                self.warnings
                    .push(format!("the MCP server {name}: {problem}"))
            })
        };
        let launch = launch(entry, cwd, settings, &mut expand);
        self.servers.insert(
            name,
            launch.map_or_else(|error| Plan::Invalid(format!("{error:#}")), Plan::Connect),
        );
    }
}

fn in_file(path: &Path) -> Result<BTreeMap<String, Value>> {
    entries(&settings::read_found(path)?.unwrap_or_default())
        .with_context(|| format!("{} is not an MCP configuration", path.display()))
}

fn in_flag(given: &str, dirs: &Dirs) -> Result<BTreeMap<String, Value>> {
    if given.trim_start().starts_with('{') {
        return entries(&serde_json::from_str(given).context("--mcp-config is not valid JSON")?)
            .context("--mcp-config");
    }
    let file = settings::read(&dirs.absolute(given))?;
    entries(&file.with_context(|| format!("--mcp-config: {given} does not exist"))?)
        .with_context(|| format!("{given} is not an MCP configuration"))
}

fn entries(file: &Value) -> Result<BTreeMap<String, Value>> {
    let mut entries = BTreeMap::new();
    if file.as_object().is_none_or(|fields| fields.is_empty()) {
        return Ok(entries);
    }
    for (written, entry) in file["mcpServers"]
        .as_object()
        .context("it needs an object named `mcpServers`")?
    {
        let name = server_name(written);
        ensure!(
            !name.is_empty(),
            "the server name {written:?} needs an ASCII letter or digit"
        );
        ensure!(
            entries.insert(name.clone(), entry.clone()).is_none(),
            "two servers would both be called {name}"
        );
    }
    Ok(entries)
}

/// `__` ends the server's part of a tool's name. If a name held one, a rule for one server could cover another.
fn server_name(written: &str) -> String {
    identifier(written)
        .split('_')
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}

fn launch(
    entry: &Value,
    cwd: &Path,
    settings: &Settings,
    expand: &mut dyn FnMut(&str) -> String,
) -> Result<Launch> {
    let entry = Entry::deserialize(entry).context("its entry is not valid")?;
    let kind = entry.r#type.map(|kind| kind.to_ascii_lowercase());
    let transport = match (kind.as_deref(), entry.command, entry.url) {
        (None | Some("stdio"), Some(command), None) | (Some("stdio"), Some(command), _) => {
            let shared = settings
                .env()
                .filter(|(name, _)| !KEY_VARIABLES.contains(name));
            let mut env: Vec<_> = shared
                .map(|(name, value)| (name.to_owned(), value))
                .collect();
            for (name, value) in entry.env {
                env.push((name, value.as_str().map_or(value.to_string(), &mut *expand)));
            }
            let args = entry.args.iter().map(|arg| expand(arg)).collect();
            Transport::Stdio(Program {
                name: expand(&command),
                args,
                env,
                cwd: cwd.to_owned(),
            })
        }
        (Some("http" | "streamable-http"), _, Some(written)) | (None, None, Some(written)) => {
            let url = Url::parse(&expand(&written))
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https"));
            let mut headers = HeaderMap::new();
            for (name, value) in entry.headers {
                let header = HeaderName::try_from(&name)
                    .ok()
                    .zip(HeaderValue::try_from(expand(&value).trim()).ok());
                headers
                    .extend([header.with_context(|| format!("the header {name:?} is not valid"))?]);
            }
            Transport::Http {
                url: url.with_context(|| format!("{written} is not an http or https URL"))?,
                headers,
            }
        }
        (None | Some("stdio" | "http" | "streamable-http"), ..) => {
            bail!("it needs either a `command` (type stdio) or a `url` (type http)")
        }
        (Some(other), ..) => bail!("the type {other:?} is not supported; use stdio or http"),
    };
    Ok(Launch {
        transport,
        timeout: entry
            .timeout
            .filter(|&ms| ms > 0)
            .map_or(CALL_TIMEOUT, Duration::from_millis),
    })
}

/// Fills in `${NAME}` and `${NAME:-default}`. What cannot be filled in stays as written.
fn expand(text: &str, settings: &Settings, mut warn: impl FnMut(String)) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}").expect("the pattern is valid")
    });
    let fill = |reference: &Captures| {
        let (name, default) = (
            &reference[1],
            reference.get(2).map(|default| default.as_str().to_owned()),
        );
        let is_key = KEY_VARIABLES.contains(&name);
        settings
            .var(name)
            .filter(|_| !is_key)
            .or(default)
            .unwrap_or_else(|| {
                let why = if is_key {
                    "is a provider's key, which servers are never given"
                } else {
                    "is not set"
                };
                warn(format!("{name} {why}"));
                reference[0].to_owned()
            })
    };
    REFERENCE.replace_all(text, fill).into_owned()
}
