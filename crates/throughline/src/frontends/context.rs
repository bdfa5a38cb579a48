//! `throughline context`.

use std::rc::Rc;

use anyhow::Result;

use super::{headless, print_json, say};
use crate::base::dirs::Dirs;
use crate::cli::Cli;

#[derive(clap::Args)]
#[command(
    after_help = "It shows how a new conversation would start. With --continue or --resume, it shows that one."
)]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, cli: &Cli) -> Result<()> {
    let listener = Rc::new(|source: &_, notice| headless::progress(source, &notice));
    let shared = super::load_unattended(Dirs::from_env()?, cli.options(), listener).await?;
    let map = shared.preview(cli.start());
    shared.host.shut_down().await;
    let map = map?;
    Ok(if args.json {
        print_json(&serde_json::to_value(map)?)
    } else {
        say(&map.to_string())
    }?)
}
