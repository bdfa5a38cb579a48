//! Runs one hook, within limits of time and output.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::{FutureExt, try_join};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::base::process::Group;

const MOST_BYTES: u64 = 16 << 20;
/// A daemon that the hook has started may hold its pipes open for ever.
const LAST_OUTPUT_PATIENCE: Duration = Duration::from_millis(200);

pub struct Exit {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The error completes the sentence "the hook ...".
pub async fn run(mut command: Command, input: &str, limit: Duration) -> Result<Exit> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut group = Group::spawn(command).context("could not be started")?;
    let child = &mut group.child;
    let ((mut stdin, stdout), stderr) = child
        .stdin
        .take()
        .zip(child.stdout.take())
        .zip(child.stderr.take())
        .context("has no pipes")?;
    let (mut out, mut err) = (Vec::new(), Vec::new());
    let finish = async {
        // A hook need not read its input.
        let mut feed =
            std::pin::pin!(async move { drop(stdin.write_all(input.as_bytes()).await) }.fuse());
        let mut collect =
            std::pin::pin!(try_join(read(stdout, &mut out), read(stderr, &mut err)).fuse());
        let mut collected = false;
        let status = loop {
            tokio::select! {
                () = &mut feed => {}
                result = &mut collect => collected = result.map(|_| true)?,
                status = group.child.wait() => break status?,
            }
        };
        drop(group);
        if !collected {
            timeout(LAST_OUTPUT_PATIENCE, collect)
                .await
                .ok()
                .transpose()?;
        }
        status
            .code()
            .with_context(|| format!("was ended by {status}"))
    };
    let code = timeout(limit, finish)
        .await
        .ok()
        .with_context(|| format!("timed out after {limit:?}"))??;
    let text = |bytes: &[u8]| {
        String::from_utf8_lossy(bytes)
            .trim_start_matches('\u{feff}')
            .trim()
            .to_owned()
    };
    Ok(Exit {
        code,
        stdout: text(&out),
        stderr: text(&err),
    })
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
