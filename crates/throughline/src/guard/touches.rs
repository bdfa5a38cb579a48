//! What the rules for files say of the files that a shell command touches.

use std::collections::HashMap;

use super::Verdict;
use super::file_set::FileSet;
use super::permissions::Permissions;
use super::rule::{Rule, RuleKind};
use super::rulebook::{FileUse, Located};
use super::shell::{Touch, TouchKind};
use super::verdict::USE_GREP;

/// A larger tree is not searched for restricted files, but asked about. Walking this many entries
/// takes seconds.
const MOST_ENTRIES: usize = 200_000;

/// What a search of a tree for restricted files found.
#[derive(Clone)]
enum TreeFinding<'a> {
    Nothing,
    Restricted { name: String, rule: &'a Rule },
    TooLarge,
}

pub struct TouchJudge<'a> {
    permissions: &'a Permissions,
    may_run_git: bool,
    /// A loop may name one tree in each of its rounds, and it is searched once.
    findings: HashMap<(FileSet, FileUse), TreeFinding<'a>>,
}

impl<'a> TouchJudge<'a> {
    pub fn new(permissions: &'a Permissions, may_run_git: bool) -> Self {
        Self {
            permissions,
            may_run_git,
            findings: HashMap::new(),
        }
    }

    /// What the file tools would be told. `None` if the files are unknown and that matters.
    pub fn permit(&self, touch: &Touch) -> Option<Verdict> {
        let permissions = self.permissions;
        let Some(files) = &touch.files else {
            let may_read_anything = permissions.allows(|rule| rule.covers("Read"));
            return (touch.kind != TouchKind::Write && may_read_anything).then_some(Verdict::Allow);
        };
        let root = Located::new(&files.root);
        match touch.kind {
            TouchKind::Inspect => Some(permissions.reach(&root)),
            TouchKind::Read => self.permit_reading(&root, files),
            TouchKind::Write => Some(permissions.write("Write", &root)),
            TouchKind::Mention => None,
        }
    }

    fn permit_reading(&self, root: &Located, files: &FileSet) -> Option<Verdict> {
        let verdict = self.permissions.read(root);
        let follows_links = files
            .below
            .as_ref()
            .is_some_and(|below| below.follows_links);
        if !follows_links || verdict != Verdict::Allow {
            return Some(verdict);
        }
        // A link may lead out of the project.
        let mut entries = files.walk();
        for file in entries.by_ref().take(MOST_ENTRIES).flatten() {
            if self.permissions.reach(&file) != Verdict::Allow {
                return None;
            }
        }
        entries.next().is_none().then_some(Verdict::Allow)
    }

    /// What holds even for a command that is allowed.
    pub fn restrict(&mut self, touch: &Touch) -> Verdict {
        let rulebook = &self.permissions.rulebook;
        let usage = match (touch.kind, &touch.files) {
            (TouchKind::Read, _) => FileUse::Read,
            (TouchKind::Write, _) => FileUse::Write,
            // What is in a restricted directory is not listed, as Glob would not list it.
            (TouchKind::Inspect, Some(files)) if files.root.is_dir() => {
                return rulebook.restrict(&Located::new(&files.root), FileUse::Read);
            }
            (TouchKind::Inspect | TouchKind::Mention, _) => return Verdict::Allow,
        };
        let covers_tool = |rule: &Rule| match usage {
            FileUse::Read => rule.covers("Read"),
            FileUse::Write => rule.covers("Write") || rule.covers("Edit"),
        };
        if let Some(rule) = rulebook.restriction(covers_tool) {
            return Verdict::by(rule, &format!("{} {}", usage.verb(), touch.written));
        }
        let mut verdict = Verdict::Allow;
        if let Some(rule) = self.any_path_rule(usage) {
            verdict = match &touch.files {
                Some(files) => self.restrict_files(files, usage, rule),
                None => Verdict::cannot_tell(&touch.written, rule),
            };
        }
        if let Some(files) = &touch.files
            && usage == FileUse::Write
        {
            let root = Located::new(&files.root);
            verdict = verdict.and(self.permissions.protect(&root, self.may_run_git));
        }
        verdict
    }

    fn restrict_files(&mut self, files: &FileSet, usage: FileUse, any_rule: &Rule) -> Verdict {
        match self.search(files, usage) {
            TreeFinding::Nothing => Verdict::Allow,
            TreeFinding::TooLarge => {
                Verdict::cannot_tell(&format!("all of {}", files.root.display()), any_rule)
            }
            TreeFinding::Restricted { name, rule } => {
                let is_below_root = name != self.name(&Located::new(&files.root));
                match Verdict::by(rule, &format!("{} {name}", usage.verb())) {
                    Verdict::Deny(mut reason) if is_below_root => {
                        reason += ", and this command would reach it";
                        if usage == FileUse::Read {
                            reason += USE_GREP;
                        }
                        Verdict::Deny(reason)
                    }
                    verdict => verdict,
                }
            }
        }
    }

    /// If `touch` hands a restricted path to a program that may do anything with it, words that
    /// say so. They follow the command in a sentence.
    pub fn danger_in_mention(&mut self, touch: &Touch) -> Option<String> {
        if touch.kind != TouchKind::Mention {
            return None;
        }
        let any_rule = self.any_path_rule(FileUse::Write)?;
        let finding = match &touch.files {
            Some(files) => self.search(files, FileUse::Write),
            None => TreeFinding::TooLarge,
        };
        match finding {
            TreeFinding::Nothing => None,
            TreeFinding::Restricted { name, rule } => Some(format!(
                "is not known to leave {name} alone, which the rule {} protects",
                rule.text
            )),
            TreeFinding::TooLarge => Some(format!(
                "is given files that cannot be checked against the rule {}",
                any_rule.text
            )),
        }
    }

    /// A deny or ask rule about this use of some path, if there is any.
    fn any_path_rule(&self, usage: FileUse) -> Option<&'a Rule> {
        self.permissions.rulebook.restriction(|rule| {
            rule.is_about_paths("Read") || (usage == FileUse::Write && rule.is_about_paths("Edit"))
        })
    }

    fn search(&mut self, files: &FileSet, usage: FileUse) -> TreeFinding<'a> {
        let key = (files.clone(), usage);
        if let Some(finding) = self.findings.get(&key) {
            return finding.clone();
        }
        let finding = self.search_afresh(files, usage);
        self.findings.insert(key, finding.clone());
        finding
    }

    /// The first of `files` that a deny rule names, or else the first that an ask rule does.
    fn search_afresh(&self, files: &FileSet, usage: FileUse) -> TreeFinding<'a> {
        let root = Some(Located::new(&files.root));
        let is_tree = files.below.is_some() && files.root.is_dir();
        let below = is_tree.then(|| files.walk()).into_iter().flatten();
        let mut finding = TreeFinding::Nothing;
        for (count, file) in [root].into_iter().chain(below).enumerate() {
            if count > MOST_ENTRIES {
                return TreeFinding::TooLarge;
            }
            let Some(file) = file else { continue };
            let Some(rule) = self.permissions.rulebook.path_restriction(&file, usage) else {
                continue;
            };
            let name = self.name(&file);
            if rule.kind == RuleKind::Deny {
                return TreeFinding::Restricted { name, rule };
            }
            if matches!(finding, TreeFinding::Nothing) {
                finding = TreeFinding::Restricted { name, rule };
            }
        }
        finding
    }

    fn name(&self, file: &Located) -> String {
        self.permissions.rulebook.dirs.name(&file.given)
    }
}
