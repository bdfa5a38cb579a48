//! `throughline inspect`: where a conversation's tokens and dollars went.
//!
//! An importer turns a file into a [`Log`](log::Log), which is the same for every agent. A
//! [`Timeline`] works out each call's window and bill, and a [`Summary`] adds them up for the
//! terminal, for `--json` and for the page.

mod cache;
mod import;
mod log;
mod page;
mod replay;
mod summary;
mod text;
mod timeline;

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use throughline_context::Tokens;

use self::summary::Summary;
use self::timeline::Timeline;
use crate::base::dirs::{self, Dirs};
use crate::base::text::inert;
use crate::guard::trust;
use crate::project::settings::Settings;
use crate::store::{TRANSCRIPT_FILE, sessions};
use crate::transport::ModelTable;

#[derive(clap::Args)]
pub struct Args {
    /// A log of Throughline, Claude Code, Codex or pi, or the id of a conversation; the latest here
    /// if left out
    log: Option<PathBuf>,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    /// Also write a self-contained page for exploring the window, call by call
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also estimate the bill under each context policy, by running the conversation through the
    /// engine
    #[arg(long)]
    replay: bool,
    #[arg(from_global)]
    resume: Option<String>,
    #[arg(from_global)]
    context_window: Option<Tokens>,
    #[arg(from_global)]
    settings: Option<String>,
    #[arg(from_global)]
    trust: bool,
}

pub fn run(args: Args) -> Result<()> {
    let dirs = Dirs::from_env()?;
    let trusted = args.trust || trust::is_remembered(&dirs);
    let settings = Settings::load(&dirs, json!({}), args.settings.as_deref(), trusted)?;
    let models = ModelTable::new(settings.trusted_layers().map(|layer| &layer.values))?;
    // `inspect --html LOG` is an easy slip.
    if let Some(html) = &args.html {
        ensure!(
            html.extension()
                .is_none_or(|end| !end.eq_ignore_ascii_case("jsonl")),
            not_a_page(html)
        );
    }
    let path = locate(args.log.or(args.resume.map(PathBuf::from)), &dirs)?;

    let log = import::read(&path, &models)?;
    let timelines: Vec<_> = log.threads.iter().map(Timeline::new).collect();
    let mut summary = Summary::new(&log, &timelines);
    summary.replay = args
        .replay
        .then(|| replay::estimate(&timelines, args.context_window));

    let mut output = if args.json {
        serde_json::to_string(&summary)?
    } else {
        text::render(&summary)
    };
    if let Some(html) = &args.html {
        save(&page::render(&summary, &timelines), html, &path)?;
        if !args.json {
            output += &format!("\n\nWrote {}", html.display());
        }
    }
    Ok(writeln!(io::stdout(), "{}", inert(&output))?)
}

/// Writes the page for the conversation in `log` to `html`.
pub fn write_report(log: &Path, html: &Path) -> Result<()> {
    let conversation = import::read(log, &ModelTable::new([])?)?;
    let timelines: Vec<_> = conversation.threads.iter().map(Timeline::new).collect();
    save(
        &page::render(&Summary::new(&conversation, &timelines), &timelines),
        html,
        log,
    )
}

fn locate(given: Option<PathBuf>, dirs: &Dirs) -> Result<PathBuf> {
    let is_id = |id: &&str| !id.is_empty() && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let Some(path) = given else {
        return Ok(sessions::latest(dirs)?.transcript());
    };
    if path.is_dir() {
        let transcript = path.join(TRANSCRIPT_FILE);
        ensure!(
            transcript.exists(),
            "{} is a directory: name one .jsonl log",
            path.display()
        );
        return Ok(transcript);
    }
    match path.to_str().filter(is_id) {
        Some(id) if !path.exists() => Ok(sessions::find(dirs, id)?.transcript()),
        _ => Ok(path),
    }
}

/// The page quotes the conversation, so it is as private as a transcript.
fn save(page: &str, html: &Path, log: &Path) -> Result<()> {
    let real = |path: &Path| {
        std::path::absolute(path)
            .map(|path| dirs::resolve(&path))
            .ok()
    };
    ensure!(real(html) != real(log), not_a_page(html));
    let file = OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(html);
    file.and_then(|mut file| file.write_all(page.as_bytes()))
        .with_context(|| format!("cannot write {}", html.display()))
}

fn not_a_page(path: &Path) -> String {
    format!(
        "{} is a log; --html takes the page to write, such as report.html",
        path.display()
    )
}
