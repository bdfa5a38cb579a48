//! Turns a model's name into a provider that can be asked.

use std::rc::Rc;

use anyhow::{Context as _, Result, ensure};
use throughline_context::{Context, Refusal, Tokens};

use super::{Host, parse_effort, parse_window};
use crate::base::digest;
use crate::project::settings::Settings;
use crate::store::facts::Facts;
use crate::transport::{Launch, ModelTable, Provider, Script};

const WINDOW_VARIABLE: &str = "CLAUDE_CODE_MAX_CONTEXT_TOKENS";
/// The name for Opus while in plan mode, and Sonnet otherwise.
pub const OPUS_PLAN: &str = "opusplan";

/// The models as `settings` and Claude Code's variables name them.
pub fn model_table(settings: &Settings) -> Result<ModelTable> {
    let layers = settings.trusted_layers().map(|layer| &layer.values);
    ModelTable::with_variables(layers, &|name| settings.var(name))
}

/// The variables that `settings` set, lowest first.
pub(super) fn set_variables(settings: &Settings) -> Vec<(String, String)> {
    settings
        .env()
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

impl Host {
    pub async fn provider(&self, model: &str, effort: Option<String>) -> Result<Provider> {
        let choice = self.models.resolve(model)?;
        ensure!(
            self.options.max_budget.is_none() || choice.model.prices.is_some(),
            "--max-budget-usd needs the prices of {model}: add them to the `models` setting"
        );
        if let Some(script) = &self.options.script {
            return self.scripted_provider(model, Rc::clone(script));
        }
        let window = self.given_window()?;
        let cache_key = digest(self.dirs.cwd.as_os_str().as_encoded_bytes());
        let variable = |name: &str| self.settings.var(name);
        let launch = Launch {
            var: &variable,
            env: set_variables(&self.settings),
            cwd: &self.dirs.cwd,
            network: &self.network,
            secrets: &self.secrets,
            key_helper: self.trusted_command("apiKeyHelper")?,
            aws_helper: self.trusted_command("awsCredentialExport")?,
        };
        let mut provider = Provider::connect(choice, effort, window, cache_key, &launch).await?;
        let name = model.trim().to_ascii_lowercase();
        if name.trim_end_matches("[1m]") == OPUS_PLAN {
            provider.stands_for = Some(name);
        }
        if let Some(last) = self.options.fallback_models.last()
            && let Ok(last) = self.models.resolve(last)
            && last.name != provider.choice.name
        {
            provider.give_up_early();
        }
        Ok(provider)
    }

    /// The command in the setting `key`, from the highest layer that may run things.
    fn trusted_command(&self, key: &str) -> Result<Option<String>> {
        let mut command: Option<String> = None;
        for layer in self.settings.trusted_layers() {
            command = layer.get(key)?.or(command);
        }
        Ok(command.filter(|command| !command.trim().is_empty()))
    }

    /// The provider for a new conversation, or for the one that is `resumed`.
    ///
    /// A resumed conversation keeps its model and effort, and with them its cache, unless a flag
    /// says otherwise.
    pub async fn provider_for(&self, resumed: Option<&Context>) -> Result<Provider> {
        let config = self.project.config();
        let logged = resumed.map(Facts::of);
        let logged_model = logged.and_then(Facts::model);
        let model = match logged_model {
            Some(name) if self.options.model.is_none() => name.to_owned(),
            _ => config.model.clone(),
        };
        let effort = if logged_model.is_some() && self.options.effort.is_none() {
            logged.and_then(Facts::effort).map(str::to_owned)
        } else {
            config.effort.as_deref().map(parse_effort).transpose()?
        };
        // A mistake in these should show now, and not in the middle of an outage.
        for fallback in &self.options.fallback_models {
            self.models.resolve(fallback).context("--fallback-model")?;
        }
        let provider = self.provider(&model, effort).await?;
        // A conversation that was left while Opus was planning goes on with Opus's cache.
        if provider.stands_for.is_some()
            && let Some(context) = resumed
            && context.model().id == self.models.resolve("opus")?.model.id
        {
            let mut opus = self.provider("opus", provider.effort).await?;
            opus.stands_for = provider.stands_for;
            return Ok(opus);
        }
        Ok(provider)
    }

    /// The configured model, for measuring a prompt. It needs no key, and refuses every request.
    pub fn offline_provider(&self) -> Result<Provider> {
        let refuse: Script = Rc::new(|_, _| Err(Refusal::fatal("a preview sends no request")));
        self.scripted_provider(&self.project.config().model, refuse)
    }

    fn scripted_provider(&self, model: &str, script: Script) -> Result<Provider> {
        let mut choice = self.models.resolve(model)?;
        if let Some(window) = self.given_window()? {
            choice.model.window = window;
        }
        Ok(Provider::scripted(choice, script))
    }

    /// The window that a flag or a variable gives every model.
    pub fn given_window(&self) -> Result<Option<Tokens>> {
        let variable = self.settings.var(WINDOW_VARIABLE);
        let from_variable = variable.as_deref().map(parse_window).transpose();
        let from_variable = from_variable.context(WINDOW_VARIABLE)?;
        Ok(self.options.context_window.or(from_variable))
    }
}
