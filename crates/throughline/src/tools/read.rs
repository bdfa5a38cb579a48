use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use base64::Engine;
use imagesize::ImageType;
use serde::Deserialize;
use serde_json::json;
use throughline_context::{Context, Effect, FileView, Image, Tokens, Tool};

use super::files::Loaded;
use super::{Output, Scope, define};
use crate::base::digest;
use crate::base::dirs::Dirs;
use crate::base::text::{clip, counted};

const DEFAULT_LINES: u64 = 2000;
const MOST_LINE_CHARS: usize = 2000;
/// Five megabytes once in base64, the lowest limit among providers.
const MOST_IMAGE_BYTES: usize = 3_750_000;
const MOST_IMAGE_PIXELS: usize = 8000;
/// Larger files are not copied just to be able to show a diff later.
const MOST_KEPT_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
pub struct Input {
    pub file_path: String,
    pub offset: Option<u64>,
    pub limit: Option<u64>,
}

pub fn tool() -> Tool {
    let properties = json!({
        "file_path": {"type": "string"},
        "offset": {"type": "integer", "description": "First line, from 1"},
        "limit": {"type": "integer", "description": "Number of lines"},
    });
    define(
        "Read",
        include_str!("../prompts/tools/read.md"),
        &["file_path"],
        properties,
    )
}

pub async fn run(input: Input, scope: &Scope<'_>) -> Result<Output> {
    let (dirs, given) = (scope.dirs.clone(), input.file_path);
    let file = tokio::task::spawn_blocking(move || Loaded::new(&dirs, &given)).await??;
    let bytes = file.existing()?;
    if let Some(picture) = image(&file.name, bytes)? {
        let mut output = Output::text(format!(
            "{}: {}x{} pixels",
            file.name, picture.width, picture.height
        ));
        output.outcome.images.push(picture);
        return Ok(output);
    }
    let first = input.offset.unwrap_or(1).max(1);
    let (view, text) = page(
        &file,
        first,
        input.limit.filter(|&limit| limit > 0),
        scope.context(),
    )?;
    if scope.context().holds(&view) {
        let text = format!(
            "Unchanged: lines {}-{} of {} are as shown above.",
            view.first, view.last, view.path
        );
        return Ok(Output::text(text).with_effect(Effect::Unchanged(view)));
    }
    if bytes.len() <= MOST_KEPT_BYTES {
        scope.transcript.versions().keep(bytes)?;
    }
    Ok(Output::text(text).with_effect(Effect::Read(view)))
}

/// The lines of `old` as they are now. Edits may have moved them, so the range widens by the change in length.
pub fn again(old: &FileView, dirs: &Dirs) -> Option<(FileView, String)> {
    let file = Loaded::new(dirs, &old.path).ok()?;
    let lines = String::from_utf8_lossy(file.bytes.as_deref()?)
        .lines()
        .count() as u64;
    let first = old
        .first
        .saturating_sub(old.lines.saturating_sub(lines))
        .max(1);
    let last = old.last.saturating_add(lines.saturating_sub(old.lines));
    lines_within(&file, first, last, |_| true, false).ok()
}

/// One unbroken range that fits the round's allowance.
fn page(
    file: &Loaded,
    first: u64,
    limit: Option<u64>,
    context: &Context,
) -> Result<(FileView, String)> {
    let mut left = context.read_allowance().times(0.95) - Tokens(40);
    let affordable = |line: &str| {
        let cost = context.estimate(line);
        (cost <= left).then(|| left = left - cost).is_some()
    };
    lines_within(
        file,
        first,
        first.saturating_add(limit.unwrap_or(DEFAULT_LINES) - 1),
        affordable,
        limit.is_none(),
    )
}

fn lines_within(
    file: &Loaded,
    first: u64,
    last: u64,
    mut affordable: impl FnMut(&str) -> bool,
    wanted_all: bool,
) -> Result<(FileView, String)> {
    let bytes = file.existing()?;
    ensure!(
        !bytes[..bytes.len().min(8192)].contains(&0),
        "{} is binary or not UTF-8; inspect it with Bash",
        file.name
    );
    let content = String::from_utf8_lossy(bytes);
    let total = content.lines().count() as u64;
    ensure!(
        first <= total.max(1),
        "{} has only {}",
        file.name,
        counted(total as usize, "line")
    );
    let (mut text, mut shown, mut clipped) = (String::new(), first - 1, false);
    for (number, line) in (1..=last)
        .zip(content.trim_start_matches('\u{feff}').lines())
        .skip(shown as usize)
    {
        let start = clip(line, MOST_LINE_CHARS);
        let numbered = format!("{number}\t{start}\n");
        if !affordable(&numbered) && number > first {
            break;
        }
        clipped |= start != line;
        text += &numbered;
        shown = number;
    }
    if total == 0 {
        text += "(The file is empty.)";
    } else if shown < total && (wanted_all || shown < last) {
        let _ = writeln!(
            text,
            "(Lines {first}-{shown} of {total}. Continue with offset={}.)",
            shown + 1
        );
    }
    if clipped {
        let _ = write!(
            text,
            "(Lines ending in … go on past {MOST_LINE_CHARS} characters; see the rest with Grep or `cut -c`.)"
        );
    }
    Ok((
        FileView::new(&file.name, digest(bytes), first..=shown, total),
        text,
    ))
}

/// The picture in `bytes`, or `None` if they are not one.
pub fn image(name: &str, bytes: &[u8]) -> Result<Option<Image>> {
    let media_type = match imagesize::image_type(bytes) {
        Ok(ImageType::Png) => "image/png",
        Ok(ImageType::Jpeg) => "image/jpeg",
        Ok(ImageType::Gif) => "image/gif",
        Ok(ImageType::Webp) => "image/webp",
        _ if bytes.starts_with(b"%PDF-") => {
            bail!("{name} is a PDF; extract its text with Bash, for example pdftotext")
        }
        _ => return Ok(None),
    };
    let Ok(size) = imagesize::blob_size(bytes) else {
        bail!("{name} is a damaged image")
    };
    ensure!(
        bytes.len() <= MOST_IMAGE_BYTES && size.width.max(size.height) <= MOST_IMAGE_PIXELS,
        "{name} is {}x{} pixels in {} bytes; the limits are {MOST_IMAGE_PIXELS} pixels a side and {MOST_IMAGE_BYTES} bytes. \
         Make a smaller copy.",
        size.width,
        size.height,
        bytes.len()
    );
    let data = base64::engine::general_purpose::STANDARD.encode(bytes);
    Ok(Some(Image::new(
        media_type,
        data,
        size.width as u32,
        size.height as u32,
    )))
}
