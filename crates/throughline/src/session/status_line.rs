//! The `statusLine` setting: a command of the user's that is told the status, and prints a line.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::Outlet;
use super::protocol::{Notice, Status, Update};
use crate::base::process::Group;
use crate::guard::managed_switch;
use crate::host::Host;
use crate::project::settings::SettingsScope;
use crate::store::{TRANSCRIPT_FILE, sessions};

/// The command is not run more often than this, however fast the status changes.
const PAUSE: Duration = Duration::from_millis(300);
const TIME_LIMIT: Duration = Duration::from_secs(5);
/// A few rows, with their colours.
const MOST_BYTES: u64 = 4 << 10;

/// An outlet that passes all on to `outlet`, and adds what the command prints.
pub fn attach(host: &Rc<Host>, outlet: Outlet) -> Result<Outlet> {
    let Some(script) = configured_command(host)? else {
        return Ok(outlet);
    };
    let (inputs, latest) = watch::channel(Value::Null);
    tokio::task::spawn_local(keep_running(
        script,
        latest,
        Rc::clone(host),
        Rc::clone(&outlet),
    ));
    let host = Rc::clone(host);
    Ok(Rc::new(move |update| {
        match &update {
            Update::Opened(opened) => {
                inputs.send_replace(input(&host, &opened.id, &opened.status));
            }
            Update::Notice(source, Notice::Status(status)) if source.parent_call.is_none() => {
                inputs.send_replace(input(&host, &source.session, status));
            }
            _ => {}
        }
        outlet(update);
    }))
}

/// It runs as a hook does, so whatever switches hooks off switches it off.
fn configured_command(host: &Host) -> Result<Option<String>> {
    let is_managed_only = managed_switch(&host.settings, "allowManagedHooksOnly")?;
    let mut command = None;
    let mut is_disabled = false;
    for layer in host.settings.trusted_layers() {
        is_disabled = layer.get("disableAllHooks")?.unwrap_or(is_disabled);
        if !is_managed_only || layer.scope == SettingsScope::Managed {
            command = layer.get("statusLine.command")?.or(command);
        }
    }
    Ok(command.filter(|_| host.options.interactive && !is_disabled))
}

/// The fields have Claude Code's names, so that a script written for it works.
fn input(host: &Host, id: &str, status: &Status) -> Value {
    let transcript = sessions::home(&host.dirs).join(id).join(TRANSCRIPT_FILE);
    let cwd = host.dirs.cwd.to_string_lossy();
    let used = (status.tokens.share_of(status.window) * 100.0).round() as i64;
    let style = host.project.config().output_style.as_deref();
    json!({
        "session_id": id,
        "transcript_path": transcript.to_string_lossy(),
        "cwd": cwd,
        "version": env!("CARGO_PKG_VERSION"),
        "model": {"id": status.model, "display_name": status.model},
        "workspace": {"current_dir": cwd, "project_dir": host.dirs.project.to_string_lossy()},
        "output_style": {"name": style.unwrap_or("default")},
        "cost": {"total_cost_usd": status.cost.unwrap_or_default().0},
        "context_window": {
            "context_window_size": status.window.0,
            "total_input_tokens": status.tokens.0,
            "used_percentage": used,
            "remaining_percentage": 100 - used,
        },
    })
}

async fn keep_running(
    script: String,
    mut latest: watch::Receiver<Value>,
    host: Rc<Host>,
    outlet: Outlet,
) {
    while latest.changed().await.is_ok() {
        let input = latest.borrow_and_update().to_string();
        let text = match timeout(TIME_LIMIT, run(&script, &input, &host)).await {
            Ok(Ok(text)) => text,
            Ok(Err(error)) => format!("statusLine: {error:#}"),
            Err(_) => format!("statusLine: the command took over {TIME_LIMIT:?}"),
        };
        outlet(Update::StatusLine(host.secrets.scrub(&text).into_owned()));
        sleep(PAUSE).await;
    }
}

async fn run(script: &str, input: &str, host: &Host) -> Result<String> {
    let mut group = Group::spawn(host.guard.shell(script))?;
    if let Some(mut pipe) = group.child.stdin.take() {
        // The command need not read its input.
        let _ = pipe.write_all(input.as_bytes()).await;
    }
    let pipe = group
        .child
        .stdout
        .take()
        .context("the command has no output")?;
    let mut printed = Vec::new();
    pipe.take(MOST_BYTES).read_to_end(&mut printed).await?;
    if printed.is_empty() {
        let status = group.child.wait().await?;
        ensure!(status.success(), "the command failed with {status}");
    }
    Ok(String::from_utf8_lossy(&printed).into_owned())
}
