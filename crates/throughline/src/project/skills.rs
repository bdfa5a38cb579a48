//! Finds and reads skills and commands.

use std::path::{Path, PathBuf};

use throughline_context::Origin;

use super::config::SkillVisibility;
use super::frontmatter::Document;
use super::loader::{ConfigPlace, Loader};
use super::markdown::first_paragraph;
use super::rule_list;
use super::template::{self, Piece};
use crate::base::dirs::resolve;
use crate::base::text::one_line;

const SKILL_FILE: &str = "SKILL.md";
const SKILL_FILE_SPELLINGS: [&str; 4] = [SKILL_FILE, "skill.md", "Skill.md", "SKILL.MD"];
/// Markdown files that may lie among the skills without being meant as one.
const NOT_SKILLS: [&str; 3] = ["README.md", "CLAUDE.md", "AGENTS.md"];
/// Keys that Claude Code reads in a skill's header, and we do not.
const UNSUPPORTED_KEYS: [&str; 4] = ["disallowed-tools", "paths", "shell", "background"];

pub struct Skill {
    pub name: String,
    pub path: PathBuf,
    pub origin: Origin,
    pub description: String,
    pub body: String,
    pub hint: Option<String>,
    /// What the body calls its positional arguments.
    pub argument_names: Vec<String>,
    pub allowed_tools: Vec<String>,
    /// As written, or null.
    pub hooks: serde_json::Value,
    pub for_model: bool,
    pub for_user: bool,
    /// Set if it runs in a subagent.
    pub subagent: Option<SkillSubagent>,
    /// The keys in its header that have no effect here.
    pub ignored_keys: Vec<&'static str>,
    /// The `name` in its header, which may differ from its directory's.
    label: Option<String>,
}

/// The subagent that runs a skill with `context: fork`.
pub struct SkillSubagent {
    pub agent: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
}

/// On a clash of names, a skill beats a command; then policy wins, then the user, then the nearest
/// project, and last the `nested` directories.
pub fn load(loader: &Loader, nested: &[PathBuf]) -> Vec<Skill> {
    let mut places = vec![loader.managed_place(), loader.user_place()];
    places.extend(loader.project_places());

    let mut found = Vec::new();
    for place in &places {
        found.extend(skills_in(loader, place));
    }
    for place in &places {
        found.extend(commands_in(loader, place));
    }
    for dir in nested {
        found.extend(skills_in(loader, &loader.project_place(dir)));
    }

    let mut skills: Vec<Skill> = Vec::new();
    for skill in found {
        let Some(known) = skills.iter().find(|known| known.name == skill.name) else {
            skills.push(skill);
            continue;
        };
        let is_same = resolve(&known.path) == resolve(&skill.path) || known.body == skill.body;
        if !is_same {
            let winner = loader.dirs.name(&known.path);
            loader.warn_skipped(&skill.path, format_args!("{winner} has the same name"));
        }
    }
    skills
}

/// The skill that the user means by `/name`. `commands/a/x.md` is `/a:x`, and also `/x`.
pub fn find(mut skills: Vec<Skill>, name: &str) -> Option<Skill> {
    let is_name = |other: &str| other.to_lowercase() == name.to_lowercase();
    let has_alias = |skill: &Skill| {
        let last_part = skill.name.rsplit(':').next();
        last_part.is_some_and(is_name) || skill.label.as_deref().is_some_and(is_name)
    };
    let exactly = skills.iter().position(|skill| skill.name == name);
    let in_other_case = skills.iter().position(|skill| is_name(&skill.name));
    let by_alias = skills.iter().position(has_alias);
    let index = exactly.or(in_other_case).or(by_alias)?;
    Some(skills.swap_remove(index))
}

pub(super) fn skills_in(loader: &Loader, place: &ConfigPlace) -> Vec<Skill> {
    // `.agents/skills` is where the open standard keeps them.
    let standard_home = match place.origin {
        Origin::User => loader.dirs.home.join(".agents"),
        _ => place.dir.with_file_name(".agents"),
    };
    let mut skills = Vec::new();
    for home in [&place.dir, &standard_home] {
        for entry in loader.entries(&home.join("skills"), place) {
            skills.extend(skill_at(loader, &entry, place));
        }
    }
    skills
}

