//! The checks of the fuzz target `shell_guard`. Scripts are parsed and judged, and never run.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::shell::{self, ParsedScript};
use super::{Footprint, Guard, GuardConfig, Verdict, commands};
use crate::base::dirs::{Dirs, resolve};
use crate::project::settings::Settings;

/// The project's files, for globs to match and for rules to protect.
const FILES: [(&str, &str); 4] = [
    ("src/main.rs", "fn main() {}\n"),
    ("src/é.txt", "text\n"),
    ("config/.env", "KEY=value\n"),
    ("fix.patch", "--- a/config/.env\n+++ b/config/.env\n"),
];

/// Guards with different settings, over a small project.
pub struct ShellJudges {
    runtime: Runtime,
    dirs: Dirs,
    /// It has no rules.
    asking: Guard,
    /// It allows all but `rm` and one file.
    denying: Guard,
}

impl ShellJudges {
    /// Makes the project in `scratch`, which is empty and has no links in its path.
    pub fn new(scratch: &Path) -> Self {
        let project = scratch.join("project");
        for (name, text) in FILES {
            let path = project.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let dirs = Dirs {
            cwd: project.clone(),
            root: project.clone(),
            project,
            home: scratch.join("home"),
            data: scratch.join("data"),
            config: scratch.join("config"),
            claude: scratch.join("claude"),
            managed: scratch.join("managed"),
        };
        let denials = ["Bash(rm *)", "Read(config/.env)"];
        let mut builder = tokio::runtime::Builder::new_current_thread();
        Self {
            runtime: builder.enable_time().build().unwrap(),
            asking: guard(&dirs, json!({})),
            denying: guard(&dirs, json!({"allow": ["Bash"], "deny": denials})),
            dirs,
        }
    }

    /// Returns false if the parser gave no answer, because it panicked or ran out of time.
    pub fn check(&self, text: &str) -> bool {
        let script = self.parse(text);
        if script.unclear.as_deref() == Some(shell::UNFINISHED) {
            return false;
        }
        Footprint::of(&script);
        if !self.searches_outside(&script) {
            self.assert_offered_rules_suffice(&script);
            self.assert_cannot_hide_next_line(text);
        }
        true
    }

    fn parse(&self, text: &str) -> ParsedScript {
        let parsing = shell::parse(text, &self.dirs.cwd, &self.dirs.home);
        self.runtime.block_on(parsing)
    }

    /// To judge `grep -r x /` is to walk the machine's files, which takes seconds.
    fn searches_outside(&self, script: &ParsedScript) -> bool {
        let touches = script.commands.iter().flat_map(|command| &command.touches);
        touches
            .filter_map(|touch| touch.files.as_ref())
            .filter(|files| files.below.is_some() && files.root.is_dir())
            .any(|files| !resolve(&files.root).starts_with(&self.dirs.project))
    }

    /// Otherwise "always allow" would be followed by the same question.
    fn assert_offered_rules_suffice(&self, script: &ParsedScript) {
        if let Verdict::Ask { rules, .. } = verdict(&self.asking, script) {
            self.asking.approve(&rules);
            assert_eq!(verdict(&self.asking, script), Verdict::Allow, "{rules:?}");
            self.asking.revoke_approvals();
        }
    }

    fn assert_cannot_hide_next_line(&self, text: &str) {
        // The blank line ends a line that a backslash continues.
        let script = self.parse(&format!("{text}\n\nrm gone"));
        // A text that ends in `&&` shows its commands only now that it is complete.
        if self.searches_outside(&script) {
            return;
        }
        let verdict = verdict(&self.denying, &script);
        // A here-document makes text of the lines that follow it.
        if !text.contains("<<") {
            assert_ne!(verdict, Verdict::Allow, "a denied command was overlooked");
        }
    }
}

fn guard(dirs: &Dirs, permissions: Value) -> Guard {
    let flags = json!({"permissions": permissions});
    let settings = Settings::load(dirs, flags, None, true).unwrap();
    Guard::new(GuardConfig::load(dirs, &settings).unwrap())
}

fn verdict(guard: &Guard, script: &ParsedScript) -> Verdict {
    commands::check(&guard.permissions(), script, false)
}
