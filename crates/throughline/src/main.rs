//! Throughline, a coding agent. `docs/developers/architecture.md` says what each module is for, and which may
//! import which.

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

use std::io;
use std::process::ExitCode;

use anyhow::Result;

use crate::base::print::print_to_stderr;
use crate::cli::{Cli, Subcommand};

fn main() -> ExitCode {
    if base::process::keeper::is_requested() {
        return base::process::keeper::run();
    }
    match run(cli::parse()) {
        Ok(code) => code,
        // The reader has all that it wants, as in `throughline conversations | head`.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            print_to_stderr(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> Result<ExitCode> {
    // The sandbox confines only the thread that sets it up, so it comes before the runtime.
    if let Some(Subcommand::Confine(args)) = cli.subcommand {
        return guard::sandbox::exec(args);
    }
    if cli.debug {
        let log = base::debug_log::start(&base::dirs::Dirs::from_env()?.data)?;
        print_to_stderr(&format!("Debug log: {}", log.display()));
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = tokio::task::LocalSet::new().block_on(&runtime, cli::run(cli));
    // An interrupted search may still be running on another thread.
    runtime.shutdown_background();
    result
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
