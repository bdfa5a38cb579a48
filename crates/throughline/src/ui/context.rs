use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_args: Args, _cli: &crate::cli::Cli) -> Result<()> {
    bail!("not in this build")
}
