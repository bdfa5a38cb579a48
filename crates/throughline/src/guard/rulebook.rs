//! The rules and directories that the settings give, and what the deny and ask rules say of a file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::checkouts::Checkouts;
use super::pattern::{Anchors, tidy};
use super::rule::{Rule, RuleKind, RuleOrigin};
use super::{Verdict, saved};
use crate::base::dirs::{Dirs, resolve};
use crate::project::settings::{Settings, SettingsLayer, SettingsScope};
use crate::project::{agent_memory, memory};

#[derive(Clone)]
pub struct Rulebook {
    pub dirs: Dirs,
    pub rules: Vec<Rule>,
    /// Whether an administrator has ruled out everyone else's allow rules.
    pub managed_only: bool,
    /// The project and the directories added to it. These and the next two have links resolved.
    pub working: Vec<PathBuf>,
    /// Directories outside the project that may be read without asking.
    pub readable: Vec<PathBuf>,
    /// Those that may be written too.
    pub writable: Vec<PathBuf>,
    checkouts: Checkouts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileUse {
    Read,
    Write,
}

impl FileUse {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Read => "reading",
            Self::Write => "changing",
        }
    }
}

/// A path as it was given and as it turns out. Either can restrict.
pub struct Located {
    pub given: PathBuf,
    pub real: PathBuf,
}

impl Located {
    pub fn new(path: &Path) -> Self {
        Self {
            given: tidy(path),
            real: resolve(path),
        }
    }

    pub fn is_in(&self, dirs: &[PathBuf]) -> bool {
        dirs.iter().any(|dir| self.real.starts_with(dir))
    }
}

impl Rulebook {
    pub fn load(dirs: &Dirs, settings: &Settings, warnings: &mut Vec<String>) -> Result<Self> {
        let readable = [
            dirs.claude.join("skills"),
            dirs.config.join("skills"),
            dirs.home.join(".agents/skills"),
            dirs.managed.join(".claude/skills"),
            memory::claude_directory(dirs, settings)?,
            agent_memory::claude_home(dirs),
        ];
        let mut rulebook = Self {
            dirs: dirs.clone(),
            rules: Vec::new(),
            managed_only: super::managed_switch(settings, "allowManagedPermissionRulesOnly")?,
            working: vec![dirs.project.clone()],
            readable: readable.iter().map(|dir| resolve(dir)).collect(),
            writable: vec![resolve(&dirs.memory())],
            checkouts: Checkouts::around(dirs),
        };
        // These are not resolved, since a repository could link its own to anywhere.
        rulebook.writable.extend(agent_memory::homes(dirs));
        for layer in settings.layers() {
            rulebook.add_layer(layer, warnings)?;
        }
        match saved::read(dirs) {
            Ok(rules) => rulebook.add_saved(&rules),
            Err(error) => warnings.push(format!("the saved rules are ignored: {error:#}")),
        }
        Ok(rulebook)
    }

    pub fn add_saved(&mut self, texts: &[String]) {
        for mut rule in self.parse_allow_rules(texts) {
            rule.origin = RuleOrigin::Saved;
            self.rules.push(rule);
        }
    }

    fn add_layer(&mut self, layer: &SettingsLayer, warnings: &mut Vec<String>) -> Result<()> {
        // This fails if `permissions` is anything but an object.
        layer.get::<serde_json::Map<_, _>>("permissions")?;
        // A bad deny or ask rule stops the launch, since going on without it would allow more.
        for (key, kind) in [("deny", RuleKind::Deny), ("ask", RuleKind::Ask)] {
            for text in list(layer, key)? {
                self.add_rule(&text, kind, layer, warnings)?;
            }
        }
        if !layer.trusted {
            return Ok(());
        }
        for text in list(layer, "allow")? {
            if self.managed_only && layer.scope != SettingsScope::Managed {
                warnings.push(format!(
                    "{}: allow rules are ignored, by managed policy",
                    layer.name()
                ));
            } else if let Err(error) = self.add_rule(&text, RuleKind::Allow, layer, warnings) {
                warnings.push(format!("{error:#}; it is ignored"));
            }
        }
        for name in list(layer, "additionalDirectories")? {
            let dir = resolve(&self.dirs.absolute(&name));
            let is_from_flag = layer.path.is_none();
            ensure!(
                dir.is_dir() || !is_from_flag,
                "--add-dir: {name} is not a directory"
            );
            self.working.push(dir);
        }
        Ok(())
    }

