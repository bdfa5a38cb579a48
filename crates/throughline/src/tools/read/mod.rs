//! `Read`: one unbroken range of a file's lines, or an image, a notebook or a PDF.

mod document;
mod picture;
mod scan;

use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use serde::Deserialize;
use serde_json::json;
use throughline_context::{Context, Effect, FileView, Image, Pager, Tool};
use tokio::sync::Semaphore;

use super::files::{self, MOST_LINE_CHARS};
use super::{Output, Scope, define, near_miss};
use crate::base::dirs::{Dirs, resolve};
use crate::base::text::{clip, counted};
use crate::store::Versions;
pub use document::is_notebook;
pub use picture::image;
use scan::Scan;

/// Nearly any source file, whole.
const DEFAULT_LINES: u64 = 2000;
/// A page that was not given a length goes on to the end of the file if that is only this far.
const FEW_LINES: u64 = 100;
/// Larger files are not copied just to be able to show a diff later.
const MOST_KEPT_BYTES: u64 = 1 << 20;
/// A file with a zero byte this near its start is taken for binary, much as git does.
const SNIFFED_BYTES: usize = 8192;
/// More than any text averages, so that a scan holds all that a page has room for.
const MOST_BYTES_PER_TOKEN: usize = 16;
/// More than a cut would ever restore of one file.
const MOST_RESTORED_BYTES: usize = 4 << 20;

/// A reply may ask for hundreds of reads. More than a few at once take memory and save no time.
static READS_AT_ONCE: Semaphore = Semaphore::const_new(4);

#[derive(Deserialize)]
pub struct Input {
    pub file_path: String,
    pub offset: Option<u64>,
    pub limit: Option<u64>,
}

impl Input {
    /// Some models fill in every parameter, with zero for those that they do not mean.
    fn limit(&self) -> Option<u64> {
        self.limit.filter(|&limit| limit > 0)
    }

    fn lines(&self) -> RangeInclusive<u64> {
        let first = self.offset.unwrap_or(1).max(1);
        first..=first.saturating_add(self.limit().unwrap_or(DEFAULT_LINES + FEW_LINES) - 1)
    }
}

enum Content {
    Picture(Image),
    Text(Scan),
    Notebook(String),
    Pdf,
}

pub fn tool() -> Tool {
    let properties = json!({
        "file_path": {"type": "string"},
        "offset": {"type": "integer", "description": "First line, from 1"},
        "limit": {"type": "integer", "description": "Number of lines"},
    });
    define(
        "Read",
        include_str!("../../prompts/tools/read.md"),
        &["file_path"],
        properties,
    )
}

pub async fn run(input: Input, scope: &Scope<'_>) -> Result<Output> {
    let path = resolve(&scope.dirs.absolute(&input.file_path));
    let name = scope.dirs.name(&path);
    if !path.exists() {
        let dirs = scope.dirs.clone();
        let filter = scope.guard.read_filter();
        let search = move || near_miss::no_such_file(&path, &dirs, &filter);
        bail!(tokio::task::spawn_blocking(search).await?);
    }
    let most_bytes = scope.context().range_allowance().0 as usize * MOST_BYTES_PER_TOKEN;
    if !document::is_notebook(&path)
        && let Some(unsaved) = scope.unsaved.text(&path).await
    {
        scope.transcript.versions().keep(unsaved.as_bytes())?;
        let scan = Scan::of(unsaved.as_bytes(), &name, input.lines(), most_bytes)?;
        let mut output = show(&input, &name, &scan, scope.context())?;
        output.outcome.text += "(With the user's unsaved changes, which commands do not see.)";
        return Ok(output);
    }
    let content = {
        let _turn = READS_AT_ONCE.acquire().await?;
        let path = path.clone();
        let name = name.clone();
        let lines = input.lines();
        let versions = scope.transcript.versions();
        let work = move || load(&path, &name, lines, most_bytes, &versions);
        tokio::task::spawn_blocking(work).await??
    };
    match content {
        Content::Picture(picture) => Ok(Output::picture(&name, picture)),
        Content::Text(scan) => show(&input, &name, &scan, scope.context()),
        Content::Notebook(text) => show_document(&input, &name, &text, scope.context()),
        Content::Pdf => {
            let text = document::pdf_text(&path, &name).await?;
            show_document(&input, &name, &text, scope.context())
        }
    }
}

/// The lines of `old` as they are on disk. Edits may have moved them, so the range widens by the
/// change in the file's length.
pub fn again(old: &FileView, dirs: &Dirs) -> Option<(FileView, String)> {
    let path = resolve(&dirs.absolute(&old.path));
    let name = dirs.name(&path);
    let scan_of = |lines| Scan::of(open(&path, &name)?, &name, lines, MOST_RESTORED_BYTES);
    let mut scan = scan_of(old.first..=old.last).ok()?;
    let mut first = old.first;
    if scan.total_lines != old.lines {
        let removed = old.lines.saturating_sub(scan.total_lines);
        let added = scan.total_lines.saturating_sub(old.lines);
        first = first.saturating_sub(removed).max(1);
        scan = scan_of(first..=old.last.saturating_add(added)).ok()?;
    }
    let has_become_binary = scan.lines.iter().any(|line| line.contains('\0'));
    if has_become_binary || first > scan.total_lines.max(1) {
        return None;
    }
    let text = numbered(&scan, first).collect::<String>() + &remarks(&scan, scan.lines.len());
    Some((view(&name, &scan, first, scan.lines.len()), text))
}

