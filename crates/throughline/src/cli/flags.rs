//! The flags and subcommands, and the options that they stand for.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::Parser;
use throughline_context::{Dollars, Tokens};

use super::config::ConfigArgs;
use super::context::ContextArgs;
use super::mcp::McpArgs;
use super::script_flags::ScriptFlags;
use super::sessions::SessionsArgs;
use super::stats::StatsArgs;
use crate::base::dirs::Dirs;
use crate::frontends::FrontEndOptions;
use crate::frontends::headless::{HeadlessOptions, OutputFormat};
use crate::host::{EFFORTS, Options, parse_window};
use crate::session::protocol::Start;
use crate::{guard, inspect, project};

const EXAMPLES: &str = "\
Examples:
  throughline demo                     See it work, with no key and no network
  throughline                          Work in this repository, interactively
  throughline -p \"fix the failing tests\" --allowedTools Edit,Write,Bash
  git diff | throughline -p \"review this\"
  throughline --model ollama/qwen3     Use a local model
  throughline inspect --html out.html  See where the last conversation's tokens went

Set ANTHROPIC_API_KEY or OPENAI_API_KEY first; `throughline doctor` checks the set-up.";

/// A coding agent for long jobs. It keeps its context small, keeps what you told it, and keeps the
/// prompt cache warm.
#[derive(Parser)]
#[command(name = "throughline", version, after_help = EXAMPLES, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub subcommand: Option<Subcommand>,
    /// What to do, or a /command. Piped input is added to it
    pub prompt: Option<String>,

    /// Work on one message to its end, print the answer and exit
    #[arg(short, long, help_heading = "Headless")]
    pub print: bool,
    /// How to print the outcome. Progress goes to stderr
    #[arg(
        long,
        value_enum,
        default_value_t,
        value_name = "FORMAT",
        help_heading = "Headless"
    )]
    pub output_format: OutputFormat,
    /// Fail once the model has replied this many times without finishing
    #[arg(
        long,
        value_name = "N",
        value_parser = clap::value_parser!(u64).range(1..),
        help_heading = "Headless"
    )]
    max_turns: Option<u64>,
    /// Fail once this run has cost this much
    #[arg(long, value_name = "DOLLARS", value_parser = parse_dollars, help_heading = "Headless")]
    max_budget_usd: Option<Dollars>,
    /// Fail if a request does not extend the one before, other than by a cut
    #[arg(long, help_heading = "Headless")]
    strict_cache: bool,
    /// Accepted so that scripts written for Claude Code run; it changes nothing
    #[arg(long, hide = true)]
    verbose: bool,
    /// Write a log of each request and refusal, without keys, and say where it is
    #[arg(long, global = true)]
    pub debug: bool,

    /// Go on with the last conversation in this directory
    #[arg(
        short = 'c',
        long = "continue",
        global = true,
        conflicts_with = "resume",
        help_heading = "Conversation"
    )]
    continue_: bool,
    /// Go on with a conversation, by its id or the start of it. Without an id, pick one from a
    /// list. One of Claude Code, Codex or pi, given by its id or its log, is copied
    #[arg(
        short,
        long,
        value_name = "ID",
        global = true,
        help_heading = "Conversation"
    )]
    resume: Option<Option<String>>,
    /// With --continue or --resume: work on a copy, and leave the original as it is
    #[arg(long, help_heading = "Conversation")]
    pub fork_session: bool,
    /// Work in the git worktree .claude/worktrees/NAME, which is made if need be
    #[arg(short, long, value_name = "NAME", help_heading = "Conversation")]
    pub worktree: Option<String>,
    /// Add to the system prompt
    #[arg(
        long,
        value_name = "TEXT",
        global = true,
        allow_hyphen_values = true,
        help_heading = "Conversation"
    )]
    append_system_prompt: Option<String>,

    /// sonnet, opus, haiku, fable, claude-*, gpt-*, or SERVICE/ID, where the service is anthropic,
    /// openai, chat, ollama, bedrock, mantle, vertex, foundry or azure
    #[arg(long, global = true, help_heading = "Model and context")]
    model: Option<String>,
    /// Models to finish a turn on, in order, if that one is overloaded or not served
    #[arg(
        long,
        value_name = "MODELS",
        value_delimiter = ',',
        help_heading = "Model and context"
    )]
    fallback_model: Vec<String>,
    /// How hard the model thinks
    #[arg(
        long,
        global = true,
        ignore_case = true,
        value_parser = EFFORTS,
        help_heading = "Model and context"
    )]
    effort: Option<String>,
    /// The model's window, if it is not what the model table says
    #[arg(
        long,
        value_name = "TOKENS",
        global = true,
        value_parser = parse_window,
        help_heading = "Model and context"
    )]
    context_window: Option<Tokens>,
    /// The prompt size that forces a cut, for this launch: auto, 200000, 500k or 1M
    #[arg(
        long,
        value_name = "VALUE",
        global = true,
        value_parser = parse_autocompact,
        help_heading = "Model and context"
    )]
    autocompact: Option<String>,
    /// economy cuts whenever that is cheaper; keep cuts only when the window is full
    #[arg(
        long,
        value_name = "POLICY",
        global = true,
        value_parser = ["economy", "keep"],
        help_heading = "Model and context"
    )]
    context_policy: Option<String>,

    /// Rules for what may run unasked, such as Edit,"Bash(cargo test *)"
    #[arg(
        long = "allowedTools",
        alias = "allowed-tools",
        value_name = "RULES",
        global = true,
        help_heading = "Permissions"
    )]
    allowed_tools: Vec<String>,
    /// Rules for what may never run
    #[arg(
        long = "disallowedTools",
        alias = "disallowed-tools",
        value_name = "RULES",
        global = true,
        help_heading = "Permissions"
    )]
    disallowed_tools: Vec<String>,
    /// Treat another directory as part of the project
    #[arg(long, value_name = "DIR", global = true, help_heading = "Permissions")]
    add_dir: Vec<String>,
    /// default, acceptEdits, plan, dontAsk or bypassPermissions
    #[arg(long, value_name = "MODE", global = true, help_heading = "Permissions")]
    permission_mode: Option<String>,
    /// The same as --permission-mode bypassPermissions
    #[arg(long, conflicts_with = "permission_mode", help_heading = "Permissions")]
    dangerously_skip_permissions: bool,
    /// For this launch, run this repository's hooks and MCP servers and use its allow rules and
    /// environment
    #[arg(long, global = true, help_heading = "Permissions")]
    trust: bool,
    /// Confine shell commands to writing in the project, with no network (Linux)
    #[arg(long, global = true, help_heading = "Permissions")]
    sandbox: bool,

    /// More settings, as a JSON file or JSON text
    #[arg(
        long,
        value_name = "FILE",
        global = true,
        help_heading = "Configuration"
    )]
    settings: Option<String>,
    /// More MCP servers, as a JSON file or JSON text
    #[arg(
        long,
        value_name = "FILE",
        global = true,
        help_heading = "Configuration"
    )]
    mcp_config: Vec<PathBuf>,

    #[command(flatten)]
    script: ScriptFlags,
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Serve an editor such as Zed or JetBrains, by the Agent Client Protocol on stdin and stdout
    Acp,
    /// Watch a scripted model fix a test through the real engine; needs no key
    Demo,
    /// Check the key, model, window, instructions, MCP servers and sandbox
    Doctor {
        /// Also hold a short real conversation, and compare predicted with billed cache reads. It
        /// costs a few cents
        #[arg(long)]
        live: bool,
    },
    /// Show each setting in force and where it comes from
    Config(ConfigArgs),
    /// List what is in the window, and what a compaction would do to it
    Context(ContextArgs),
    /// Show where a conversation's tokens and dollars went; also reads Claude Code's, Codex's and
    /// pi's logs
    Inspect(inspect::Args),
    /// Add, list or remove MCP servers, or sign in to one
    Mcp(McpArgs),
    /// List, export or prune conversations
    #[command(name = "conversations", visible_alias = "sessions")]
    Sessions(SessionsArgs),
    /// Show cost, hit rate and cache misses, by conversation and overall
    Stats(StatsArgs),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(name = "__confine", hide = true)]
    Confine(guard::sandbox::SandboxArgs),
}

