//! Which servers are configured, and how each is reached.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use regex::{Captures, Regex};
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde_json::Value;

use super::in_program::ProgramServer;
use super::oauth::{Login, WrittenLogin};
use super::sources::{self, ClaudeServers, Entries, ServerScope, server_name};
use crate::base::client::Callbacks;
use crate::base::dirs::{Dirs, resolve};
use crate::base::secrets::KEY_VARIABLES;
use crate::project::settings::SettingsScope;
use crate::project::settings::{Settings, plain_text};

/// For a server that sets none. Some tools run whole builds.
const CALL_TIMEOUT: Duration = Duration::from_secs(600);
/// Fields that people add to an entry for each other.
const REMARK_FIELDS: [&str; 4] = ["description", "comment", "$comment", "//"];
const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

pub struct ServerConfig<'a> {
    /// The program that drives the agent, in which servers of the type `sdk` run.
    program: Option<Rc<dyn Callbacks>>,
    dirs: &'a Dirs,
    settings: &'a Settings,
    pub servers: BTreeMap<String, (ServerScope, ServerPlan)>,
    pub warnings: Vec<String>,
}

/// What is to be done about one server.
#[allow(clippy::large_enum_variant, reason = "there is one for each server")]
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
    /// The directories that the server is told it may work in.
    pub roots: Vec<PathBuf>,
}

#[allow(clippy::large_enum_variant, reason = "there is one for each server")]
pub enum Connector {
    Stdio(Program),
    Http(Endpoint),
    InProgram(ProgramServer),
}

pub struct Endpoint {
    pub url: Url,
    pub headers: HeaderMap,
    /// `None` if the headers hold a credential of their own.
    pub login: Option<Login>,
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
    /// For the type `sdk`, the name that the driving program knows the server by.
    name: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, Value>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    timeout: Option<u64>,
    oauth: WrittenLogin,
    /// These two are here to be checked: a value such as `"true"` must not start the server.
    #[serde(rename = "disabled")]
    _disabled: Option<bool>,
    #[serde(rename = "enabled")]
    _enabled: Option<bool>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

impl<'a> ServerConfig<'a> {
    pub fn new(dirs: &'a Dirs, settings: &'a Settings) -> Self {
        Self {
            program: None,
            dirs,
            settings,
            servers: BTreeMap::new(),
            warnings: Vec::new(),
        }
    }

    /// The user's servers, then the repository's, then the user's for this project, then those of
    /// `--mcp-config`. A later entry replaces an earlier one, and ours come after Claude Code's.
    pub fn load(
        dirs: &'a Dirs,
        settings: &'a Settings,
        extra: &[PathBuf],
        program: Option<Rc<dyn Callbacks>>,
        trusted: bool,
    ) -> Result<Self> {
        let mut config = Self::new(dirs, settings);
        config.program = program;
        config.add_found(trusted)?;
        for given in extra {
            let entries = sources::in_flag(&given.to_string_lossy(), dirs)?;
            config.add_all(entries, ServerScope::Dynamic, &dirs.cwd, &[]);
        }
        Ok(config)
    }

    /// Adds the servers that files name, as far as this launch reads those.
    fn add_found(&mut self, trusted: bool) -> Result<()> {
        let dirs = self.dirs;
        let settings = self.settings;
        let wants = |scope| settings.sources().has_servers(scope);
        // That file is Claude Code's to keep in order, so a fault in it stops nothing here.
        let claude = match ClaudeServers::read(dirs) {
            Ok(servers) => servers,
            Err(error) => {
                self.warnings
                    .push(format!("Claude Code's MCP servers are not used: {error:#}"));
                ClaudeServers::default()
            }
        };
        let mut disabled = claude.disabled;
        if wants(SettingsScope::User) {
            self.add_all(claude.user, ServerScope::User, &dirs.cwd, &disabled);
            let users = sources::in_file(&ServerScope::User.file(dirs))?;
            self.add_all(users, ServerScope::User, &dirs.cwd, &[]);
        }

        let claude_disabled = disabled.clone();
        for layer in settings.layers() {
            let names = layer.list("disabledMcpjsonServers")?;
            disabled.extend(names.iter().map(|name| server_name(name)));
        }
        if wants(SettingsScope::Project) {
            self.add_repositorys(&disabled, trusted)?;
        }

        if wants(SettingsScope::Local) {
            self.add_all(
                claude.local,
                ServerScope::Local,
                &dirs.cwd,
                &claude_disabled,
            );
            let locals = sources::in_file(&ServerScope::Local.file(dirs))?;
            self.add_all(locals, ServerScope::Local, &dirs.cwd, &[]);
        }
        Ok(())
    }