fn open(path: &Path, name: &str) -> Result<File> {
    files::open(path, name)?.with_context(|| format!("{name} does not exist"))
}

fn load(
    path: &Path,
    name: &str,
    lines: RangeInclusive<u64>,
    most_bytes: usize,
    versions: &Versions,
) -> Result<Content> {
    let file = open(path, name)?;
    let size = file.metadata()?.len().min(MOST_KEPT_BYTES);
    let mut start = Vec::with_capacity(size as usize + 1);
    let read_on = |most: u64, bytes: &mut Vec<u8>| {
        let read = (&file).take(most).read_to_end(bytes);
        read.with_context(|| format!("cannot read {name}"))
    };
    read_on(MOST_KEPT_BYTES + 1, &mut start)?;
    if document::is_pdf(&start) {
        return Ok(Content::Pdf);
    }
    if picture::media_type(&start).is_some() || document::is_notebook(path) {
        read_on(files::MOST_FILE_BYTES, &mut start)?;
    }
    if document::is_notebook(path)
        && let Some(text) = document::notebook_text(&start)
    {
        return Ok(Content::Notebook(text));
    }
    if let Some(picture) = image(name, &start)? {
        return Ok(Content::Picture(picture));
    }
    ensure!(
        !start[..start.len().min(SNIFFED_BYTES)].contains(&0),
        "{name} is binary or not UTF-8; inspect it with Bash"
    );
    let scan = if start.len() as u64 <= MOST_KEPT_BYTES {
        let scan = Scan::of(start.as_slice(), name, lines, most_bytes)?;
        versions.keep_in_background(start);
        scan
    } else {
        Scan::of(start.as_slice().chain(&file), name, lines, most_bytes)?
    };
    Ok(Content::Text(scan))
}

/// As many of the scanned lines as this round has room for.
fn show(input: &Input, name: &str, scan: &Scan, context: &Context) -> Result<Output> {
    let first = *input.lines().start();
    let mut pager = match input.limit() {
        Some(_) => Pager::for_range(context),
        None => Pager::for_file(context),
    };
    let count = fill_page(&mut pager, input, name, scan)?;
    let view = view(name, scan, first, count);
    let last = view.last;
    if context.holds(&view) {
        let text = format!("Unchanged: lines {first}-{last} of {name} are as shown above.");
        return Ok(Output::text(text).with_effect(Effect::Unchanged(view)));
    }
    let text = pager.into_text() + &footer(input, scan, count);
    Ok(Output::text(text).with_effect(Effect::Read(view)))
}

/// A page of the text that was made from a file. Those are not the file's own lines, so it does
/// not count as a read of the file.
fn show_document(input: &Input, name: &str, text: &str, context: &Context) -> Result<Output> {
    let scan = Scan::of(text.as_bytes(), name, input.lines(), usize::MAX)?;
    let mut pager = Pager::for_result(context);
    let count = fill_page(&mut pager, input, name, &scan)?;
    Ok(Output::text(
        pager.into_text() + &footer(input, &scan, count),
    ))
}

/// Adds the scanned lines that there is room for, and returns how many that is.
fn fill_page(pager: &mut Pager, input: &Input, name: &str, scan: &Scan) -> Result<usize> {
    let (first, last_wanted) = input.lines().into_inner();
    let total = scan.total_lines;
    ensure!(
        first <= total.max(1),
        "{name} has only {}",
        counted(total as usize, "line")
    );
    let lines: Vec<String> = numbered(scan, first).collect();
    let page_length = input.limit().unwrap_or(DEFAULT_LINES) as usize;
    let mut count = 0;
    for line in lines.iter().take(page_length) {
        if !pager.push(line) {
            break;
        }
        count += 1;
    }
    // Another call for the last few lines would cost more than they do.
    let end = if input.limit().is_some() {
        last_wanted.min(total)
    } else {
        total
    };
    let is_scanned_to_the_end = first + lines.len() as u64 > end;
    if is_scanned_to_the_end && pager.push_remainder(&lines[count..].concat()) {
        count = lines.len();
    }
    Ok(count)
}

/// What follows a page of `count` lines: how much is missing, and how to get it.
fn footer(input: &Input, scan: &Scan, count: usize) -> String {
    let (first, last_wanted) = input.lines().into_inner();
    let last = first + count as u64 - 1;
    let total = scan.total_lines;
    let mut text = String::new();
    if last < total && (input.limit().is_none() || last < last_wanted) {
        let next = last + 1;
        text += &format!("(Lines {first}-{last} of {total}. Continue with offset={next}.)\n");
    }
    text + &remarks(scan, count)
}

fn numbered(scan: &Scan, first: u64) -> impl Iterator<Item = String> {
    let lines = scan.lines.iter().zip(first..);
    lines.map(|(line, number)| format!("{number}\t{}\n", clip(line, MOST_LINE_CHARS)))
}

fn view(name: &str, scan: &Scan, first: u64, count: usize) -> FileView {
    let last = first + count as u64 - 1;
    FileView::new(name, &scan.digest, first..=last, scan.total_lines)
}

/// What the first `count` scanned lines do not say for themselves.
fn remarks(scan: &Scan, count: usize) -> String {
    let is_clipped = |line: &String| clip(line, MOST_LINE_CHARS) != *line;
    if scan.total_lines == 0 {
        "(The file is empty.)".to_owned()
    } else if scan.lines[..count].iter().any(is_clipped) {
        format!(
            "(Lines ending in … go on past {MOST_LINE_CHARS} characters; see the rest with Grep \
             or `cut -c`.)"
        )
    } else {
        String::new()
    }
}
