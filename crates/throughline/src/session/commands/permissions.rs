//! `/permissions` and `/add-dir`.

use anyhow::{Context, Result, bail, ensure};
use throughline_context::Note;

use crate::agent::{Agent, Shared};
use crate::base::dirs::{Dirs, resolve};
use crate::guard::{Rule, RuleKind, RuleOrigin};

const USAGE: &str = "`/permissions remove N` removes an allow rule.";

pub fn run(shared: &Shared, arguments: &str) -> Result<String> {
    let rules = shared.guard.rules();
    let arguments = arguments.to_lowercase();
    match arguments.split_whitespace().collect::<Vec<_>>()[..] {
        [] => Ok(list(&rules, &shared.host.dirs)),
        ["remove", number] => {
            let number: usize = number.parse().ok().context(USAGE)?;
            let rule = number.checked_sub(1).and_then(|index| rules.get(index));
            let rule = rule
                .with_context(|| format!("there is no rule {number}; /permissions lists them"))?;
            shared.guard.forget(rule)?;
            Ok(format!("Removed {}.", rule.text))
        }
        _ => bail!(USAGE),
    }
}

fn list(rules: &[Rule], dirs: &Dirs) -> String {
    if rules.is_empty() {
        return "There are no rules, so the mode decides what is asked about.".to_owned();
    }
    let mut text = String::new();
    let mut last_origin = None;
    for (index, rule) in rules.iter().enumerate() {
        if last_origin != Some(&rule.origin) {
            text += &heading(&rule.origin, dirs);
            text += "\n";
        }
        last_origin = Some(&rule.origin);
        let kind = match rule.kind {
            RuleKind::Allow => "allow",
            RuleKind::Ask => "ask",
            RuleKind::Deny => "deny",
        };
        text += &format!("{:>3}. {kind:<5} {}\n", index + 1, rule.text);
    }
    text + USAGE
}

fn heading(origin: &RuleOrigin, dirs: &Dirs) -> String {
    match origin {
        RuleOrigin::Conversation => "For this conversation".to_owned(),
        RuleOrigin::Saved => "Saved for this project".to_owned(),
        RuleOrigin::CommandLine => "From the command line".to_owned(),
        RuleOrigin::SettingsFile(file) => format!("In {}", dirs.name(file)),
    }
}

pub fn add_directory(agent: &mut Agent, given: &str) -> Result<String> {
    let name = given.trim_matches(['"', '\'']);
    ensure!(!name.is_empty(), "usage: /add-dir DIRECTORY");
    let dir = resolve(&agent.host().dirs.absolute(name));
    ensure!(dir.is_dir(), "{name} is not a directory");
    agent.host().guard.add_directory(&dir);
    let text = format!(
        "The user has added {} to the directories that you may work in.",
        dir.display()
    );
    agent.note(Note::reminder("added directory", text))?;

    let mut report = format!(
        "{} counts as part of the project until you leave.",
        dir.display()
    );
    if agent.shared().guard.is_sandboxed() {
        report += " The sandbox lets commands write there only if you start with --add-dir.";
    }
    Ok(report)
}