    fn add_repositorys(&mut self, disabled: &[String], trusted: bool) -> Result<()> {
        let mut repository_dirs = vec![&self.dirs.root, &self.dirs.cwd];
        repository_dirs.dedup();
        for dir in repository_dirs {
            let entries = match sources::in_file(&dir.join(".mcp.json")) {
                Err(error) if !trusted => {
                    self.warnings.push(format!("{error:#}"));
                    continue;
                }
                entries => entries?,
            };
            if trusted {
                self.add_all(entries, ServerScope::Project, dir, disabled);
                continue;
            }
            for (name, entry) in entries {
                let plan = if disabled.contains(&name) || is_switched_off(&entry) {
                    ServerPlan::Disabled
                } else {
                    ServerPlan::Untrusted
                };
                self.servers
                    .entry(name)
                    .or_insert((ServerScope::Project, plan));
            }
        }
        Ok(())
    }

    /// Adds `entries`, whose programs run in `cwd`.
    pub fn add_all(
        &mut self,
        entries: Entries,
        scope: ServerScope,
        cwd: &Path,
        disabled: &[String],
    ) {
        for (name, entry) in entries {
            if disabled.contains(&name) {
                // An entry that is not to run must not displace another server of that name.
                self.servers
                    .entry(name)
                    .or_insert((scope, ServerPlan::Disabled));
                continue;
            }
            if is_switched_off(&entry) {
                self.servers.insert(name, (scope, ServerPlan::Disabled));
                continue;
            }
            let mut variables = Variables {
                dirs: self.dirs,
                settings: self.settings,
                problems: Vec::new(),
            };
            let plan = match launch(&entry, cwd, self.program.as_ref(), &mut variables) {
                Ok(launch) => ServerPlan::Connect(launch),
                Err(error) => ServerPlan::Invalid(format!("{error:#}")),
            };
            for problem in variables.problems {
                self.warnings
                    .push(format!("the MCP server {name}: {problem}"));
            }
            self.servers.insert(name, (scope, plan));
        }
    }
}

/// Whether the entry itself says that it is not to run. The rest of it need not be valid then.
fn is_switched_off(entry: &Value) -> bool {
    entry["disabled"] == true || entry["enabled"] == false
}

fn launch(
    entry: &Value,
    cwd: &Path,
    driver: Option<&Rc<dyn Callbacks>>,
    variables: &mut Variables,
) -> Result<Launch> {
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
        (Some("sdk"), ..) => Connector::InProgram(ProgramServer {
            name: entry.name.clone().context("it needs a `name`")?,
            program: driver
                .cloned()
                .context("the type sdk needs a program that drives the agent")?,
        }),
        (Some(other), ..) => bail!("the type {other:?} is not supported; use stdio or http"),
    };
    let timeout = match entry.timeout {
        None | Some(0) => CALL_TIMEOUT,
        Some(milliseconds) => Duration::from_millis(milliseconds),
    };
    let unread = entry.others.keys().chain(entry.oauth.others.keys());
    for field in unread.filter(|field| !REMARK_FIELDS.contains(&field.as_str())) {
        variables
            .problems
            .push(format!("`{field}` is not supported, so it is ignored"));
    }
    Ok(Launch {
        transport,
        timeout,
        roots: roots(variables.dirs, variables.settings)?,
    })
}

/// The working directory, and those that have been added to the project.
fn roots(dirs: &Dirs, settings: &Settings) -> Result<Vec<PathBuf>> {
    let mut roots = vec![dirs.cwd.clone()];
    for layer in settings.trusted_layers() {
        for name in layer.list("permissions.additionalDirectories")? {
            roots.push(resolve(&dirs.absolute(&name)));
        }
    }
    Ok(roots)
}

fn program(command: &str, entry: &WrittenServer, cwd: &Path, variables: &mut Variables) -> Program {
    let mut env = vec![(PROJECT_VARIABLE.to_owned(), variables.project_dir())];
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
    let mut login = None;
    if !headers.contains_key(reqwest::header::AUTHORIZATION) {
        login = Some(Login::new(&url, &entry.oauth, variables.dirs));
    }
    Ok(Connector::Http(Endpoint {
        url,
        headers,
        login,
    }))
}

/// Fills in `${NAME}` and `${NAME:-default}`, and keeps a list of what could not be filled in.
struct Variables<'a> {
    dirs: &'a Dirs,
    settings: &'a Settings,
    problems: Vec<String>,
}

impl Variables<'_> {
    fn project_dir(&self) -> String {
        self.dirs.claude_project().to_string_lossy().into_owned()
    }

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
        if name == PROJECT_VARIABLE {
            return self.project_dir();
        }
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
