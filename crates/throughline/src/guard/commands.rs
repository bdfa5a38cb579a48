//! The verdict on a shell command line: the strictest of those on its parts.

use std::path::Path;

use super::permissions::Permissions;
use super::rule::Rule;
use super::rulebook::{FileUse, Located};
use super::shell::{Command, Nature, ParsedScript, Touch};
use super::{Mode, READ_ONLY, Verdict};
use crate::base::text::one_line;

/// A larger tree is not searched for restricted files, but asked about.
const MOST_ENTRIES: usize = 200_000;
/// Programs for which "always" means a subcommand with any arguments, and not one exact line.
const HAVE_SUBCOMMANDS: [&str; 10] = [
    "cargo", "docker", "gh", "git", "go", "make", "npm", "pnpm", "uv", "yarn",
];

struct Judge<'a> {
    policy: &'a Permissions,
    mode: Mode,
    read_only: bool,
    /// Whether anything that no rule restricts may run.
    unlimited: bool,
}

pub fn check(policy: &Permissions, parsed: &ParsedScript, read_only: bool) -> Verdict {
    let mode = policy.mode;
    let script = &parsed.text;
    let unlimited = mode == Mode::BypassPermissions
        || policy.allows(|rule| rule.covers("Bash") || rule.spells(script));
    let judge = Judge {
        policy,
        mode,
        read_only,
        unlimited,
    };
    // Only a rule that has an operator in it can be about more than one part.
    let spans = |rule: &Rule| {
        rule.text.contains(['|', '&', ';', '<', '>']) && rule.matches_line("Bash", script.trim())
    };
    (policy
        .rulebook
        .restriction(spans)
        .map(|rule| Verdict::by(rule, "this command"))
        .into_iter())
    .chain(parsed.commands.iter().map(|command| judge.command(command)))
    .chain(parsed.redirects.iter().map(|touch| judge.redirect(touch)))
    .chain(parsed.unclear.iter().map(|problem| judge.unclear(problem)))
    .collect()
}