    fn add_rule(
        &mut self,
        text: &str,
        kind: RuleKind,
        layer: &SettingsLayer,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let anchors = Anchors {
            dirs: &self.dirs,
            source: source_dir(layer, &self.dirs),
        };
        let mut rule = Rule::parse(text, kind, &anchors)
            .with_context(|| format!("{}: bad rule `{text}`", layer.name()))?;
        rule.origin = match &layer.path {
            Some(path) => RuleOrigin::SettingsFile(path.clone()),
            None => RuleOrigin::CommandLine,
        };
        if !rule.is_about_a_known_tool() {
            warnings.push(format!(
                "{}: the rule `{}` has no effect, because there is no such tool",
                layer.name(),
                rule.text
            ));
        }
        self.rules.push(rule);
        Ok(())
    }

    /// Those of `texts` that are valid allow rules, unless an administrator has ruled them out.
    pub fn parse_allow_rules(&self, texts: &[String]) -> Vec<Rule> {
        if self.managed_only {
            return Vec::new();
        }
        let anchors = Anchors {
            dirs: &self.dirs,
            source: &self.dirs.root,
        };
        texts
            .iter()
            .filter_map(|text| Rule::parse(text, RuleKind::Allow, &anchors).ok())
            .collect()
    }

    /// The first deny rule that `matches`, or else the first ask rule.
    pub fn restriction(&self, matches: impl Fn(&Rule) -> bool) -> Option<&Rule> {
        let first = |kind| {
            self.rules
                .iter()
                .find(|rule| rule.kind == kind && matches(rule))
        };
        first(RuleKind::Deny).or_else(|| first(RuleKind::Ask))
    }

    /// The deny or ask rule about this use of `file`, or of every file.
    pub fn file_restriction(&self, file: &Located, usage: FileUse) -> Option<&Rule> {
        let tool = match usage {
            FileUse::Read => "Read",
            FileUse::Write => "Edit",
        };
        self.restriction(|rule| rule.covers(tool) || self.restricts(rule, file, usage))
    }

    /// The deny or ask rule whose path matches `file`, for this use.
    pub fn path_restriction(&self, file: &Located, usage: FileUse) -> Option<&Rule> {
        self.restriction(|rule| self.restricts(rule, file, usage))
    }

    /// What may not be read may not be written either.
    fn restricts(&self, rule: &Rule, file: &Located, usage: FileUse) -> bool {
        self.names_file(rule, "Read", file)
            || (usage == FileUse::Write && self.names_file(rule, "Edit", file))
    }

    /// Whether `rule` is a path rule for `tool` that matches either form of the path, in any of
    /// the repository's checkouts.
    fn names_file(&self, rule: &Rule, tool: &str, file: &Located) -> bool {
        if !rule.is_about_paths(tool) {
            return false;
        }
        let matches = |path: &Path| rule.matches_path(tool, path);
        self.checkouts.any_copy(&file.real, matches)
            || (file.given != file.real && self.checkouts.any_copy(&file.given, matches))
    }

    /// What the deny and ask rules alone say.
    pub fn restrict(&self, file: &Located, usage: FileUse) -> Verdict {
        match self.file_restriction(file, usage) {
            Some(rule) => {
                let action = format!("{} {}", usage.verb(), self.dirs.name(&file.given));
                Verdict::by(rule, &action)
            }
            None => Verdict::Allow,
        }
    }
}

/// The list `permissions.KEY` of `layer`.
fn list(layer: &SettingsLayer, key: &str) -> Result<Vec<String>> {
    let entries = layer.get(&format!("permissions.{key}"))?;
    Ok(entries.unwrap_or_default())
}

/// The directory that a rule's leading `/` stands for.
fn source_dir<'a>(layer: &'a SettingsLayer, dirs: &'a Dirs) -> &'a Path {
    let holder = layer.path.as_deref().and_then(Path::parent);
    let source = match layer.scope {
        // These files are in `.claude` or `.throughline`, one level below the project.
        SettingsScope::Project | SettingsScope::Local => holder.and_then(Path::parent),
        SettingsScope::User | SettingsScope::Flags => holder,
        SettingsScope::Managed => Some(dirs.root.as_path()),
    };
    source.unwrap_or(&dirs.cwd)
}
