//! Files that are shown as text made from them, and not as they are: notebooks and PDFs.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::base::process::{Capture, Running, as_displayed};

/// A book takes seconds.
const PDF_TIMEOUT: Duration = Duration::from_secs(60);
/// An output keeps this many lines at each end, so that a training log does not bury the code.
const OUTPUT_END_LINES: usize = 25;
const PAGE_BREAK: char = '\u{c}';

pub fn is_pdf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"%PDF-")
}

pub fn is_notebook(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb"))
}

/// The text of the PDF at the absolute `path`, with a heading for each page.
pub async fn pdf_text(path: &Path, name: &str) -> Result<String> {
    let mut command = Command::new("pdftotext");
    command
        .args(["-q", "-layout", "-enc", "UTF-8"])
        .arg(path)
        .arg("-");
    let running = match Running::spawn(command) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!(
                "{name} is a PDF, and reading one needs pdftotext (from poppler), which is not installed"
            )
        }
        started => started.context("cannot start pdftotext")?,
    };
    let mut capture = Capture::default();
    let finished = running.finish(|bytes| capture.push(bytes));
    let Ok(exit) = tokio::time::timeout(PDF_TIMEOUT, finished).await else {
        bail!("pdftotext took too long over {name}");
    };
    ensure!(
        exit? == 0,
        "pdftotext cannot read {name}; it may be damaged or encrypted"
    );
    let pages = capture.text();
    ensure!(
        !pages.trim().is_empty(),
        "{name} has no text in it; it may be a scan"
    );

    let mut text = String::new();
    for (number, page) in (1..).zip(pages.split_terminator(PAGE_BREAK)) {
        text += &format!("[page {number}]\n{}\n", page.trim_end());
    }
    Ok(text)
}

/// A notebook's cells and their outputs. `None` if it is not a notebook after all, so that it can
/// be read and mended as the text that it is.
pub fn notebook_text(bytes: &[u8]) -> Option<String> {
    let json = String::from_utf8_lossy(bytes);
    let notebook: Value = crate::base::json::parse(json.trim_start_matches('\u{feff}')).ok()?;
    let mut text = String::new();
    for (number, cell) in (1..).zip(notebook["cells"].as_array()?) {
        let kind = cell["cell_type"].as_str().unwrap_or("unknown");
        text += &format!(
            "[cell {number}: {kind}]\n{}\n",
            joined(&cell["source"]).trim_end()
        );
        for output in cell["outputs"].as_array().into_iter().flatten() {
            text += &format!(
                "[output]\n{}\n",
                both_ends(as_displayed(output_text(output)).trim_end(), number)
            );
        }
    }
    Some(text)
}

fn both_ends(output: &str, cell: usize) -> String {
    let lines: Vec<&str> = output.lines().collect();
    if lines.len() <= 3 * OUTPUT_END_LINES {
        return output.to_owned();
    }
    format!(
        "{}\n({} lines are not shown; they are in .cells[{}].outputs of the file's JSON)\n{}",
        lines[..OUTPUT_END_LINES].join("\n"),
        lines.len() - 2 * OUTPUT_END_LINES,
        cell - 1,
        lines[lines.len() - OUTPUT_END_LINES..].join("\n")
    )
}

fn output_text(output: &Value) -> String {
    if let Some(traceback) = output["traceback"].as_array() {
        let lines: Vec<&str> = traceback.iter().filter_map(Value::as_str).collect();
        if lines.is_empty() {
            return format!(
                "{}: {}",
                joined(&output["ename"]),
                joined(&output["evalue"])
            );
        }
        return lines.join("\n");
    }
    let Some(data) = output["data"].as_object() else {
        return joined(&output["text"]);
    };
    let shown = if data.contains_key("text/markdown") {
        "text/markdown"
    } else {
        "text/plain"
    };
    let mut text = joined(&output["data"][shown]);
    for media_type in data.keys() {
        if media_type != shown && media_type != "text/plain" {
            text += &format!("\n({media_type} is not shown)");
        }
    }
    text.trim_start_matches('\n').to_owned()
}

/// The format allows a text to be one string or a list of its lines.
fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}