impl Judge<'_> {
    fn command(&self, command: &Command) -> Verdict {
        let policy = self.policy;
        let shown = format!("`{}`", one_line(&command.written, 200));
        let matches = |rule: &Rule, lines: &[String]| {
            lines.iter().any(|line| rule.matches_line("Bash", line))
        };
        let restriction = policy.rulebook.restriction(|rule| {
            matches(rule, &command.spellings) || matches(rule, &command.aliases)
        });
        let doubt = command.known_start.as_ref().and_then(|known| {
            policy
                .rulebook
                .restriction(|r| r.could_match_command(known))
        });
        let restricted = match (restriction, doubt) {
            (Some(rule), _) => Verdict::by(rule, &shown),
            (None, Some(rule)) => cannot_tell(&shown, rule),
            (None, None) => Verdict::Allow,
        };
        let allowed = self.unlimited || policy.allows(|rule| matches(rule, &command.spellings));
        let ask = || Verdict::ask(format!("{shown} needs permission"), rule_for(command));
        let permitted = match command.nature {
            Nature::Wrapped => Verdict::Allow,
            Nature::Edits | Nature::Other if self.read_only => Verdict::Deny(format!(
                "{READ_ONLY}, and {shown} is not known to be read-only"
            )),
            _ if allowed => Verdict::Allow,
            Nature::Reads => command
                .touches
                .iter()
                .map(|touch| self.permit(touch).unwrap_or_else(ask))
                .collect(),
            Nature::Edits if self.mode == Mode::AcceptEdits => command
                .touches
                .iter()
                .map(|touch| self.permit(touch).unwrap_or_else(ask))
                .collect(),
            _ => ask(),
        };
        restricted
            .and(
                command
                    .touches
                    .iter()
                    .map(|touch| self.restrict(touch))
                    .collect(),
            )
            .and(permitted)
    }

    fn redirect(&self, touch: &Touch) -> Verdict {
        if self.read_only && touch.usage == FileUse::Write {
            return Verdict::Deny(format!(
                "{READ_ONLY}, and this command writes to {}",
                touch.written
            ));
        }
        let ask = || {
            Verdict::ask(
                format!(
                    "the file that {} names is not known beforehand",
                    touch.written
                ),
                "Bash",
            )
        };
        self.restrict(touch).and(if self.unlimited {
            Verdict::Allow
        } else {
            self.permit(touch).unwrap_or_else(ask)
        })
    }

    fn unclear(&self, problem: &str) -> Verdict {
        let relevant = |rule: &Rule| {
            ["Bash", "Read", "Edit"]
                .iter()
                .any(|tool| rule.is_about(tool))
        };
        match self.policy.rulebook.restriction(relevant) {
            _ if self.read_only => Verdict::Deny(format!(
                "{READ_ONLY}, and this command cannot be checked: {problem}"
            )),
            Some(rule) => cannot_tell(&format!("this command ({problem})"), rule),
            None if self.unlimited => Verdict::Allow,
            None => Verdict::ask(format!("this command cannot be checked: {problem}"), "Bash"),
        }
    }

    /// What the file tools would be told. `None` if the file is unknown and that matters.
    fn permit(&self, touch: &Touch) -> Option<Verdict> {
        match (touch.path.as_deref().map(Located::new), touch.usage) {
            (Some(file), FileUse::Read) => Some(self.policy.read(&file)),
            (Some(file), FileUse::Write) => Some(self.policy.write("Write", &file)),
            (None, FileUse::Read) => self
                .policy
                .allows(|rule| rule.covers("Read"))
                .then_some(Verdict::Allow),
            (None, FileUse::Write) => None,
        }
    }

    /// What holds even for a command that is allowed.
    fn restrict(
        &self,
        Touch {
            path,
            written,
            usage,
            recursive,
        }: &Touch,
    ) -> Verdict {
        let (policy, writes) = (self.policy, *usage == FileUse::Write);
        let whole = |rule: &Rule| {
            if writes {
                rule.covers("Write") || rule.covers("Edit")
            } else {
                rule.covers("Read")
            }
        };
        if let Some(rule) = policy.rulebook.restriction(whole) {
            return Verdict::by(
                rule,
                &format!("{} {written}", if writes { "changing" } else { "reading" }),
            );
        }
        let relevant = policy.rulebook.restriction(|rule| {
            rule.is_about_paths("Read") || (writes && rule.is_about_paths("Edit"))
        });
        let Some(path) = path else {
            return relevant.map_or(Verdict::Allow, |rule| cannot_tell(written, rule));
        };
        let file = Located::new(path);
        let protected = if writes {
            policy.protect(&file, self.unlimited)
        } else {
            Verdict::Allow
        };
        let below = relevant
            .filter(|_| *recursive)
            .map(|rule| self.restrict_below(path, *usage, rule));
        policy
            .rulebook
            .restrict(&file, *usage)
            .and(protected)
            .and(below.unwrap_or(Verdict::Allow))
    }

    fn restrict_below(&self, dir: &Path, usage: FileUse, relevant: &Rule) -> Verdict {
        let real = Located::new(dir).real;
        let mut entries = ignore::WalkBuilder::new(&real)
            .standard_filters(false)
            .build()
            .flatten();
        let mut verdict = Verdict::Allow;
        for entry in entries.by_ref().take(MOST_ENTRIES) {
            let file = match entry.path_is_symlink() {
                true => Located::new(entry.path()),
                false => Located {
                    given: entry.path().to_owned(),
                    real: entry.into_path(),
                },
            };
            verdict = verdict.and(self.policy.rulebook.restrict(&file, usage));
            if let Verdict::Deny(reason) = verdict {
                let advice = if usage == FileUse::Read {
                    "; Grep leaves it out"
                } else {
                    ""
                };
                return Verdict::Deny(format!("{reason}, and this command would reach it{advice}"));
            }
        }
        let unsearched = entries
            .next()
            .map(|_| cannot_tell(&format!("all of {}", real.display()), relevant));
        verdict.and(unsearched.unwrap_or(Verdict::Allow))
    }
}

fn cannot_tell(what: &str, rule: &Rule) -> Verdict {
    Verdict::AskEachTime(format!(
        "{what} cannot be checked against the rule {} before it runs; name each program and file literally",
        rule.text
    ))
}

/// The rule to offer for `command`.
fn rule_for(command: &Command) -> String {
    let mut words = command.written.split(' ');
    match (words.next(), words.next()) {
        (Some(program), Some(verb))
            if HAVE_SUBCOMMANDS.contains(&program)
                && verb.chars().all(|c| c.is_ascii_lowercase()) =>
        {
            format!("Bash({program} {verb} *)")
        }
        _ if command.written.trim().is_empty() => "Bash".to_owned(),
        _ => format!("Bash({})", command.written.replace('*', "\\*")),
    }
}
