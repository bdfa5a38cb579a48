//! What an agent and its subagents share.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use throughline_context::{Call, Dollars, Model, Tokens, Usage};

use super::{Listener, Notice, Source};
use crate::base::digest;
use crate::base::dirs::Dirs;
use crate::base::secrets::Secrets;
use crate::guard::hooks::Hooks;
use crate::guard::{Guard, trust};
use crate::project::Project;
use crate::project::settings::Settings;
use crate::telemetry::Telemetry;
use crate::tools::mcp::Servers;
use crate::transport::{ModelTable, Progress, Provider, Script};

const WINDOW_VARIABLE: &str = "CLAUDE_CODE_MAX_CONTEXT_TOKENS";

/// How this launch was asked to run.
#[derive(Clone, Default)]
pub struct Options {
    /// The flags that have a setting, in the shape of a settings file.
    pub flags: Value,
    pub extra_settings: Option<String>,
    pub context_window: Option<Tokens>,
    pub autocompact: Option<String>,
    pub append_system_prompt: Option<String>,
    pub mcp_config: Vec<PathBuf>,
    pub max_turns: Option<u64>,
    pub max_budget: Option<Dollars>,
    pub strict_cache: bool,
    pub trust: bool,
    /// Whether there is a user to ask.
    pub interactive: bool,
    /// Answers in place of any provider.
    pub script: Option<Script>,
}

pub struct Workspace {
    pub dirs: Dirs,
    pub options: Options,
    pub trusted: bool,
    pub settings: Settings,
    pub project: Project,
    pub guard: Guard,
    pub hooks: Hooks,
    pub servers: Servers,
    pub models: ModelTable,
    pub secrets: Secrets,
    pub telemetry: Telemetry,
    pub spend: RefCell<Spend>,
    listener: Listener,
    warned: RefCell<HashSet<String>>,
}

/// What this launch has used, across all of its agents.
#[derive(Clone, Default)]
pub struct Spend {
    pub models: BTreeMap<String, ModelSpend>,
    /// The main agent's replies.
    pub turns: u64,
    /// Time spent waiting for providers.
    pub waited: Duration,
    pub denials: Vec<Call>,
}

#[derive(Clone, Default)]
pub struct ModelSpend {
    pub usage: Usage,
    pub cost: Dollars,
    pub window: Tokens,
}

impl Spend {
    pub fn cost(&self) -> Dollars {
        self.models.values().map(|model| model.cost).sum()
    }

    pub fn usage(&self) -> Usage {
        let mut total = Usage::default();
        self.models.values().for_each(|model| total += model.usage);
        total
    }
}

impl Workspace {
    pub async fn load(dirs: Dirs, options: Options, listener: Listener) -> Result<Rc<Self>> {
        let trusted = trust::decide(&dirs, options.trust, options.interactive)?;
        let settings = Settings::load(
            &dirs,
            options.flags.clone(),
            options.extra_settings.as_deref(),
            trusted,
        )?;
        Ok(Rc::new(Self {
            secrets: settings.secrets(),
            models: ModelTable::new(settings.trusted_layers().map(|layer| &layer.values))?,
            project: Project::load(&dirs, &settings, trusted)?,
            guard: Guard::new(&dirs, &settings)?,
            hooks: Hooks::new(&dirs, &settings)?,
            servers: Servers::start(&dirs, &settings, &options.mcp_config, trusted).await?,
            telemetry: Telemetry::start(&settings, &|warning| {
                listener(&Source::default(), Notice::Warning(warning))
            }),
            spend: RefCell::default(),
            warned: RefCell::default(),
            dirs,
            options,
            trusted,
            settings,
            listener,
        }))
    }

    pub async fn shut_down(&self) {
        self.servers.shut_down().await;
        self.telemetry.shut_down();
    }

    pub async fn provider(&self, model: &str, effort: Option<String>) -> Result<Provider> {
        let mut choice = self.models.resolve(model)?;
        ensure!(
            self.options.max_budget.is_none() || choice.model.prices.is_some(),
            "--max-budget-usd needs the prices of {model}: add them to the `models` setting"
        );
        let window = self.given_window()?;
        if let Some(script) = &self.options.script {
            choice.model.window = window.unwrap_or(choice.model.window);
            return Ok(Provider::scripted(choice, Rc::clone(script)));
        }
        let cache_key = digest(self.dirs.cwd.as_os_str().as_encoded_bytes());
        Provider::connect(choice, effort, window, cache_key, &|name| {
            self.settings.var(name)
        })
        .await
    }

    /// The window that a flag or a variable gives every model.
    pub(super) fn given_window(&self) -> Result<Option<Tokens>> {
        let from_variable = self
            .settings
            .var(WINDOW_VARIABLE)
            .map(|value| parse_window(&value))
            .transpose();
        Ok(self
            .options
            .context_window
            .or(from_variable.context(WINDOW_VARIABLE)?))
    }

    pub(super) fn bill(&self, model: &Model, purpose: &str, usage: &Usage) {
        let cost = model.cost(usage);
        let mut spend = self.spend.borrow_mut();
        let row = spend.models.entry(model.id.clone()).or_default();
        row.usage += *usage;
        row.cost += cost;
        row.window = model.window;
        self.telemetry.request(&model.id, purpose, usage, cost);
    }

    pub(super) fn notify(&self, source: &Source, mut notice: Notice) {
        if let Notice::Warning(text)
        | Notice::Info(text)
        | Notice::Calling { subject: text, .. }
        | Notice::Returned {
            diff: Some(text), ..
        }
        | Notice::Progress(Progress::Retrying(text) | Progress::Text(text)) = &mut notice
        {
            *text = self.secrets.scrub(text).into_owned();
        }
        (self.listener)(source, notice);
    }

    /// Warns, unless the same has been said before in this launch.
    pub fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        if self.warned.borrow_mut().insert(warning.clone()) {
            self.notify(&Source::default(), Notice::Warning(warning));
        }
    }

    /// `error` without any key that a server may have echoed into it.
    pub fn scrubbed(&self, error: &anyhow::Error) -> anyhow::Error {
        anyhow!("{}", self.secrets.scrub(&format!("{error:#}")))
    }
}

pub fn parse_window(text: &str) -> Result<Tokens> {
    let plain = text.trim().to_ascii_lowercase().replace([',', '_'], "");
    let (digits, unit) = match plain.as_bytes().last() {
        Some(b'k') => (&plain[..plain.len() - 1], 1_000),
        Some(b'm') => (&plain[..plain.len() - 1], 1_000_000),
        _ => (plain.as_str(), 1),
    };
    let tokens = digits
        .parse::<u64>()
        .ok()
        .and_then(|count| count.checked_mul(unit));
    let tokens = tokens.filter(|tokens| (2_000..=100_000_000).contains(tokens));
    tokens.map(Tokens).with_context(|| {
        format!("`{text}` is not a window: give 2000 tokens or more, as in 32768, 200k or 1M")
    })
}
