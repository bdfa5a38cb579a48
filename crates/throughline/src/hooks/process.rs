//! Runs one hook, within a limit on its output.

use std::pin::pin;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::{FutureExt, try_join};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::base::process::Group;

/// Far more than any hook has to say, and little enough to hold in memory.
pub const MOST_BYTES: u64 = 16 << 20;
/// A daemon that the hook has started may hold its pipes open for ever.
const LAST_OUTPUT_PATIENCE: Duration = Duration::from_millis(200);

pub struct HookExit {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl HookExit {
    /// The answer of a hook that is no process, as if one had printed it.
    pub fn printing(stdout: &str) -> Self {
        Self {
            code: 0,
            stdout: text(stdout.as_bytes()),
            stderr: String::new(),
        }
    }
}

/// Dropping the future ends the process. The error completes the sentence "the hook ...".
pub async fn run(mut command: Command, input: String) -> Result<HookExit> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let group = Group::spawn(command).context("could not be started")?;
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    let code = communicate(group, input, &mut stdout, &mut stderr).await?;
    Ok(HookExit {
        code,
        stdout: text(&stdout),
        stderr: text(&stderr),
    })
}

/// Feeds the hook and collects its output until it exits. Returns its exit code.
async fn communicate(
    mut group: Group,
    input: String,
    stdout: &mut Vec<u8>,
    stderr: &mut Vec<u8>,
) -> Result<i32> {
    let mut in_pipe = group.child.stdin.take().context("has no pipes")?;
    let out_pipe = group.child.stdout.take().context("has no pipes")?;
    let err_pipe = group.child.stderr.take().context("has no pipes")?;
    let feed = async move {
        // A hook need not read its input.
        let _ = in_pipe.write_all(input.as_bytes()).await;
    };
    let mut feed = pin!(feed.fuse());
    let mut collect = pin!(try_join(read(out_pipe, stdout), read(err_pipe, stderr)).fuse());
    let mut is_collected = false;
    let status = loop {
        tokio::select! {
            () = &mut feed => {}
            result = &mut collect => {
                result?;
                is_collected = true;
            }
            status = group.child.wait() => break status?,
        }
    };
    // This ends whatever the hook left running.
    drop(group);
    if !is_collected && let Ok(result) = timeout(LAST_OUTPUT_PATIENCE, collect).await {
        result?;
    }
    status
        .code()
        .with_context(|| format!("was ended by {status}"))
}

async fn read(pipe: impl AsyncRead + Unpin, bytes: &mut Vec<u8>) -> Result<()> {
    pipe.take(MOST_BYTES + 1).read_to_end(bytes).await?;
    ensure!(
        bytes.len() as u64 <= MOST_BYTES,
        "wrote more than {} MiB and was stopped",
        MOST_BYTES >> 20
    );
    Ok(())
}

fn text(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    text.trim_start_matches('\u{feff}').trim().to_owned()
}
