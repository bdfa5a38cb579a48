//! Tells a test or build run from other commands, and keeps the latest one.
//!
//! An exit status cannot tell how a run went, since `| tail` hides it. So the run stays either way.

use serde::{Deserialize, Serialize};

use crate::excerpt::{self, Original, gist};
use crate::weight::{Weight, fits};
use crate::{Id, Kind, Note, Origin, Outcome, command_steps, printed};

/// Programs that do nothing but test, check or build.
const RUNNERS: &str = "bats clang ctest eslint g++ gcc jest make mocha mypy ninja nox phpunit \
    pyright pytest rspec rustc tox tsc unittest vitest";
/// Programs that do so when one of their first arguments starts with one of the `TASKS`.
const TASK_RUNNERS: &str = "bazel bun cabal cargo cmake dart deno dotnet flutter go gradle gradlew \
    just mix mvn node npm pnpm rake ruff sbt stack swift yarn zig";
const TASKS: &str = "build check clippy compile lint nextest test typecheck verify vet";
const ARGUMENTS_LOOKED_AT: usize = 3;
/// Words that may come before the program that matters.
const LAUNCHERS: &str = "bundle env exec npx poetry python python3 run time timeout uv";
/// What follows a number in the line where a test runner sums up.
const TALLIES: [&str; 4] = [" passed", " failed", " passing", " failing"];
/// How such a line starts in the runners that word it otherwise.
const TALLY_STARTS: [&str; 2] = ["Ran ", "Tests run: "];
/// Programs that show text which was written earlier, such as a commit's title or someone's notes.
const VIEWERS: &str = "cat cut diff grep head less ls nl rg sed sort tail tr uniq wc";
/// The commands of git that do the same, or that repeat a commit's title.
const GIT_VIEWERS: &str = "blame commit diff grep log reflog show status";
/// Commands that say nothing of what the others in a line do.
const NEUTRAL: &str = "cd echo printf pwd true";
/// Each of these runs a further command inside a step.
const NESTINGS: [&str; 4] = ["$(", "<(", "`", " & "];
/// What these are given in quotes or in a here-document is more commands, and not data.
const SHELLS: &str = "bash sh zsh";
/// A run's output may have been sent to a file with such a name, to be looked at afterwards.
const LOG_ENDINGS: [&str; 5] = [".err", ".log", ".out", ".output", ".txt"];
/// How much of the command is restated.
const COMMAND: Weight = Weight(60);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LatestRun {
    /// The record of its result.
    pub(crate) id: Id,
    command: String,
    output: String,
    /// Whether the model has changed a file since.
    pub(crate) is_outdated: bool,
}

impl LatestRun {
    /// `None` if `command` neither tests nor builds.
    pub(crate) fn of(id: Id, command: &str, outcome: &Outcome) -> Option<Self> {
        let output = printed::other_output(outcome);
        let steps = command_steps::of(command);
        let runner = last_runner(command, &steps);
        if runner.is_none() && (tally(&output).is_none() || only_shows_old_text(&steps)) {
            return None;
        }
        // A long command is mostly a script, and the run comes after it.
        let telling_part = runner.filter(|_| !fits(command, COMMAND));
        Some(Self {
            id,
            command: gist(telling_part.unwrap_or(command), COMMAND),
            output,
            is_outdated: false,
        })
    }

    /// The run as a fold restates it, with about `budget` of its output.
    pub(crate) fn note(&self, budget: Weight) -> Note {
        let mut text = format!("$ {}\n", self.command);
        if fits(&self.output, budget) {
            text += &self.output;
        } else {
            text += &excerpt::of_output(&self.output, budget, Original::somewhere_in(self.id));
            let tally = tally(&self.output).filter(|tally| !text.contains(tally));
            if let Some(tally) = tally {
                text += &format!("\n{}", gist(tally, COMMAND));
            }
        }
        let mut source = format!("the last test or build run up to here, #{}", self.id);
        if self.is_outdated {
            source += "; you changed files after it";
        }
        Note::new(Kind::Pin, Origin::Tool, source, text)
    }
}

