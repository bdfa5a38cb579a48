//! The clipboard, through whichever of the usual programs is installed.

use std::io::{self, Write};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::TempPath;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::timeout;

const COPIERS: [&[&str]; 4] = [
    &["pbcopy"],
    &["wl-copy"],
    &["xclip", "-selection", "clipboard"],
    &["xsel", "--clipboard", "--input"],
];
const IMAGE_READERS: [&[&str]; 3] = [
    &["pngpaste", "-"],
    &["wl-paste", "--type", "image/png"],
    &[
        "xclip",
        "-selection",
        "clipboard",
        "-target",
        "image/png",
        "-out",
    ],
];
const PNG_SIGNATURE: &[u8] = b"\x89PNG";
/// The keyboard waits meanwhile.
const TIME_LIMIT: Duration = Duration::from_secs(3);

/// Returns what to tell the user.
pub async fn copy(text: &str) -> io::Result<&'static str> {
    for words in COPIERS {
        if let Ok(Ok(true)) = timeout(TIME_LIMIT, feed(command(words), text)).await {
            return Ok("Copied the last answer.");
        }
    }
    // This also works over SSH, but there is no telling whether the terminal has done it.
    write!(
        io::stdout(),
        "\x1b]52;c;{}\x1b\\",
        BASE64_STANDARD.encode(text)
    )?;
    Ok("Asked the terminal to copy the last answer.")
}

/// Returns whether the program succeeded.
async fn feed(mut command: Command, text: &str) -> io::Result<bool> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()?;
    if let Some(mut input) = child.stdin.take() {
        input.write_all(text.as_bytes()).await?;
    }
    Ok(child.wait().await?.success())
}

/// A file that holds the image on the clipboard.
pub async fn save_image() -> Result<TempPath> {
    for words in IMAGE_READERS {
        if let Ok(Ok(output)) = timeout(TIME_LIMIT, command(words).output()).await
            && output.stdout.starts_with(PNG_SIGNATURE)
        {
            let mut file = tempfile::Builder::new()
                .prefix("pasted-")
                .suffix(".png")
                .tempfile()?;
            file.write_all(&output.stdout)?;
            return Ok(file.into_temp_path());
        }
    }
    bail!("no image was found on the clipboard; reading one needs pngpaste, wl-paste or xclip")
}

fn command(words: &[&str]) -> Command {
    let mut command = Command::new(words[0]);
    command
        .args(&words[1..])
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    command
}
