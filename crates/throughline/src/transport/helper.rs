//! Commands that print credentials: the user's own, and those of the clouds' command-line tools.
//!
//! Those tools know every way in which people sign in (profiles, SSO, `gcloud auth`, `az login`), so
//! this program searches for no credentials itself and never contacts a metadata service.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use tokio::process::Command;

use super::service::Launch;
use crate::base::text::one_line;

/// How long an answer is used. One that runs out sooner is refused, and then fetched again.
const USUAL_LIFETIME: Duration = Duration::from_secs(300);
/// Long enough to confirm a sign-in in a browser.
const TIMEOUT: Duration = Duration::from_secs(120);
/// Enough of a complaint to say what to do.
const COMPLAINT_CHARS: usize = 400;

pub struct Helper {
    /// What to call it in a message.
    pub name: String,
    words: Vec<String>,
    /// What else the user can do if the program is not installed.
    alternative: &'static str,
    env: Vec<(String, String)>,
    cwd: PathBuf,
    lifetime: Duration,
    /// The last answer, and when it came. The wall clock goes on while a laptop sleeps.
    answer: RefCell<Option<(String, SystemTime)>>,
}

impl Helper {
    /// A cloud's own tool. `command` has no quoting.
    pub fn tool(command: &str, alternative: &'static str, launch: &Launch) -> Self {
        Self {
            name: format!("`{command}`"),
            words: command.split(' ').map(str::to_owned).collect(),
            alternative,
            env: launch.env.clone(),
            cwd: launch.cwd.to_owned(),
            lifetime: USUAL_LIFETIME,
            answer: RefCell::default(),
        }
    }

    /// The shell `script` that the user has put in `setting`.
    pub fn setting(setting: &str, script: &str, launch: &Launch) -> Result<Self> {
        let mut helper = Self::tool("/bin/sh -c", "", launch);
        helper.name = format!("the `{setting}` command");
        helper.words.push(script.to_owned());
        if let Some(milliseconds) = launch.number("CLAUDE_CODE_API_KEY_HELPER_TTL_MS")? {
            helper.lifetime = Duration::from_millis(milliseconds.into());
        }
        Ok(helper)
    }

    /// What the command prints, or printed a short while ago.
    pub async fn answer(&self) -> Result<String> {
        if let Some((answer, fetched)) = &*self.answer.borrow()
            && fetched.elapsed().is_ok_and(|age| age < self.lifetime)
        {
            return Ok(answer.clone());
        }
        let answer = self.run().await?;
        self.answer
            .replace(Some((answer.clone(), SystemTime::now())));
        Ok(answer)
    }

    pub fn forget(&self) {
        self.answer.take();
    }

    async fn run(&self) -> Result<String> {
        let name = &self.name;
        let mut command = Command::new(&self.words[0]);
        command
            .args(&self.words[1..])
            .envs(self.env.iter().cloned())
            .current_dir(&self.cwd)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let Ok(output) = tokio::time::timeout(TIMEOUT, command.output()).await else {
            bail!(
                "{name} gave no credentials within {} seconds",
                TIMEOUT.as_secs()
            );
        };
        let output = match output {
            Err(error) if error.kind() == ErrorKind::NotFound => bail!(
                "no credentials, and `{}` is not installed. Install it and sign in, or {}",
                self.words[0],
                self.alternative
            ),
            other => other.with_context(|| format!("cannot run {name}"))?,
        };
        let complaint = one_line(&String::from_utf8_lossy(&output.stderr), COMPLAINT_CHARS);
        ensure!(
            output.status.success(),
            "{name} failed ({}): {complaint}",
            output.status
        );
        let answer = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        ensure!(!answer.is_empty(), "{name} printed nothing");
        Ok(answer)
    }
}
