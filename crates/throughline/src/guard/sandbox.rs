use std::process::ExitCode;

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub fn exec(_args: Args) -> Result<ExitCode> {
    bail!("this build has no sandbox")
}
