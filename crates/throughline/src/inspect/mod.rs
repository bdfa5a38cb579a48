//! `throughline inspect`: where a conversation's tokens and dollars went.
//!
//! An importer turns a file into a [`Log`](log::Log), which is the same for every agent. A
//! [`Timeline`] works out each call's window and bill, and [`Sums`](sums::Sums) add those up. A
//! [`Summary`] of one log or an [`Overview`] of many then goes to the terminal, to `--json` and to
//! the page.

mod advice;
mod bill;
mod cache;
mod figures;
pub mod find;
pub mod foreign;
#[cfg(fuzzing)]
pub mod fuzzing;
mod glossary;
pub mod import;
mod labels;
pub mod log;
mod overview;
mod page;
mod period;
mod replay;
mod summary;
mod sums;
mod survey;
mod text;
mod timeline;

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use throughline_context::Tokens;

use self::import::LogReader;
use self::log::Keep;
use self::overview::Overview;
use self::period::{Counting, NamedDays, Period};
use self::summary::Summary;
use self::sums::Replaying;
use self::survey::Surveyor;
use self::timeline::Timeline;
use crate::base::dirs::Dirs;
use crate::base::text::inert;
use crate::guard::trust;
use crate::project::settings::Settings;
use crate::store::{TRANSCRIPT_FILE, sessions};
use crate::transport::ModelTable;

#[derive(clap::Args)]
pub struct Args {
    /// Logs of Throughline, Claude Code, Codex or pi, folders of them, or ids of conversations; the
    /// latest conversation here if left out
    #[arg(value_name = "PATH")]
    logs: Vec<PathBuf>,
    /// Read every log that Throughline, Claude Code, Codex and pi keep for you
    #[arg(long)]
    all: bool,
    /// Count only calls from this day (2026-11-30), month (2026-11) or number of days ago (30d) on
    #[arg(long, value_name = "DATE", value_parser = NamedDays::parse)]
    since: Option<NamedDays>,
    /// Count only calls up to the end of this day or month
    #[arg(long, value_name = "DATE", value_parser = NamedDays::parse)]
    until: Option<NamedDays>,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    /// Also write a self-contained page for exploring the window call by call, or an overview of
    /// several logs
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
    let period = Period::new(args.since, args.until)?;
    let selection = select(&args, &dirs)?;
    let rendered = match &selection {
        LogSelection::One(path) => inspect_one(path, &args, &models, period)?,
        LogSelection::Many(paths) => inspect_many(paths.clone(), &args, &models, period)?,
    };

    let mut output = rendered.output;
    if let (Some(html), Some(page)) = (&args.html, &rendered.page) {
        save(page, html)?;
        if !args.json {
            output += &format!("\n\nWrote {}", html.display());
        }
    }
    Ok(writeln!(io::stdout(), "{}", inert(&output))?)
}

/// Writes the page for the conversation in `log` to `html`.
pub fn write_report(log: &Path, html: &Path) -> Result<()> {
    let log = LogReader::new(&ModelTable::new([])?, Keep::Text).read(log)?;
    let timelines = timelines_of(&log, Period::default());
    let summary = Summary::new(&log, &timelines, Replaying::No);
    save(&page::one_log(&summary, &timelines), html)
}

impl Args {
    fn replaying(&self) -> Replaying {
        if self.replay {
            Replaying::Yes {
                window: self.context_window,
            }
        } else {
            Replaying::No
        }
    }
}

/// A folder gives an overview however few logs it holds, so that a script can rely on the form.
enum LogSelection {
    One(PathBuf),
    Many(Vec<PathBuf>),
}

struct RenderedReport {
    /// For standard output.
    output: String,
    page: Option<String>,
}

