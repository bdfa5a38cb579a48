//! Skills and commands: finding them, and listing them for the model.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use throughline_context::{Kind, Note, Origin, Tokens};

use super::frontmatter::Document;
use super::instructions::nested_directories;
use super::loader::{Loader, Place};
use super::markdown::gist;
use crate::base::dirs::resolve;
use crate::base::text::one_line;

const SKILL_FILE: &str = "SKILL.md";
const LISTING_SHARE: f64 = 0.01;
const CHARS_PER_TOKEN: f64 = 4.0;
const MOST_DESCRIPTION_CHARS: usize = 1536;
/// A description cut shorter than this says nothing.
const LEAST_DESCRIPTION_CHARS: usize = 20;
/// Ends the source of a note that lists the skills of a directory below the working one.
pub const NESTED_SUFFIX: &str = "/.claude/skills";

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
    pub for_model: bool,
    pub for_user: bool,
    /// Set if it runs in a subagent.
    pub fork: Option<Fork>,
    /// The keys in its header that have no effect here.
    pub ignored: Vec<&'static str>,
    label: Option<String>,
}

/// A value in the `skillOverrides` setting.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Shown {
    On,
    NameOnly,
    UserInvocableOnly,
    Off,
}

pub struct Fork {
    pub agent: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
}

/// On a clash of names, a skill beats a command; then policy wins, then the user, then the nearest project, and last
/// the `nested` directories.
pub fn load(loader: &Loader, nested: &[PathBuf]) -> Vec<Skill> {
    let places: Vec<_> = [loader.managed(), loader.user()]
        .into_iter()
        .chain(loader.projects())
        .collect();
    let commands = places.iter().flat_map(|place| commands_in(loader, place));
    let nested = nested
        .iter()
        .flat_map(|dir| skills_in(loader, &loader.project(dir)));
    let mut skills: Vec<Skill> = Vec::new();
    for skill in places
        .iter()
        .flat_map(|place| skills_in(loader, place))
        .chain(commands)
        .chain(nested)
    {
        match skills.iter().find(|known| known.name == skill.name) {
            None => skills.push(skill),
            Some(known)
                if resolve(&known.path) == resolve(&skill.path) || known.body == skill.body => {}
            Some(known) => {
                loader.skip::<()>(
                    &skill.path,
                    format_args!("{} has the same name", loader.dirs.name(&known.path)),
                );
            }
        }
    }
    skills
}

/// The skill that the user means by `/name`. `commands/a/x.md` is `/a:x`, and also `/x`.
pub fn find(skills: Vec<Skill>, name: &str) -> Option<Skill> {
    let is = |other: &str| other.to_lowercase() == name.to_lowercase();
    let closeness = |skill: &Skill| {
        let by_alias =
            skill.name.rsplit(':').next().is_some_and(is) || skill.label.as_deref().is_some_and(is);
        [skill.name == name, is(&skill.name), by_alias]
            .into_iter()
            .position(|matches| matches)
    };
    let matching = skills
        .into_iter()
        .filter_map(|skill| Some((closeness(&skill)?, skill)));
    matching
        .min_by_key(|(closeness, _)| *closeness)
        .map(|(_, skill)| skill)
}

fn skills_in(loader: &Loader, place: &Place) -> Vec<Skill> {
    // `.agents/skills` is where the open standard keeps them.
    let shared = match place.origin {
        Origin::User => loader.dirs.home.join(".agents"),
        _ => place.dir.with_file_name(".agents"),
    };
    let skill = |dir: PathBuf| {
        if !loader.look(&dir)?.is_dir() {
            let stray = dir.extension()? == "md"
                && !["README.md", "CLAUDE.md", "AGENTS.md"]
                    .iter()
                    .any(|n| dir.ends_with(n));
            return stray.then(|| {
                loader.skip(
                    &dir,
                    format_args!("a skill is a directory that holds a {SKILL_FILE}"),
                )
            })?;
        }
        let mut spellings = [SKILL_FILE, "skill.md", "Skill.md", "SKILL.MD"]
            .into_iter()
            .map(|name| dir.join(name));
        let path = spellings.find(|path| loader.look(path).is_some());
        let path = path.or_else(|| loader.skip(&dir, format_args!("it has no {SKILL_FILE}")))?;
        Skill::read(
            loader,
            dir.file_name()?.to_string_lossy().into_owned(),
            path,
            place,
        )
    };
    [&place.dir, &shared]
        .into_iter()
        .flat_map(|dir| loader.entries(&dir.join("skills"), place))
        .filter_map(skill)
        .collect()
}

fn commands_in(loader: &Loader, place: &Place) -> Vec<Skill> {
    let command = |path: PathBuf| {
        let name = path
            .strip_prefix(place.dir.join("commands"))
            .ok()?
            .with_extension("");
        Skill::read(
            loader,
            name.to_string_lossy().replace('/', ":"),
            path,
            place,
        )
    };
    loader
        .files(place, "commands")
        .into_iter()
        .filter_map(command)
        .collect()
}

