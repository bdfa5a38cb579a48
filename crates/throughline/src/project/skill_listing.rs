//! Lists skills for the model, within a budget.

use std::path::Path;

use throughline_context::{Kind, Note, Origin, Tokens};

use super::loader::Loader;
use super::skills::{Skill, skills_in};
use crate::base::text::one_line;

/// The budget is in characters, as Claude Code's is, which assumes this many to a token.
const CHARS_PER_TOKEN: f64 = 4.0;
/// A description cut shorter than this says nothing.
const LEAST_DESCRIPTION_CHARS: usize = 20;
/// What a line of the listing holds besides a name and a description.
const LINE_PUNCTUATION: &str = "- : \n";
/// Ends the source of a note that lists the skills of a directory below the working one.
const NESTED_SUFFIX: &str = "/.claude/skills";

/// Every name, and as much of each description as the budget allows. `None` if no skill is for the
/// model.
pub fn listing(loader: &Loader, skills: &[Skill], source: &str, window: Tokens) -> Option<Note> {
    let skills: Vec<&Skill> = skills.iter().filter(|skill| skill.for_model).collect();
    if skills.is_empty() {
        return None;
    }
    let most_chars = description_cap(loader, &skills, window);

    let mut text = "Skills that the Skill tool loads:\n".to_owned();
    let mut shortened = Vec::new();
    for skill in &skills {
        if skill.description.chars().count() > most_chars {
            shortened.push(skill.name.as_str());
        }
        if most_chars == 0 || skill.description.is_empty() {
            text += &format!("- {}\n", skill.name);
        } else {
            text += &format!(
                "- {}: {}\n",
                skill.name,
                one_line(&skill.description, most_chars)
            );
        }
    }
    if !shortened.is_empty() {
        let setting = if most_chars == loader.config.skill_listing.longest_description {
            "skillListingMaxDescChars"
        } else {
            "skillListingBudgetFraction"
        };
        let names = shortened.join(", ");
        loader.warn(
            Path::new(source),
            format!(
                "descriptions are cut to {most_chars} characters (see `{setting}`) for {names}"
            ),
        );
    }

    let has_projects_words = skills.iter().any(|skill| skill.origin == Origin::Project);
    let origin = if has_projects_words {
        Origin::Project
    } else {
        Origin::User
    };
    Some(Note::new(Kind::Listing, origin, source, text))
}

/// The listings of the skills in the directories that lead to `path`. They appear as rules do.
pub fn nested_listings(loader: &Loader, path: &Path, window: Tokens) -> Vec<Note> {
    let mut notes = Vec::new();
    for dir in loader.nested_directories(path) {
        let skills = skills_in(loader, &loader.project_place(dir));
        let source = loader.dirs.name(dir) + NESTED_SUFFIX;
        if let Some(mut note) = listing(loader, &skills, &source, window) {
            note.kind = Kind::Rule;
            notes.push(note);
        }
    }
    notes
}

/// The directory whose skills `note` lists, if it is one of the [`nested_listings`].
pub fn listed_directory(note: &Note) -> Option<&str> {
    note.source.strip_suffix(NESTED_SUFFIX)
}

/// How many characters of each description there is room for.
fn description_cap(loader: &Loader, skills: &[&Skill], window: Tokens) -> usize {
    let limits = &loader.config.skill_listing;
    let share = window.times(limits.share_of_window * CHARS_PER_TOKEN).0 as usize;
    let mut budget = limits.chars.unwrap_or(share);
    let mut lengths = Vec::new();
    for skill in skills {
        budget = budget.saturating_sub(skill.name.len() + LINE_PUNCTUATION.len());
        lengths.push(skill.description.chars().count());
    }
    let cap = even_share(lengths, budget).min(limits.longest_description);
    let least_useful = LEAST_DESCRIPTION_CHARS.min(limits.longest_description);
    if cap < least_useful { 0 } else { cap }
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
