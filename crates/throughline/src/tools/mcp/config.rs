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
use crate::project::json_file;
use crate::project::settings::{Settings, plain_text};

/// For a server that sets none. Some tools run whole builds.
const CALL_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct ServerConfig {
    pub servers: BTreeMap<String, ServerPlan>,
    pub warnings: Vec<String>,
}

/// What is to be done about one server.
pub enum ServerPlan {
    Connect(Launch),
    Invalid(String),
    /// It is the repository's, and the repository is not trusted.
    Untrusted,
    Disabled,
}

pub struct Launch {
    pub transport: Connector,
    /// How long one call may take.
    pub timeout: Duration,
}

pub enum Connector {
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
struct WrittenServer {
    r#type: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, Value>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    timeout: Option<u64>,
}

impl ServerConfig {
    /// The user's servers, then the repository's, then those of `--mcp-config`. A later entry
    /// replaces an earlier one.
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
            disabled.extend(layer.list("disabledMcpjsonServers")?);
        }
        let mut repository_dirs = vec![&dirs.root, &dirs.cwd];
        repository_dirs.dedup();
        for dir in repository_dirs {
            let entries = match in_file(&dir.join(".mcp.json")) {
                Err(error) if !trusted => {
                    config.warnings.push(format!("{error:#}"));
                    continue;
                }
                entries => entries?,
            };
            for (name, entry) in entries {
                // An entry that is not to run must not displace the user's server of that name.
                if disabled.iter().any(|off| server_name(off) == name) {
                    config.servers.entry(name).or_insert(ServerPlan::Disabled);
                } else if !trusted {
                    config.servers.entry(name).or_insert(ServerPlan::Untrusted);
                } else {
                    config.add(name, &entry, dir, settings);
                }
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
        let mut variables = Variables {
            settings,
            problems: Vec::new(),
        };
        let plan = match launch(entry, cwd, &mut variables) {
            Ok(launch) => ServerPlan::Connect(launch),
            Err(error) => ServerPlan::Invalid(format!("{error:#}")),
        };
        for problem in variables.problems {
            self.warnings
                .push(format!("the MCP server {name}: {problem}"));
        }
        self.servers.insert(name, plan);
    }
}

fn in_file(path: &Path) -> Result<BTreeMap<String, Value>> {
    entries(&json_file::read_found(path)?.unwrap_or_default())
        .with_context(|| format!("{} is not an MCP configuration", path.display()))
}

fn in_flag(given: &str, dirs: &Dirs) -> Result<BTreeMap<String, Value>> {
    if given.trim_start().starts_with('{') {
        return entries(&serde_json::from_str(given).context("--mcp-config is not valid JSON")?)
            .context("--mcp-config");
    }
    let file = json_file::read(&dirs.absolute(given))?;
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

/// `__` ends the server's part of a tool's name. If a name held one, a rule for one server could
/// cover another.
fn server_name(written: &str) -> String {
    identifier(written)
        .split('_')
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}

fn launch(entry: &Value, cwd: &Path, variables: &mut Variables) -> Result<Launch> {
    let entry = WrittenServer::deserialize(entry).context("its entry is not valid")?;
    let kind = entry.r#type.as_ref().map(|kind| kind.to_ascii_lowercase());
    let transport = match (kind.as_deref(), &entry.command, &entry.url) {
        (Some("stdio"), Some(command), _) | (None, Some(command), None) => {
            Connector::Stdio(program(command, &entry, cwd, variables))
        }
        (Some("http" | "streamable-http"), _, Some(url)) | (None, None, Some(url)) => {
            http(url, &entry, variables)?
        }
        (None | Some("stdio" | "http" | "streamable-http"), ..) => {
            bail!("it needs either a `command` (type stdio) or a `url` (type http)")
        }
        (Some(other), ..) => bail!("the type {other:?} is not supported; use stdio or http"),
    };
    let timeout = match entry.timeout {
        None | Some(0) => CALL_TIMEOUT,
        Some(milliseconds) => Duration::from_millis(milliseconds),
    };
    Ok(Launch { transport, timeout })
}

fn program(command: &str, entry: &WrittenServer, cwd: &Path, variables: &mut Variables) -> Program {
    let mut env = Vec::new();
    for (name, value) in variables.settings.env() {
        if !KEY_VARIABLES.contains(&name) {
            env.push((name.to_owned(), value));
        }
    }
    for (name, value) in &entry.env {
        env.push((name.clone(), variables.expand(&plain_text(value))));
    }
    let mut args = Vec::new();
    for arg in &entry.args {
        args.push(variables.expand(arg));
    }
    Program {
        name: variables.expand(command),
        args,
        env,
        cwd: cwd.to_owned(),
    }
}

fn http(written_url: &str, entry: &WrittenServer, variables: &mut Variables) -> Result<Connector> {
    let url = match Url::parse(&variables.expand(written_url)) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => url,
        // The address is shown as written, since what was filled in may be a token.
        _ => bail!("{written_url} is not an http or https URL"),
    };
    let mut headers = HeaderMap::new();
    for (name, value) in &entry.headers {
        let value = variables.expand(value);
        let (Ok(header), Ok(value)) = (
            HeaderName::try_from(name),
            HeaderValue::try_from(value.trim()),
        ) else {
            bail!("the header {name:?} is not valid");
        };
        headers.append(header, value);
    }
    Ok(Connector::Http { url, headers })
}

/// Fills in `${NAME}` and `${NAME:-default}`, and keeps a list of what could not be filled in.
struct Variables<'a> {
    settings: &'a Settings,
    problems: Vec<String>,
}

impl Variables<'_> {
    /// What cannot be filled in stays as written.
    fn expand(&mut self, text: &str) -> String {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
                .expect("the pattern is valid")
        });
        let expanded = REFERENCE.replace_all(text, |reference: &Captures| self.fill(reference));
        expanded.into_owned()
    }

    fn fill(&mut self, reference: &Captures) -> String {
        let name = &reference[1];
        let is_key = KEY_VARIABLES.contains(&name);
        if !is_key && let Some(value) = self.settings.var(name) {
            return value;
        }
        if let Some(default) = reference.get(2) {
            return default.as_str().to_owned();
        }
        let why = if is_key {
            "is a provider's key, which servers are never given"
        } else {
            "is not set"
        };
        self.problems.push(format!("{name} {why}"));
        reference[0].to_owned()
    }
}
