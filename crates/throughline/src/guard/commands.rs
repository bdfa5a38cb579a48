//! The verdict on a shell command line: the strictest of those on its parts.

use super::permissions::Permissions;
use super::rule::Rule;
use super::shell::{Nature, ParsedScript, SimpleCommand, Touch, TouchKind};
use super::touches::TouchJudge;
use super::{Mode, READ_ONLY, Verdict, offer};
use crate::base::text::one_line;

/// Enough of a command to tell which one a refusal is about.
const SHOWN_CHARS: usize = 200;

struct CommandJudge<'a> {
    permissions: &'a Permissions,
    touches: TouchJudge<'a>,
    read_only: bool,
    /// Whether a rule spells out this very script.
    is_spelt_out: bool,
    /// Whether anything that no rule restricts may run.
    is_unlimited: bool,
}

pub fn check(permissions: &Permissions, script: &ParsedScript, read_only: bool) -> Verdict {
    let is_spelt_out = permissions.allows(|rule| rule.spells(&script.text));
    let is_unlimited = is_spelt_out
        || permissions.mode == Mode::BypassPermissions
        || permissions.allows(|rule| rule.covers("Bash"));
    let mut judge = CommandJudge {
        permissions,
        touches: TouchJudge::new(permissions, is_unlimited),
        read_only,
        is_spelt_out,
        is_unlimited,
    };
    let mut verdict = judge.whole(&script.text);
    for command in &script.commands {
        verdict = verdict.and(judge.command(command));
    }
    for touch in &script.redirects {
        verdict = verdict.and(judge.redirect(touch));
    }
    if let Some(problem) = &script.unclear {
        verdict = verdict.and(judge.unclear(problem));
    }
    verdict
}

impl CommandJudge<'_> {
    /// Only a rule that has an operator in it can be about more than one part of a script.
    fn whole(&self, script: &str) -> Verdict {
        let spans_parts = |rule: &Rule| {
            rule.text.contains(['|', '&', ';', '<', '>']) && rule.matches_line("Bash", script)
        };
        match self.permissions.rulebook.restriction(spans_parts) {
            Some(rule) => Verdict::by(rule, "this command"),
            None => Verdict::Allow,
        }
    }

    fn command(&mut self, command: &SimpleCommand) -> Verdict {
        let shown = format!("`{}`", one_line(&command.written, SHOWN_CHARS));
        let mut verdict = self.restricted_by_name(command, &shown);
        for touch in &command.touches {
            verdict = verdict.and(self.touches.restrict(touch));
        }
        if matches!(verdict, Verdict::Deny(_)) {
            return verdict;
        }
        verdict
            .and(self.mentions(command, &shown))
            .and(self.permitted(command, &shown))
    }

    /// What the deny and ask rules for Bash say.
    fn restricted_by_name(&self, command: &SimpleCommand, shown: &str) -> Verdict {
        let rulebook = &self.permissions.rulebook;
        let matches = |rule: &Rule| {
            matches_any(rule, &command.spellings) || matches_any(rule, &command.aliases)
        };
        if let Some(rule) = rulebook.restriction(matches) {
            return Verdict::by(rule, shown);
        }
        if let Some(known) = &command.known_start
            && let Some(rule) = rulebook.restriction(|rule| rule.could_match_command(known))
        {
            return Verdict::cannot_tell(shown, rule);
        }
        Verdict::Allow
    }

    /// A program that may do anything is not handed a restricted path, unless a rule allows that
    /// very program. Allowing all of Bash does not, nor does bypassing permissions.
    fn mentions(&mut self, command: &SimpleCommand, shown: &str) -> Verdict {
        let allows_program =
            |rule: &Rule| rule.names_program() && matches_any(rule, &command.spellings);
        if self.is_spelt_out || self.permissions.allows(allows_program) {
            return Verdict::Allow;
        }
        for touch in &command.touches {
            if let Some(danger) = self.touches.danger_in_mention(touch) {
                return Verdict::ask(format!("{shown} {danger}"), exact_rule(command));
            }
        }
        Verdict::Allow
    }

    /// What the allow rules and the mode say.
    fn permitted(&self, command: &SimpleCommand, shown: &str) -> Verdict {
        let nature = command.nature;
        if nature == Nature::Wrapped {
            return Verdict::Allow;
        }
        if self.read_only && nature != Nature::Reads {
            return Verdict::Deny(format!(
                "{READ_ONLY}, and {shown} is not known to be read-only"
            ));
        }
        if self.is_unlimited
            || self
                .permissions
                .allows(|rule| matches_any(rule, &command.spellings))
        {
            return Verdict::Allow;
        }
        let is_like_a_file_tool = nature == Nature::Reads
            || (nature == Nature::Edits && self.permissions.mode == Mode::AcceptEdits);
        let ask = |problem: &str| {
            let reason = format!("{shown} {problem}, and no rule allows it");
            Verdict::ask(reason, rule_to_offer(command))
        };
        if !is_like_a_file_tool {
            return ask(if nature == Nature::Edits {
                "changes files"
            } else {
                "is not known to be read-only"
            });
        }
        let verdicts = command
            .touches
            .iter()
            .map(|touch| self.touches.permit(touch));
        verdicts
            .map(|verdict| {
                verdict.unwrap_or_else(|| ask("uses files that are not known beforehand"))
            })
            .collect()
    }

    fn redirect(&mut self, touch: &Touch) -> Verdict {
        let file = &touch.written;
        if self.read_only && touch.kind == TouchKind::Write {
            return Verdict::Deny(format!("{READ_ONLY}, and this command writes to {file}"));
        }
        let restricted = self.touches.restrict(touch);
        if self.is_unlimited {
            return restricted;
        }
        let unknown = format!("the file that {file} names is not known beforehand");
        let permitted = self.touches.permit(touch);
        restricted.and(permitted.unwrap_or(Verdict::ask(unknown, "Bash")))
    }

    fn unclear(&self, problem: &str) -> Verdict {
        if self.read_only {
            return Verdict::Deny(format!(
                "{READ_ONLY}, and this command cannot be checked: {problem}"
            ));
        }
        let is_relevant =
            |rule: &Rule| rule.is_about("Bash") || rule.is_about("Read") || rule.is_about("Edit");
        if let Some(rule) = self.permissions.rulebook.restriction(is_relevant) {
            Verdict::cannot_tell(&format!("this command ({problem})"), rule)
        } else if self.is_unlimited {
            Verdict::Allow
        } else {
            Verdict::ask(format!("this command cannot be checked: {problem}"), "Bash")
        }
    }
}

fn matches_any(rule: &Rule, lines: &[String]) -> bool {
    lines.iter().any(|line| rule.matches_line("Bash", line))
}

/// The rule that "always" saves for `command`.
fn rule_to_offer(command: &SimpleCommand) -> String {
    match offer::general_start(&command.written) {
        Some(start) => format!("Bash({start} *)"),
        None => exact_rule(command),
    }
}

/// The rule that allows `command` and nothing else.
fn exact_rule(command: &SimpleCommand) -> String {
    if command.written.trim().is_empty() {
        return "Bash".to_owned();
    }
    format!("Bash({})", command.written.replace('*', "\\*"))
}