impl Skill {
    fn read(loader: &Loader, name: String, path: PathBuf, place: &Place) -> Option<Self> {
        let file = loader.read(&path, place)?;
        let name = name.replace(char::is_whitespace, "-");
        let overrides = loader
            .settings
            .layers()
            .iter()
            .rev()
            .map(|layer| &layer.values["skillOverrides"][&name]);
        let shown = overrides
            .flat_map(Shown::deserialize)
            .next()
            .unwrap_or(Shown::On);
        let description = file
            .text("description")
            .unwrap_or_else(|| gist(&file.body).to_owned());
        let forks = file
            .text("context")
            .is_some_and(|context| context.eq_ignore_ascii_case("fork"));
        let (model, effort) = (
            file.text("model").filter(|model| model != "inherit"),
            file.text("effort"),
        );
        // Changing either for one skill would throw the conversation's cache away.
        let unused = [
            ("model", model.is_some() && !forks),
            ("effort", effort.is_some() && !forks),
        ];
        let unsupported = ["hooks", "disallowed-tools"].map(|key| (key, file.has(key)));
        (shown != Shown::Off).then(|| Self {
            description: match shown {
                Shown::NameOnly => String::new(),
                _ => one_line(
                    &[description, file.text("when_to_use").unwrap_or_default()].join(" "),
                    usize::MAX,
                ),
            },
            hint: file.text("argument-hint"),
            argument_names: file
                .list("arguments")
                .join(" ")
                .split_whitespace()
                .map(str::to_owned)
                .collect(),
            allowed_tools: tool_rules(&file, "allowed-tools"),
            for_model: loader.flag(&path, &file, "disable-model-invocation") != Some(true)
                && shown != Shown::UserInvocableOnly,
            for_user: loader.flag(&path, &file, "user-invocable") != Some(false),
            fork: forks.then(|| Fork {
                agent: file.text("agent"),
                model,
                effort: effort.map(|e| e.to_lowercase()),
            }),
            ignored: unused
                .into_iter()
                .chain(unsupported)
                .filter_map(|(key, set)| set.then_some(key))
                .collect(),
            label: file.text("name"),
            origin: place.origin,
            body: file.body,
            name,
            path,
        })
    }

    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

/// A list of tools or permission rules, which may also be separated by spaces.
pub(super) fn tool_rules(file: &Document, key: &str) -> Vec<String> {
    file.list(key)
        .iter()
        .flat_map(|rules| crate::guard::split_rules(rules))
        .collect()
}

/// Every name, and as much of each description as the budget allows.
pub fn listing(
    loader: &Loader,
    skills: &[Skill],
    source: &str,
    window: Tokens,
) -> Result<Option<Note>> {
    let (settings, skills) = (
        loader.settings,
        skills
            .iter()
            .filter(|skill| skill.for_model)
            .collect::<Vec<_>>(),
    );
    let share = settings
        .get("skillListingBudgetFraction")?
        .unwrap_or(LISTING_SHARE);
    let budget = settings.number("SLASH_COMMAND_TOOL_CHAR_BUDGET")?;
    let budget = budget.unwrap_or(window.times(share * CHARS_PER_TOKEN).0 as usize);
    let longest = settings
        .get("skillListingMaxDescChars")?
        .unwrap_or(MOST_DESCRIPTION_CHARS);
    let lengths: Vec<_> = skills
        .iter()
        .map(|skill| skill.description.chars().count())
        .collect();
    let names: usize = skills
        .iter()
        .map(|skill| skill.name.len() + "- : \n".len())
        .sum();
    let most = even_share(lengths.clone(), budget.saturating_sub(names)).min(longest);
    let most = if most < LEAST_DESCRIPTION_CHARS.min(longest) {
        0
    } else {
        most
    };

    let cut: Vec<_> = skills
        .iter()
        .zip(lengths)
        .filter(|(_, length)| *length > most)
        .map(|(s, _)| &*s.name)
        .collect();
    if !cut.is_empty() {
        let limit = if most == longest {
            "skillListingMaxDescChars"
        } else {
            "skillListingBudgetFraction"
        };
        let problem = format!(
            "descriptions are cut to {most} characters (see `{limit}`) for {}",
            cut.join(", ")
        );
        loader.warn(Path::new(source), problem);
    }
    let line = |skill: &&Skill| match most.min(skill.description.len()) {
        0 => format!("- {}\n", skill.name),
        _ => format!("- {}: {}\n", skill.name, one_line(&skill.description, most)),
    };
    let text = format!(
        "Skills that the Skill tool loads:\n{}",
        skills.iter().map(line).collect::<String>()
    );
    let origin = if skills.iter().any(|skill| skill.origin == Origin::Project) {
        Origin::Project
    } else {
        Origin::User
    };
    Ok((!skills.is_empty()).then(|| Note::new(Kind::Listing, origin, source, text)))
}

/// The listings of the skills in the directories that lead to `path`, which appear as rules do.
pub fn nested_listings(loader: &Loader, path: &Path, window: Tokens) -> Result<Vec<Note>> {
    let mut notes = Vec::new();
    for dir in nested_directories(loader, path) {
        let source = loader.dirs.name(dir) + NESTED_SUFFIX;
        let note = listing(
            loader,
            &skills_in(loader, &loader.project(dir)),
            &source,
            window,
        )?;
        notes.extend(note.map(|note| Note::new(Kind::Rule, note.origin, note.source, note.text)));
    }
    Ok(notes)
}

/// The largest cap on each of `lengths` that keeps their sum within `budget`.
fn even_share(mut lengths: Vec<usize>, mut budget: usize) -> usize {
    lengths.sort_unstable();
    for (taken, length) in lengths.iter().enumerate() {
        let share = budget / (lengths.len() - taken);
        if *length > share {
            return share;
        }
        budget -= length;
    }
    usize::MAX
}