fn inspect_one(
    path: &Path,
    args: &Args,
    models: &ModelTable,
    period: Period,
) -> Result<RenderedReport> {
    let keep = if args.replay || args.html.is_some() {
        Keep::Text
    } else {
        Keep::Sizes
    };
    let reader = LogReader::new(models, keep);
    let log = if path.exists() && !path.is_file() {
        // A log is read more than once, which a pipe does not allow.
        let folder = tempfile::tempdir()?;
        let copy = folder.path().join(path.file_name().unwrap_or_default());
        io::copy(&mut File::open(path)?, &mut File::create(&copy)?)?;
        reader.read(&copy)?
    } else {
        reader.read(path)?
    };
    let timelines = timelines_of(&log, period);
    let summary = Summary::new(&log, &timelines, args.replaying());
    let output = if args.json {
        serde_json::to_string(&summary)?
    } else {
        text::one_log(&summary, period)
    };
    let page = args
        .html
        .is_some()
        .then(|| page::one_log(&summary, &timelines));
    Ok(RenderedReport { output, page })
}

fn timelines_of(log: &log::Log, period: Period) -> Vec<Timeline<'_>> {
    let counting = Counting {
        period,
        ..Counting::default()
    };
    let threads = log.threads.iter();
    threads
        .map(|thread| Timeline::new(thread, &counting))
        .collect()
}

fn inspect_many(
    paths: Vec<PathBuf>,
    args: &Args,
    models: &ModelTable,
    period: Period,
) -> Result<RenderedReport> {
    let keep = if args.replay { Keep::Text } else { Keep::Sizes };
    let reader = LogReader::new(models, keep);
    let survey = Surveyor::new(&reader, period, args.replaying()).survey(paths);
    if survey.logs.is_empty() && !survey.skipped.is_empty() {
        let errors: Vec<_> = survey.skipped.into_iter().map(|log| log.error).collect();
        bail!("none of the logs can be read:\n{}", errors.join("\n"));
    }
    let overview = Overview::new(survey);
    let output = if args.json {
        serde_json::to_string(&overview)?
    } else {
        text::many_logs(&overview, period)
    };
    let page = args.html.is_some().then(|| page::many_logs(&overview));
    Ok(RenderedReport { output, page })
}

fn select(args: &Args, dirs: &Dirs) -> Result<LogSelection> {
    // `inspect --html LOG` is an easy slip.
    if let Some(html) = &args.html {
        ensure!(!find::is_named_as_log(html), not_a_page(html));
    }
    let mut given = args.logs.clone();
    if given.is_empty() && !args.all {
        given.push(match &args.resume {
            Some(id) => PathBuf::from(id),
            None => sessions::latest(dirs)?.transcript(),
        });
    }
    let mut is_overview = args.all || given.len() > 1;
    let mut paths = Vec::new();
    for path in given {
        let path = locate(path, dirs)?;
        if path.is_dir() {
            let found = find::under(&path);
            ensure!(!found.is_empty(), "{} holds no .jsonl logs", path.display());
            paths.extend(found);
            is_overview = true;
        } else {
            paths.push(path);
        }
    }
    if args.all {
        paths.extend(find::everywhere(dirs));
        ensure!(!paths.is_empty(), found_nothing(dirs));
    }
    if let Some(html) = &args.html
        && let Ok(page) = html.canonicalize()
    {
        let is_the_page = |log: &PathBuf| log.canonicalize().is_ok_and(|log| log == page);
        ensure!(!paths.iter().any(is_the_page), not_a_page(html));
    }
    if is_overview {
        Ok(LogSelection::Many(paths))
    } else {
        Ok(LogSelection::One(paths.remove(0)))
    }
}

/// The transcript of a conversation that is named by its id or its folder, or else `path` itself.
fn locate(path: PathBuf, dirs: &Dirs) -> Result<PathBuf> {
    let is_id = |id: &&str| !id.is_empty() && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let transcript = path.join(TRANSCRIPT_FILE);
    if transcript.exists() {
        return Ok(transcript);
    }
    match path.to_str().filter(is_id) {
        Some(id) if !path.exists() => Ok(sessions::find(dirs, id)?.transcript()),
        _ => Ok(path),
    }
}

fn found_nothing(dirs: &Dirs) -> String {
    let mut message = format!("found no logs in {}", dirs.data.display());
    for folder in find::other_agents_folders(dirs) {
        message += &format!(", {}", folder.display());
    }
    message
}

/// The page quotes the conversation, so it is as private as a transcript.
fn save(page: &str, html: &Path) -> Result<()> {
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
