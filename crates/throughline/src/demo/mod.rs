use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_args: Args) -> Result<()> {
    bail!("not in this build")
}
