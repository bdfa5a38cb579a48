//! Throughline, a coding agent. Imports point one way: `frontends`, then `agent`, then the rest, then `base`.

mod agent;
mod base;
mod cli;
mod demo;
mod frontends;
mod guard;
mod hooks;
mod host;
mod inspect;
mod project;
mod session;
mod store;
mod tools;
mod transport;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::cli::{Cli, Command};

fn main() -> ExitCode {
    if base::process::keeper::is_requested() {
        return base::process::keeper::run();
    }
    match start(Cli::parse()) {
        Ok(code) => code,
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            let _ = writeln!(
                io::stderr(),
                "error: {}",
                base::text::inert(&format!("{error:#}"))
            );
            ExitCode::FAILURE
        }
    }
}

fn start(cli: Cli) -> Result<ExitCode> {
    if let Some(Command::Confine(args)) = cli.command {
        return guard::sandbox::exec(args);
    }
    if cli.debug {
        let log = base::debug_log::start(&base::dirs::Dirs::from_env()?.data)?;
        writeln!(io::stderr(), "Debug log: {}", log.display())?;
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = tokio::task::LocalSet::new().block_on(&runtime, run(cli));
    // An interrupted search may still be running on another thread.
    runtime.shutdown_background();
    result
}

async fn run(mut cli: Cli) -> Result<ExitCode> {
    match cli.command.take() {
        None if cli.is_headless() => return frontends::headless::run(&cli).await,
        None => return frontends::terminal::run(&cli).await,
        Some(Command::Doctor) => return frontends::doctor::run(&cli).await,
        Some(Command::Demo(args)) => demo::run(args).await?,
        Some(Command::Config(args)) => frontends::config::run(args, &cli)?,
        Some(Command::Context(args)) => frontends::context::run(args, &cli).await?,
        Some(Command::Inspect(args)) => inspect::run(args)?,
        Some(Command::Sessions(args)) => frontends::sessions::run(args)?,
        Some(Command::Stats(args)) => frontends::stats::run(args)?,
        Some(Command::Confine(_)) => {
            unreachable!("`start` runs it, before there is any other thread")
        }
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "throughline", &mut script);
            io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
