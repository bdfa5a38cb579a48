use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _cli: &crate::cli::Cli) -> Result<()> {
    bail!("not in this build")
}
