//! The rules and directories in force, and what they say of a file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::pattern::{Anchors, tidy};
use super::rule::{Effect, Rule};
use super::{Mode, Verdict};
use crate::base::dirs::{Dirs, resolve};
use crate::project::memory;
use crate::project::settings::{Layer, Scope, Settings};

/// What decides what later runs unasked, at any depth in a project. So does `.git`, through hooks and settings.
const PROTECTED: [&str; 4] = [".agents", ".claude", ".mcp.json", ".throughline"];
/// Inside `.claude`, these hold only prose.
const PROSE: [&str; 4] = ["rules", "output-styles", "CLAUDE.md", "AGENTS.md"];
const PROTECTED_AT_HOME: [&str; 11] = [
    ".bash_login",
    ".bash_profile",
    ".bashrc",
    ".claude.json",
    ".config/fish",
    ".gitconfig",
    ".profile",
    ".ssh",
    ".zprofile",
    ".zshenv",
    ".zshrc",
];

#[derive(Clone)]
pub struct Policy {
    pub dirs: Dirs,
    pub rules: Vec<Rule>,
    /// Allow rules that last until the user's next message.
    pub grants: Vec<Rule>,
    /// Whether an administrator has ruled out everyone else's allow rules.
    pub managed_only: bool,
    /// The project and the directories added to it. These and the next two have their links resolved.
    pub working: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Use {
    Read,
    Write,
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

impl Policy {
    pub fn load(dirs: &Dirs, settings: &Settings, warnings: &mut Vec<String>) -> Result<Self> {
        let managed_only = super::managed_switch(settings, "allowManagedPermissionRulesOnly")?;
        let (mut rules, mut working) = (Vec::new(), vec![dirs.project.clone()]);
        for layer in settings.layers() {
            let list = |key| {
                layer
                    .get::<Vec<String>>(&format!("permissions.{key}"))
                    .map(Option::unwrap_or_default)
            };
            layer.get::<serde_json::Map<_, _>>("permissions")?;
            let anchors = Anchors {
                dirs,
                source: source_dir(layer, dirs),
            };
            let parse = |text: &str, effect| {
                Rule::parse(text, effect, &anchors)
                    .with_context(|| format!("{}: bad rule `{text}`", layer.name()))
            };
            for (key, effect) in [("deny", Effect::Deny), ("ask", Effect::Ask)] {
                for text in list(key)? {
                    rules.push(parse(&text, effect)?);
                }
            }
            if !layer.trusted {
                continue;
            }
            for text in list("allow")? {
                match parse(&text, Effect::Allow) {
                    Ok(_) if managed_only && layer.scope != Scope::Managed => {
                        warnings.push(format!(
                            "{}: allow rules are ignored, by managed policy",
                            layer.name()
                        ));
                    }
                    Ok(rule) => rules.push(rule),
                    Err(error) => warnings.push(format!("{error:#}; it is ignored")),
                }
            }
            for name in list("additionalDirectories")? {
                let dir = resolve(&dirs.absolute(&name));
                ensure!(
                    dir.is_dir() || layer.path.is_some(),
                    "--add-dir: {name} is not a directory"
                );
                working.push(dir);
            }
        }
        let skills = [
            &dirs.claude,
            &dirs.config,
            &dirs.home.join(".agents"),
            &dirs.managed.join(".claude"),
        ];
        let readable = skills
            .map(|dir| dir.join("skills"))
            .into_iter()
            .chain([memory::claude_directory(dirs, settings)?]);
        let (readable, writable) = (
            readable.map(|dir| resolve(&dir)).collect(),
            vec![resolve(&dirs.memory())],
        );
        Ok(Self {
            dirs: dirs.clone(),
            rules,
            grants: Vec::new(),
            managed_only,
            working,
            readable,
            writable,
        })
    }

    /// The first deny rule that `matches`, or else the first ask rule.
    pub fn restriction(&self, matches: impl Fn(&Rule) -> bool) -> Option<&Rule> {
        let first = |effect| {
            self.rules
                .iter()
                .find(|rule| rule.effect == effect && matches(rule))
        };
        first(Effect::Deny).or_else(|| first(Effect::Ask))
    }

    pub fn allows(&self, matches: impl Fn(&Rule) -> bool) -> bool {
        self.rules
            .iter()
            .chain(&self.grants)
            .any(|rule| rule.effect == Effect::Allow && matches(rule))
    }

    /// What may not be read may not be written either.
    pub fn file_restriction(&self, file: &Located, usage: Use) -> Option<&Rule> {
        self.restriction(|rule| {
            let names = |tool| {
                rule.matches_path(tool, &file.real)
                    || (file.given != file.real && rule.matches_path(tool, &file.given))
            };
            match usage {
                Use::Read => rule.covers("Read") || names("Read"),
                Use::Write => rule.covers("Edit") || names("Edit") || names("Read"),
            }
        })
    }

    /// What the deny and ask rules alone say.
    pub fn restrict(&self, file: &Located, usage: Use) -> Verdict {
        let verb = if usage == Use::Read {
            "reading"
        } else {
            "changing"
        };
        let by = |rule| Verdict::by(rule, &format!("{verb} {}", self.dirs.name(&file.given)));
        self.file_restriction(file, usage)
            .map_or(Verdict::Allow, by)
    }

    pub fn read(&self, file: &Located, mode: Mode) -> Verdict {
        let allowed = [&self.working, &self.readable, &self.writable]
            .iter()
            .any(|dirs| file.is_in(dirs))
            || mode == Mode::BypassPermissions
            || self.allows(|rule| rule.covers("Read") || rule.matches_path("Read", &file.real));
        self.restrict(file, Use::Read).and(if allowed {
            Verdict::Allow
        } else {
            outside("Read", file)
        })
    }

    /// `tool` is `Write` or `Edit`. Without a path, their rules reach no further than the working directories.
    pub fn write(&self, tool: &str, file: &Located, mode: Mode) -> Verdict {
        let inside = file.is_in(&self.working);
        let allowed = file.is_in(&self.writable)
            || mode == Mode::BypassPermissions
            || (inside
                && (mode == Mode::AcceptEdits
                    || self.allows(|rule| rule.covers("Edit") || rule.covers(tool))))
            || self.allows(|rule| rule.matches_path("Edit", &file.real));
        let unless_allowed = match (allowed, inside) {
            (true, _) => Verdict::Allow,
            (false, true) => Verdict::ask(
                format!("changing {} needs permission", self.dirs.name(&file.real)),
                "Edit",
            ),
            (false, false) => outside("Edit", file),
        };
        self.restrict(file, Use::Write)
            .and(self.protect(file, mode, false))
            .and(unless_allowed)
    }

    /// Keeps the model from widening its own permissions. Whoever `may_run_git` can change `.git` anyway.
    pub fn protect(&self, file: &Located, mode: Mode, may_run_git: bool) -> Verdict {
        let dirs = &self.dirs;
        let names: Vec<_> = PROTECTED
            .into_iter()
            .chain((!may_run_git).then_some(".git"))
            .collect();
        let by_name = |path: &PathBuf| {
            let below = self
                .working
                .iter()
                .find_map(|dir| path.strip_prefix(dir).ok())
                .unwrap_or(path);
            let parts: Vec<_> = below.iter().collect();
            parts.iter().enumerate().any(|(at, part)| {
                let is_prose = *part == ".claude"
                    && parts
                        .get(at + 1)
                        .is_some_and(|next| PROSE.iter().any(|p| next == p));
                !is_prose && names.iter().any(|name| part.eq_ignore_ascii_case(name))
            })
        };
        let own = [&dirs.data, &dirs.config, &dirs.claude, &dirs.managed].map(PathBuf::clone);
        let places = own
            .into_iter()
            .chain(PROTECTED_AT_HOME.map(|name| dirs.home.join(name)));
        let mut places = places
            .map(|place| resolve(&place))
            .filter(|place| !dirs.cwd.starts_with(place));
        let protected = by_name(&file.given)
            || by_name(&file.real)
            || places.any(|place| file.real.starts_with(place));
        if !protected || mode == Mode::BypassPermissions || file.is_in(&self.writable) {
            return Verdict::Allow;
        }
        Verdict::insist(format!(
            "{} decides what may run, so changing it needs approval each time, or --permission-mode bypassPermissions",
            dirs.name(&file.given)
        ))
    }
}

fn outside(tool: &str, file: &Located) -> Verdict {
    let path = file.real.to_string_lossy();
    let rule = format!("{tool}(/{})", globset::escape(&path));
    Verdict::ask(
        format!("{path} is outside the project (--add-dir adds a directory to it)"),
        rule,
    )
}

/// The directory that a rule's leading `/` stands for.
fn source_dir<'a>(layer: &'a Layer, dirs: &'a Dirs) -> &'a Path {
    let up = match layer.scope {
        Scope::Project | Scope::Local => 2,
        Scope::Managed => return &dirs.root,
        _ => 1,
    };
    layer
        .path
        .as_deref()
        .and_then(|path| path.ancestors().nth(up))
        .unwrap_or(&dirs.cwd)
}
