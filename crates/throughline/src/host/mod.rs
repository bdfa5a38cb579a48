//! One launch in one directory: what is loaded once, and is the same for every conversation in it.

pub mod autocompact;
mod given_agents;
pub mod inert;
mod models;
mod options;
mod telemetry;

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, ensure};
pub use models::{OPUS_PLAN, model_table};
pub use options::{EFFORTS, Options, parse_effort, parse_window};
use serde_json::Value;
use telemetry::Telemetry;
use tempfile::TempDir;

use crate::base::debug_log;
use crate::base::dirs::Dirs;
use crate::base::network::Network;
use crate::base::secrets::Secrets;
use crate::guard::GuardConfig;
use crate::hooks::HookConfig;
use crate::project::AgentDefinition;
use crate::project::Project;
use crate::project::settings::{Settings, SettingsScope};
use crate::store::sessions;
use crate::tools::files::UnsavedFiles;
use crate::tools::mcp::Servers;
use crate::transport::ModelTable;

/// The configuration, project and MCP servers of a launch.
///
/// It is only ever reached through an `Rc`, so its fields cannot be changed once it is loaded.
pub struct Host {
    pub dirs: Dirs,
    pub options: Options,
    /// Whether the repository's own configuration may run things.
    pub trusted: bool,
    pub settings: Settings,
    pub project: Project,
    pub guard: Rc<GuardConfig>,
    pub hooks: Rc<HookConfig>,
    pub servers: Servers,
    pub secrets: Secrets,
    pub telemetry: Rc<Telemetry>,
    pub models: ModelTable,
    pub unsaved: Rc<UnsavedFiles>,
    /// Where transcripts go if they are not to be kept.
    scratch: Option<TempDir>,
    network: Network,
    warnings: Vec<String>,
}

impl Host {
    /// Reads the configuration that applies in `dirs`, and starts its MCP servers.
    pub async fn load(dirs: Dirs, mut options: Options, trusted: bool) -> Result<Rc<Self>> {
        given_agents::take_on_main_agent(&mut options, &dirs, trusted)?;
        let settings = options.load_settings(&dirs, trusted)?;
        if options.callbacks.is_some() {
            refuse_unmet_sandbox(&settings)?;
        }
        let mut scratch = None;
        if options.keeps_no_transcript {
            scratch = Some(TempDir::new().context("cannot make a temporary directory")?);
        }
        let secrets = settings.secrets();
        debug_log::withhold(&secrets);
        let network = Network::new(&models::set_variables(&settings));
        network.adopt();
        let models = model_table(&settings)?;
        // This comes before any command or server is started.
        if let Ok(choice) = models.resolve(&settings.model()?) {
            choice
                .service
                .guard_keys(&|name| settings.var(name), &secrets);
        }
        let project = given_agents::load_project(&dirs, &settings, &options, trusted)?;
        let guard = GuardConfig::load(&dirs, &settings)?;
        let mut hooks = HookConfig::load(&dirs, &settings)?;
        if let Some(program) = &options.callbacks {
            hooks = hooks.with_callbacks(program, options.callback_hooks.clone())?;
        }
        let mut warnings = inert::find(&dirs, &settings, &options, trusted)?;
        let servers = Servers::start(
            &dirs,
            &settings,
            &options.mcp_config,
            options.callbacks.clone(),
            trusted,
        )
        .await?;
        warnings.extend_from_slice(&network.warnings);
        let telemetry = match Telemetry::start(&settings) {
            Ok(telemetry) => telemetry,
            Err(error) => {
                warnings.push(format!("no metrics will be exported: {error:#}"));
                Telemetry::default()
            }
        };
        Ok(Rc::new(Self {
            unsaved: Rc::new(UnsavedFiles::new(options.buffers.clone())),
            scratch,
            secrets,
            warnings,
            dirs,
            options,
            trusted,
            settings,
            project,
            guard,
            hooks,
            servers,
            telemetry: Rc::new(telemetry),
            models,
            network,
        }))
    }

    /// This launch as a subagent sees it that has more `servers`, or works in a worktree. It owns
    /// nothing, so it is not shut down.
    pub fn for_subagent(&self, dirs: Dirs, servers: Servers) -> Result<Rc<Self>> {
        let mut settings = self.settings.clone();
        let mut guard = Rc::clone(&self.guard);
        if dirs.root != self.dirs.root {
            settings = settings.moved(&self.dirs.root, &dirs.root);
            guard = GuardConfig::load(&dirs, &settings)?;
        }
        Ok(Rc::new(Self {
            options: self.options.clone(),
            trusted: self.trusted,
            project: given_agents::load_project(&dirs, &settings, &self.options, self.trusted)?,
            unsaved: Rc::clone(&self.unsaved),
            scratch: None,
            guard,
            hooks: self.hooks.moved_to(&dirs),
            servers,
            secrets: self.secrets.clone(),
            telemetry: Rc::clone(&self.telemetry),
            models: model_table(&settings)?,
            network: self.network.clone(),
            warnings: Vec::new(),
            settings,
            dirs,
        }))
    }

    /// What of the configuration has no effect, and why.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Stops the MCP servers and sends the last figures.
    pub async fn shut_down(&self) {
        self.servers.shut_down().await;
        self.telemetry.shut_down();
        if let Some(scratch) = &self.scratch {
            let _ = std::fs::remove_dir_all(scratch);
        }
    }

    /// The directory in which this launch starts conversations.
    pub fn sessions_home(&self) -> PathBuf {
        match &self.scratch {
            Some(scratch) => scratch.path().to_owned(),
            None => sessions::home(&self.dirs),
        }
    }

    /// Whether conversations outlast the launch.
    pub fn keeps_sessions(&self) -> bool {
        self.scratch.is_none()
    }

    /// The definition that the main agent works by, if one was chosen.
    pub fn main_agent(&self) -> Result<Option<AgentDefinition>> {
        given_agents::main_agent(&self.project, &self.options)
    }

    /// `error` without any key that a server may have echoed into it.
    pub fn scrubbed(&self, error: &anyhow::Error) -> anyhow::Error {
        anyhow!("{}", self.secrets.scrub(&format!("{error:#}")))
    }
}

/// A program that asks for a sandbox relies on all that it asks for, and has no one to read a warning.
fn refuse_unmet_sandbox(settings: &Settings) -> Result<()> {
    const NOT_IMPLEMENTED: [&str; 4] = [
        "sandbox.credentials",
        "sandbox.filesystem.denyRead",
        "sandbox.filesystem.denyWrite",
        "sandbox.network.deniedDomains",
    ];
    for layer in settings
        .layers()
        .iter()
        .filter(|layer| layer.scope == SettingsScope::Flags)
    {
        for key in NOT_IMPLEMENTED {
            let value = layer.get::<Value>(key)?;
            let is_empty = value.is_none_or(|value| value.as_array().is_some_and(Vec::is_empty));
            ensure!(
                is_empty,
                "`{key}` is not supported, so the sandbox cannot be what was asked for"
            );
        }
    }
    Ok(())
}
