//! The command line: its flags, and the subcommands that report on things rather than hold a
//! conversation.

mod config;
mod context;
mod doctor;
mod flags;
mod live_check;
mod mcp;
mod parsing;
mod script_flags;
mod sessions;
mod stats;

use std::io::{self, Write};
use std::process::ExitCode;
use std::rc::Rc;

use anyhow::Result;
use clap::CommandFactory;
pub use flags::{Cli, Subcommand};
pub use parsing::parse;

use crate::base::dirs::Dirs;
use crate::base::print::print_to_stderr;
use crate::frontends::{acp, headless, terminal};
use crate::guard::trust;
use crate::host::{Host, Options};
use crate::project::worktree::Worktree;
use crate::{demo, inspect};

/// Does what the command line asks for.
pub async fn run(mut cli: Cli) -> Result<ExitCode> {
    let Some(name) = cli.worktree.take() else {
        return run_here(cli).await;
    };
    let dirs = Dirs::from_env()?;
    let worktree = Worktree::open(&dirs, &name)?;
    cli.carry_over_from(&dirs);
    std::env::set_current_dir(worktree.counterpart(&dirs))?;
    let outcome = run_here(cli).await;
    if let Some(kept) = worktree.close() {
        print_to_stderr(&kept);
    }
    outcome
}

async fn run_here(mut cli: Cli) -> Result<ExitCode> {
    let Some(subcommand) = cli.subcommand.take() else {
        return if cli.is_headless() {
            headless::run(cli.front_end_options(), cli.headless_options()).await
        } else {
            terminal::run(cli.front_end_options()).await
        };
    };
    match subcommand {
        Subcommand::Acp => return acp::run(cli.host_options()).await,
        Subcommand::Doctor { live } => {
            let code = doctor::run(cli.host_options()).await?;
            if !live || code != ExitCode::SUCCESS {
                return Ok(code);
            }
            return live_check::run(cli.host_options()).await;
        }
        Subcommand::Demo => demo::run().await?,
        Subcommand::Config(args) => config::run(&args, &cli.host_options())?,
        Subcommand::Context(args) => context::run(&args, cli.host_options(), cli.start()).await?,
        Subcommand::Inspect(args) => inspect::run(args)?,
        Subcommand::Mcp(args) => mcp::run(args, cli.host_options()).await?,
        Subcommand::Sessions(args) => sessions::run(args)?,
        Subcommand::Stats(args) => stats::run(&args)?,
        Subcommand::Completions { shell } => print_completions(shell)?,
        Subcommand::Confine(_) => unreachable!("`main` runs it, before there is any other thread"),
    }
    Ok(ExitCode::SUCCESS)
}

fn print_completions(shell: clap_complete::Shell) -> io::Result<()> {
    // Writing straight to a closed pipe would make the generator panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "throughline", &mut script);
    io::stdout().write_all(&script)
}

/// A subcommand never asks about trust. It goes by the flag, or by an earlier answer.
fn is_trusted(dirs: &Dirs, options: &Options) -> bool {
    options.trust || trust::is_remembered(dirs)
}

async fn load_host(options: Options) -> Result<Rc<Host>> {
    let dirs = Dirs::from_env()?;
    let trusted = is_trusted(&dirs, &options);
    Host::load(dirs, options, trusted).await
}
