//! `!command`.

use anyhow::{Context, Result, ensure};
use throughline_context::{Kind, Note, Origin};

use crate::agent::Agent;
use crate::base::process::{Capture, Running};
use crate::base::text::one_line;

impl Agent {
    /// Runs a command that the user typed, passing its output to `watch` as it comes, and returns all of it.
    ///
    /// The model is shown the output with its next request, as quoted text: only the command is the user's own.
    pub async fn run_for_user(
        &mut self,
        script: &str,
        mut watch: impl FnMut(&str),
    ) -> Result<String> {
        let (script, secrets) = (script.trim(), &self.host.secrets);
        ensure!(!script.is_empty(), "usage: !COMMAND");
        let running =
            Running::spawn(self.shared.guard.shell(script)?).context("cannot start bash")?;
        let mut capture = Capture::default();
        let tee = |bytes: &[u8]| {
            capture.push(bytes);
            watch(&secrets.scrub(&String::from_utf8_lossy(bytes)));
        };
        let code = running.finish(tee).await?;
        let output = match (secrets.scrub(&capture.text()).trim_end(), code) {
            ("", 0) => "(no output)".to_owned(),
            (text, 0) => text.to_owned(),
            (text, code) => format!("{text}\nExit code {code}")
                .trim_start_matches('\n')
                .to_owned(),
        };
        let source = format!("a command that the user ran: {}", one_line(script, 200));
        self.note(Note::new(
            Kind::Reminder,
            Origin::Tool,
            source,
            ends(&output),
        ))?;
        Ok(output)
    }
}

/// The start and, since that is where a command gives its verdict, rather more of the end.
fn ends(output: &str) -> String {
    const HEAD_BYTES: usize = 4_000;
    const TAIL_BYTES: usize = 16_000;
    let head = output.floor_char_boundary(HEAD_BYTES);
    match output.ceil_char_boundary(output.len().saturating_sub(TAIL_BYTES)) {
        tail if tail <= head => output.to_owned(),
        tail => format!(
            "{}\n({} bytes are left out)\n{}",
            &output[..head],
            tail - head,
            &output[tail..]
        ),
    }
}