impl Cli {
    pub fn is_headless(&self) -> bool {
        self.print
            || self.script.needs_headless()
            || !io::stdin().is_terminal()
            || !io::stdout().is_terminal()
    }

    /// Keeps the meaning that the flags have in `dirs`, for a launch that moves to a worktree.
    pub fn carry_over_from(&mut self, dirs: &Dirs) {
        self.trust |= guard::trust::is_remembered(dirs);
        let paths = self
            .add_dir
            .iter_mut()
            .chain(&mut self.settings)
            .chain(self.resume.iter_mut().flatten());
        for path in paths {
            let absolute = dirs.absolute(path);
            if absolute.exists() {
                *path = absolute.to_string_lossy().into_owned();
            }
        }
        for path in &mut self.mcp_config {
            let absolute = dirs.cwd.join(&path);
            if absolute.exists() {
                *path = absolute;
            }
        }
    }

    pub fn headless_options(&self) -> HeadlessOptions {
        self.script.headless_options(self.output_format)
    }

    /// What is wrong with the flags as a whole, if anything.
    pub fn conflict(&self) -> Option<&'static str> {
        let resumes = self.continue_ || self.resume.is_some();
        self.script
            .conflict(self.output_format, resumes && !self.fork_session)
    }

    pub fn front_end_options(&self) -> FrontEndOptions {
        FrontEndOptions {
            host: self.host_options(),
            start: self.start(),
            picks_conversation: self.picks_conversation(),
            prompt: self.prompt.clone(),
        }
    }

    pub fn picks_conversation(&self) -> bool {
        self.resume == Some(None)
    }

    pub fn start(&self) -> Start {
        let id = self.resume.clone().flatten();
        if id.is_none() && !self.continue_ {
            return Start::New;
        }
        Start::Resume {
            id,
            fork: self.fork_session,
        }
    }

    pub fn host_options(&self) -> Options {
        let permission_mode = if self.dangerously_skip_permissions {
            Some("bypassPermissions".to_owned())
        } else {
            self.permission_mode.clone()
        };
        self.script.added_to(Options {
            model: self.model.clone(),
            fallback_models: without_blanks(&self.fallback_model),
            effort: self.effort.clone(),
            context_policy: self.context_policy.clone(),
            permission_mode,
            allow_rules: split_rule_lists(&self.allowed_tools),
            deny_rules: split_rule_lists(&self.disallowed_tools),
            additional_dirs: self.add_dir.clone(),
            sandbox: self.sandbox,
            extra_settings: self.settings.clone(),
            context_window: self.context_window,
            autocompact: self.autocompact.clone(),
            append_system_prompt: self.append_system_prompt.clone(),
            mcp_config: self.mcp_config.clone(),
            max_turns: self.max_turns,
            max_budget: self.max_budget_usd,
            strict_cache: self.strict_cache,
            trust: self.trust,
            ..Options::default()
        })
    }
}

/// A flag may be given several times, each time with several rules.
fn split_rule_lists(lists: &[String]) -> Vec<String> {
    lists
        .iter()
        .flat_map(|list| project::split_rules(list))
        .collect()
}

/// The names in a list that may have spaces around its commas, or a comma too many.
fn without_blanks(names: &[String]) -> Vec<String> {
    let trimmed = names.iter().map(|name| name.trim().to_owned());
    trimmed.filter(|name| !name.is_empty()).collect()
}

fn parse_autocompact(text: &str) -> anyhow::Result<String> {
    text.parse::<project::window::WindowSize>()?;
    Ok(text.to_owned())
}

fn parse_dollars(text: &str) -> Result<Dollars, &'static str> {
    match text.trim_start_matches('$').parse::<f64>() {
        Ok(amount) if amount.is_finite() && amount > 0.0 => Ok(Dollars(amount)),
        _ => Err("expected an amount above zero, such as 2.50"),
    }
}