/// The last part of `command`, which has these `steps`, that tests or builds.
fn last_runner<'a>(command: &'a str, steps: &[&'a str]) -> Option<&'a str> {
    let starts_shell = |step: &&str| {
        let mut words = step.split_whitespace();
        words.any(|word| is_among(SHELLS, program_name(word)))
            && words.any(|word| word.starts_with("<<") || matches!(word, "-c" | "-lc" | "-ec"))
    };
    if steps.iter().any(starts_shell) {
        let mut parts = command.split([';', '\n', '&', '\'', '"']);
        return parts.rfind(|part| is_runner(part));
    }
    steps.iter().copied().rfind(|step| is_runner(step))
}

fn is_runner(command: &str) -> bool {
    let is_preliminary = |word: &&str| {
        word.contains('=')
            || *word == "\\"
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            || is_among(LAUNCHERS, program_name(word))
    };
    let mut words = command.split_whitespace().skip_while(is_preliminary);
    let Some(program) = words.next().map(program_name) else {
        return false;
    };
    let arguments: Vec<&str> = words.take(ARGUMENTS_LOOKED_AT).collect();
    if matches!(arguments.first(), Some(&("--version" | "--help" | "="))) {
        return false;
    }
    let is_task = |word: &&str| {
        let word = word.trim_start_matches('-');
        TASKS.split(' ').any(|task| word.starts_with(task))
    };
    is_among(RUNNERS, program) || (is_among(TASK_RUNNERS, program) && arguments.iter().any(is_task))
}

/// Whether the steps only look at things, none of which is a log. A tally in those is no news.
fn only_shows_old_text(steps: &[&str]) -> bool {
    let mut has_viewer = false;
    for stage in steps.iter().flat_map(|step| command_steps::pipeline(step)) {
        if NESTINGS.iter().any(|nesting| stage.contains(nesting)) {
            return false;
        }
        let mut words = stage.split_whitespace().skip_while(|w| w.contains('='));
        let program = words.next().map(program_name).unwrap_or_default();
        if is_among(NEUTRAL, program) {
            continue;
        }
        let shows_old_text = if program == "git" {
            let subcommand = words.find(|word| !word.starts_with('-'));
            // A commit may run tests in a hook, but it far more often only prints its title.
            subcommand.is_some_and(|word| is_among(GIT_VIEWERS, word))
        } else {
            is_among(VIEWERS, program) && !words.any(may_be_log)
        };
        if !shows_old_text {
            return false;
        }
        has_viewer = true;
    }
    has_viewer
}

fn may_be_log(word: &str) -> bool {
    let path = word.trim_matches(['"', '\'']);
    path.starts_with("/tmp/") || LOG_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

fn program_name(word: &str) -> &str {
    word.rsplit(['/', '(']).next().unwrap_or(word)
}

/// The last line of `output` in which a test runner sums up, such as "2 failed, 31 passed".
pub(crate) fn tally(output: &str) -> Option<&str> {
    let is_digit = |c: char| c.is_ascii_digit();
    output.lines().rfind(|line| {
        let follows_number = |word: &&str| {
            line.split_once(word)
                .is_some_and(|(before, _)| before.ends_with(is_digit))
        };
        let precedes_number = |start: &&str| {
            line.strip_prefix(start)
                .is_some_and(|after| after.starts_with(is_digit))
        };
        TALLIES.iter().any(follows_number) || TALLY_STARTS.iter().any(precedes_number)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_run(command: &str, output: &str) -> bool {
        LatestRun::of(Id(1), command, &Outcome::new("call", output)).is_some()
    }

    #[test]
    fn a_run_is_known_by_its_program_or_by_its_tally() {
        for command in [
            "PYTHONPATH=src pytest -q | tail -20",
            "cd web && npm run test:unit 2>&1",
            "timeout 60 .venv/bin/python -m unittest",
            "cargo +nightly build",
            "./gradlew check",
            "cd build && \\\n  make",
            "sh -c 'cd build; make all'",
            "bash <<'EOF'\nmake\nEOF",
        ] {
            assert!(is_run(command, ""), "{command}");
        }
        assert!(is_run("./ci.sh", "2 failed, 31 passed in 1s\nbye"));
        assert!(is_run("tail -5 build/test.log", "2 failed, 31 passed"));
        for command in [
            "git stash; ./ci.sh | tail",
            "git rebase --exec ./ci.sh",
            "find . -name '*.t' -exec prove {} +",
            "tail <(./ci.sh)",
        ] {
            assert!(is_run(command, "31 passed"), "{command}");
        }
        assert!(is_run("python3 - <<'E'\nprint('it\\'s')\nE\npytest -q", ""));
    }

    #[test]
    fn a_command_that_only_mentions_tests_is_no_run() {
        for command in [
            "which pytest",
            "pytest --version",
            "grep -rn test Makefile",
            "npm install",
            "python3 fix_tests.py",
            "cat > run.sh <<'EOF'\n#!/bin/sh\npytest -q\nEOF",
            "git commit -m 'Fix the parser\n\nmake the lexer lazy'",
        ] {
            assert!(!is_run(command, "the request failed"), "{command}");
        }
    }

    #[test]
    fn a_tally_in_old_text_is_no_run() {
        for command in [
            "git log --oneline -- notes.txt",
            "GIT_PAGER=cat git log --oneline | cut -c1-80; pwd",
            "cd docs && cat NOTES.md | grep 'a|b'",
        ] {
            assert!(!is_run(command, "1a2b Fix 3 failing tests"), "{command}");
        }
    }
}
