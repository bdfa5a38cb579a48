//! One launch in one directory: what is loaded once, and is the same for every conversation in it.

pub mod autocompact;
pub mod inert;
mod models;
mod options;
mod telemetry;

use std::rc::Rc;

use anyhow::{Result, anyhow};
pub use options::{EFFORTS, Options, parse_effort, parse_window};
use telemetry::Telemetry;

use crate::base::debug_log;
use crate::base::dirs::Dirs;
use crate::base::secrets::Secrets;
use crate::guard::GuardConfig;
use crate::hooks::HookConfig;
use crate::project::Project;
use crate::project::settings::Settings;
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
    warnings: Vec<String>,
}

impl Host {
    /// Reads the configuration that applies in `dirs`, and starts its MCP servers.
    pub async fn load(dirs: Dirs, options: Options, trusted: bool) -> Result<Rc<Self>> {
        let settings = Settings::load(
            &dirs,
            options.as_settings(),
            options.extra_settings.as_deref(),
            trusted,
        )?;
        let secrets = settings.secrets();
        debug_log::withhold(&secrets);
        let models = ModelTable::new(settings.trusted_layers().map(|layer| &layer.values))?;
        let project = Project::load(&dirs, &settings, trusted)?;
        let guard = GuardConfig::load(&dirs, &settings)?;
        let hooks = HookConfig::load(&dirs, &settings)?;
        let mut warnings = inert::find(&dirs, &settings, &options, trusted)?;
        let servers = Servers::start(&dirs, &settings, &options.mcp_config, trusted).await?;
        let telemetry = match Telemetry::start(&settings) {
            Ok(telemetry) => telemetry,
            Err(error) => {
                warnings.push(format!("no metrics will be exported: {error:#}"));
                Telemetry::default()
            }
        };
        Ok(Rc::new(Self {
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
            project: Project::load(&dirs, &settings, self.trusted)?,
            guard,
            hooks: self.hooks.moved_to(&dirs),
            servers,
            secrets: self.secrets.clone(),
            telemetry: Rc::clone(&self.telemetry),
            models: ModelTable::new(settings.trusted_layers().map(|layer| &layer.values))?,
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
    }

    /// `error` without any key that a server may have echoed into it.
    pub fn scrubbed(&self, error: &anyhow::Error) -> anyhow::Error {
        anyhow!("{}", self.secrets.scrub(&format!("{error:#}")))
    }
}
