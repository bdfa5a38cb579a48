use std::process::ExitCode;

use anyhow::{Result, bail};

pub async fn run(_cli: &crate::cli::Cli) -> Result<ExitCode> {
    bail!("not in this build")
}
