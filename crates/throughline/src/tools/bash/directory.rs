//! The directory that an agent's commands start in. It lasts from one call to the next.
//!
//! Each command has a shell of its own, so the directory is kept in the log. It therefore outlasts
//! a resume too, and a subagent has its own.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use throughline_context::{Context, Event, Kind, Note, Origin};

use crate::base::dirs::Dirs;
use crate::guard::Guard;
use crate::store::facts::{Fact, Facts};
use crate::tools::{Output, Scope};

/// Several times the longest path. The command can write anything to the report.
const MOST_REPORT_BYTES: u64 = 16 << 10;

/// Where the next command starts.
pub fn current(context: &Context, dirs: &Dirs) -> PathBuf {
    match Facts::of(context).shell_directory() {
        Some(name) => dirs.cwd.join(name),
        None => dirs.cwd.clone(),
    }
}

/// The answer to a command that cannot start in `dir` any more, if it cannot. It is not run
/// elsewhere instead, since it was written and checked for that directory.
pub(super) fn refuse_if_unusable(dir: &Path, scope: &Scope) -> Option<Output> {
    let cwd = &scope.dirs.cwd;
    if dir == cwd || is_usable(dir, scope) {
        return None;
    }
    let text = format!(
        "Not run: the shell's directory, {}, is gone or no longer allowed. The next command \
         starts in {}.",
        dir.display(),
        cwd.display()
    );
    Some(Output::error(text).with_events(events_for_move(cwd, scope.dirs)))
}

/// Learns where a script's shell was when it exited.
pub(super) struct DirectoryWatch {
    /// The shell writes its directory here.
    report: tempfile::NamedTempFile,
}

impl DirectoryWatch {
    /// `None` for a script that never moves, as most do not.
    pub fn for_script(script: &str, guard: &Guard) -> Option<Self> {
        let mut words = script.split(|c: char| !c.is_alphanumeric());
        if !words.any(|word| word == "cd" || word == "pushd") {
            return None;
        }
        let report = tempfile::NamedTempFile::new_in(temporary_directory(guard)?).ok()?;
        Some(Self { report })
    }

    /// `script`, made to report its directory. Its line numbers and exit status stay the same.
    pub fn wrap(&self, script: &str) -> String {
        let file = self.report.path().to_string_lossy();
        let report = format!(
            "{{ builtin pwd -P >|{}; }} 2>/dev/null || :",
            shell_words::quote(&file)
        );
        format!("trap {} EXIT; {script}", shell_words::quote(&report))
    }

    /// If the shell has left `start`, tells the model so in `output` and records where it is.
    pub fn finish(self, start: &Path, scope: &Scope, output: &mut Output) {
        // The open file is read, since the command may have put something else at its path.
        let mut reported = Vec::new();
        let _ = self
            .report
            .take(MOST_REPORT_BYTES)
            .read_to_end(&mut reported);
        // A shell that was killed, or that set a trap of its own, has reported nothing.
        if reported.pop() != Some(b'\n') {
            return;
        }
        let end = PathBuf::from(OsString::from_vec(reported));
        if end == start {
            return;
        }
        let remark = if is_usable(&end, scope) {
            output.events.extend(events_for_move(&end, scope.dirs));
            format!(
                "(The next command starts in {}. Only Bash follows cd.)",
                end.display()
            )
        } else {
            format!(
                "({} is outside the allowed directories, so the next command starts in {} again.)",
                end.display(),
                start.display()
            )
        };
        // It goes first because the last line of a result is read as the command's outcome.
        let text = format!("{remark}\n{}", output.outcome.text);
        output.outcome.text = text.trim_end().to_owned();
    }
}

/// Where commands keep their temporary files. In a sandbox they cannot write to the system's.
fn temporary_directory(guard: &Guard) -> Option<PathBuf> {
    let shell = guard.shell("").ok()?;
    let own = shell.get_envs().find(|(name, _)| *name == "TMPDIR");
    match own {
        Some((_, Some(dir))) if Path::new(dir).is_absolute() => Some(dir.into()),
        _ => Some(std::env::temp_dir()),
    }
}

/// The log holds only text, so a directory whose name is not UTF-8 cannot be kept.
fn is_usable(dir: &Path, scope: &Scope) -> bool {
    dir.is_dir() && dir.to_str().is_some() && scope.guard.is_working_directory(dir)
}

/// The fact for the code, and a pin so that the model still knows after a cut.
fn events_for_move(dir: &Path, dirs: &Dirs) -> [Event; 2] {
    let mut name = None;
    let mut text = String::new();
    if dir != dirs.cwd {
        name = Some(dirs.name(dir));
        text = format!(
            "Commands start in {}. Other tools' relative paths start from the working directory.",
            dir.display()
        );
    }
    let pin = Note::new(Kind::Pin, Origin::Tool, "the shell's directory", text);
    [Fact::ShellDirectory(name).into(), Event::Pin(pin)]
}
