//! `throughline context`: what is in the window, without sending a request.

use std::rc::Rc;

use anyhow::Result;

use crate::base::print::{print_json, print_line};
use crate::frontends::headless::print_progress;
use crate::host::Options;
use crate::session;
use crate::session::protocol::{Start, Update};

#[derive(clap::Args)]
#[command(after_help = "It shows how a new conversation would start. \
                        With --continue or --resume, it shows that one.")]
pub struct ContextArgs {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: &ContextArgs, options: Options, start: Start) -> Result<()> {
    let host = super::load_host(options).await?;
    let preview = session::preview(Rc::clone(&host), start, |update| {
        if let Update::Notice(source, notice) = update {
            print_progress(&source, &notice);
        }
    });
    host.shut_down().await;
    let map = preview?;
    if args.json {
        print_json(&serde_json::to_value(map)?)?;
    } else {
        print_line(&map.to_string())?;
    }
    Ok(())
}
