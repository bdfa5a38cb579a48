//! `/diff`, `/copy` and `/export`: the work, in a form to take elsewhere.

use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::{Context as _, Result, ensure};
use throughline_context::{Context, Kind};

use crate::agent::Shared;
use crate::base::process::{Capture, Running};
use crate::session::lookout::Lookout;
use crate::session::off_thread;
use crate::session::protocol::Report;
use crate::store::{export, sessions};

/// What differs from the last commit, new files included. It leaves the index alone, and runs none
/// of the programs that git's settings can name for showing a diff.
const DIFF_SCRIPT: &str = r#"
git() { command git --no-optional-locks -c core.fsmonitor=false -c core.quotePath=false "$@"; }
show() { git diff --no-color --no-ext-diff --no-textconv --src-prefix=a/ --dst-prefix=b/ "$@"; }
top=$(git rev-parse --show-toplevel) && cd "$top" || exit
base=$(git rev-parse --quiet --verify HEAD || git hash-object -t tree /dev/null)
show "$base" -- || exit
git ls-files --others --exclude-standard -z | while IFS= read -r -d '' file; do
    show --no-index -- /dev/null "$file"
done
exit 0
"#;

pub async fn diff(shared: &Shared) -> Result<Report> {
    let running = Running::spawn(shared.guard.shell(DIFF_SCRIPT)?).context("cannot start bash")?;
    let mut capture = Capture::default();
    let code = running.finish(|bytes| capture.push(bytes)).await?;
    let text = shared.host.secrets.scrub(&capture.text()).into_owned();
    ensure!(code == 0, "git cannot show the changes: {}", text.trim());
    if text.trim().is_empty() {
        return Ok(Report::Text(
            "Nothing has changed since the last commit.".to_owned(),
        ));
    }
    Ok(Report::Diff(text))
}

pub fn copy(context: &Context) -> Result<Report> {
    let items = context.items();
    let answer = items.iter().rfind(|item| item.kind == Kind::Prose);
    let answer = answer.context("there is no answer to copy yet")?;
    Ok(Report::ToCopy(answer.text.to_string()))
}

pub async fn export(lookout: &Lookout, given: &str) -> Result<String> {
    let dirs = lookout.shared.host.dirs.clone();
    let name = match given.trim_matches(['"', '\'']) {
        "" => chrono::Local::now()
            .format("conversation-%Y-%m-%d-%H%M%S.md")
            .to_string(),
        name => name.to_owned(),
    };
    let id = lookout.id.clone();
    off_thread(move || {
        let stored = sessions::find(&dirs, &id)?;
        // No file of the user's is ever replaced.
        let file = File::create_new(dirs.absolute(&name))
            .with_context(|| format!("cannot create {name}"))?;
        let mut out = BufWriter::new(file);
        export::markdown(&stored, &mut out)?;
        out.flush()
            .with_context(|| format!("cannot write {name}"))?;
        Ok(format!("Wrote the conversation to {name}."))
    })
    .await
}