/// The skill that one entry of a `skills` directory holds.
fn skill_at(loader: &Loader, entry: &Path, place: &ConfigPlace) -> Option<Skill> {
    if !loader.look(entry)?.is_dir() {
        let is_markdown = entry.extension().is_some_and(|extension| extension == "md");
        if is_markdown && !NOT_SKILLS.iter().any(|name| entry.ends_with(name)) {
            loader.warn_skipped(
                entry,
                format_args!("a skill is a directory that holds a {SKILL_FILE}"),
            );
        }
        return None;
    }
    let name = entry.file_name()?.to_string_lossy();
    for spelling in SKILL_FILE_SPELLINGS {
        let path = entry.join(spelling);
        if loader.look(&path).is_some() {
            return Skill::read(loader, &name, path, place);
        }
    }
    loader.warn_skipped(entry, format_args!("it has no {SKILL_FILE}"));
    None
}

fn commands_in(loader: &Loader, place: &ConfigPlace) -> Vec<Skill> {
    let mut commands = Vec::new();
    for path in loader.markdown_files(place, "commands") {
        let Ok(relative) = path.strip_prefix(place.dir.join("commands")) else {
            continue;
        };
        let name = relative
            .with_extension("")
            .to_string_lossy()
            .replace('/', ":");
        commands.extend(Skill::read(loader, &name, path, place));
    }
    commands
}

impl Skill {
    fn read(loader: &Loader, name: &str, path: PathBuf, place: &ConfigPlace) -> Option<Self> {
        let file = loader.read(&path, place)?;
        let name = name.replace(char::is_whitespace, "-");
        let overridden = loader.config.skill_visibility.get(&name);
        let visibility = overridden.copied().unwrap_or(SkillVisibility::On);
        if visibility == SkillVisibility::Off {
            return None;
        }

        let subagent = SkillSubagent {
            agent: file.text("agent"),
            model: file.text("model").filter(|model| model != "inherit"),
            effort: file.text("effort").map(|level| level.to_lowercase()),
        };
        let forks = file
            .text("context")
            .is_some_and(|context| context.eq_ignore_ascii_case("fork"));
        let mut ignored_keys = Vec::new();
        // Changing the model or the effort for one skill would throw the conversation's cache away.
        if !forks && subagent.model.is_some() {
            ignored_keys.push("model");
        }
        if !forks && subagent.effort.is_some() {
            ignored_keys.push("effort");
        }
        ignored_keys.extend(UNSUPPORTED_KEYS.into_iter().filter(|key| file.has(key)));

        let hidden_from_model = loader.flag(&path, &file, "disable-model-invocation") == Some(true)
            || visibility == SkillVisibility::UserInvocableOnly;
        let arguments = file.list("arguments").join(" ");
        Some(Self {
            description: match visibility {
                SkillVisibility::NameOnly => String::new(),
                _ => description(&file),
            },
            hint: file.text("argument-hint"),
            argument_names: arguments.split_whitespace().map(str::to_owned).collect(),
            allowed_tools: rule_list::in_header(&file, "allowed-tools"),
            hooks: file.structure("hooks"),
            for_model: !hidden_from_model,
            for_user: loader.flag(&path, &file, "user-invocable").unwrap_or(true),
            subagent: forks.then_some(subagent),
            ignored_keys,
            label: file.text("name"),
            origin: place.origin,
            body: file.body,
            name,
            path,
        })
    }

    /// Whether it runs anything or allows anything, which a repository's skill needs trust for.
    pub fn has_powers(&self) -> bool {
        let pieces = template::fill(self, "", &[]);
        let has_commands = pieces
            .iter()
            .any(|piece| matches!(piece, Piece::Command { .. }));
        has_commands || !self.allowed_tools.is_empty() || !self.hooks.is_null()
    }

    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

/// What the skill does and when to use it, on one line.
fn description(file: &Document) -> String {
    let what = file
        .text("description")
        .unwrap_or_else(|| first_paragraph(&file.body).to_owned());
    let when = file.text("when_to_use").unwrap_or_default();
    one_line(&format!("{what} {when}"), usize::MAX)
}
