//! A server's tools as the model knows them: their names, and how a query finds them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};
use throughline_context::Tool;

use crate::base::digest;
use crate::base::text::clip;

/// The longest name of a tool that Anthropic's API accepts.
const MOST_NAME_BYTES: usize = 128;
/// A name that is too long, or taken, ends in this much of the digest of the server's own name.
const DIGEST_CHARS: usize = 8;
/// Some servers put a whole manual in a description.
const MOST_PROSE_CHARS: usize = 2048;

/// What a keyword scores, by where it is found.
const WHOLE_WORD_IN_NAME: usize = 4;
const PART_OF_NAME: usize = 3;
const IN_DESCRIPTION: usize = 1;
/// Every definition that is loaded stays in the prompt, so a match that scores this many times less
/// than the best is not worth having.
const WEAK_MATCH_RATIO: usize = 3;

/// What a server offers, in an order that owes nothing to the server's.
#[derive(Default)]
pub struct Catalog {
    pub instructions: String,
    /// By the name that the model uses.
    pub tools: BTreeMap<String, Offer>,
    /// By the name of the slash command.
    pub prompts: BTreeMap<String, rmcp::model::Prompt>,
    pub has_resources: bool,
}

pub struct Offer {
    /// The server's own name for it.
    pub remote: String,
    pub tool: Tool,
}

impl Catalog {
    pub fn new(server: &str, instructions: &str, mut listed: Vec<rmcp::model::Tool>) -> Self {
        // A name that needs no change has the first claim on it.
        listed.sort_by_cached_key(|tool| (identifier(&tool.name) != tool.name, tool.name.clone()));
        listed.dedup_by(|a, b| a.name == b.name);
        let mut tools = BTreeMap::new();
        for listed in listed {
            let mut name = format!("mcp__{server}__{}", identifier(&listed.name));
            if name.len() > MOST_NAME_BYTES || tools.contains_key(&name) {
                name.truncate(MOST_NAME_BYTES - DIGEST_CHARS - 1);
                name = format!("{name}_{}", &digest(listed.name.as_bytes())[..DIGEST_CHARS]);
            }
            let description = clip(
                listed.description.as_deref().unwrap_or_default().trim(),
                MOST_PROSE_CHARS,
            );
            let tool = Tool::new(
                &name,
                description,
                Value::Object((*listed.input_schema).clone()),
            );
            tools.insert(
                name,
                Offer {
                    remote: listed.name.into_owned(),
                    tool,
                },
            );
        }
        Self {
            instructions: clip(instructions.trim(), MOST_PROSE_CHARS).into_owned(),
            tools,
            ..Self::default()
        }
    }

    pub fn add_prompts(&mut self, server: &str, listed: Vec<rmcp::model::Prompt>) {
        for prompt in listed {
            let name = format!("mcp__{server}__{}", identifier(&prompt.name));
            self.prompts.entry(name).or_insert(prompt);
        }
    }
}

/// `text` in the characters that every provider accepts in a tool's name.
pub fn identifier(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// A tool's definition on one line.
pub fn definition(tool: &Tool) -> String {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema})
        .to_string()
}

/// The tools that `name` could mean: it may lack the server's prefix, or be in another letter case.
pub fn named<'a>(tools: &[&'a Tool], name: &str) -> Vec<&'a Tool> {
    if let Some(exact) = tools.iter().find(|tool| tool.name == name) {
        return vec![exact];
    }
    let suffix = format!("__{}", identifier(name)).to_ascii_lowercase();
    tools
        .iter()
        .filter(|tool| format!("__{}", tool.name.to_ascii_lowercase()).ends_with(&suffix))
        .copied()
        .collect()
}

/// The tools that match `keywords`, best first. A word counts for more in a name, and for more if
/// it is rare.
pub fn ranked<'a>(tools: &[&'a Tool], keywords: &str) -> Vec<&'a Tool> {
    let mut scores = vec![0; tools.len()];
    for word in words(&keywords.to_lowercase()) {
        let word_scores: Vec<usize> = tools.iter().map(|tool| score(tool, word)).collect();
        let tools_matched = word_scores.iter().filter(|score| **score > 0).count();
        if tools_matched == 0 {
            continue;
        }
        let rarity = 1 + (tools.len() / tools_matched).ilog2() as usize;
        for (total, score) in scores.iter_mut().zip(word_scores) {
            *total += score * rarity;
        }
    }
    let best = scores.iter().max().copied().unwrap_or_default();
    let least = best / WEAK_MATCH_RATIO;
    let mut matches: Vec<_> = tools
        .iter()
        .zip(scores)
        .filter(|(_, score)| *score > least)
        .collect();
    matches.sort_by_key(|(tool, score)| (Reverse(*score), tool.name.len()));
    matches.into_iter().map(|(tool, _)| *tool).collect()
}

/// How well one lower-case keyword matches `tool`.
fn score(tool: &Tool, word: &str) -> usize {
    let singular = match word.strip_suffix('s') {
        Some(stem) if stem.len() > 2 => stem,
        _ => word,
    };
    let name = tool.name.to_lowercase();
    if words(&name).any(|part| part == word) {
        WHOLE_WORD_IN_NAME
    } else if name.contains(singular) {
        PART_OF_NAME
    } else if tool.description.to_lowercase().contains(singular) {
        IN_DESCRIPTION
    } else {
        0
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn catalog(tools: &[(&str, &str)]) -> Catalog {
        let listed = |(name, about): &(&str, &str)| {
            serde_json::from_value(json!({"name": name, "description": about, "inputSchema": {}}))
                .unwrap()
        };
        Catalog::new("s", "", tools.iter().map(listed).collect())
    }

    #[test]
    fn a_rare_word_in_a_name_outranks_common_words_anywhere() {
        let catalog = catalog(&[
            ("list_issues", "List the issues of a repository"),
            ("list_tags", "List the tags of a repository"),
            ("list_users", "List the users of a repository"),
            ("mergeBranch", "Join two lines of work"),
            ("weather", "Forecast"),
        ]);
        let tools: Vec<_> = catalog.tools.values().map(|offer| &offer.tool).collect();
        let found = |query| {
            ranked(&tools, query)
                .iter()
                .map(|tool| &tool.name[8..])
                .collect::<Vec<_>>()
        };
        assert_eq!(found("repository Merges"), ["mergeBranch"]);
        assert_eq!(
            found("repository"),
            ["list_tags", "list_users", "list_issues"]
        );
        assert_eq!(found("list issue")[0], "list_issues");
        assert_eq!(found("?!"), [""; 0]);
    }

    proptest! {
        #[test]
        fn each_tool_gets_a_valid_name_of_its_own_whatever_the_order(
            names in prop::collection::btree_set("[a._é ]{0,3}|x{130}[ab]", 0..12),
        ) {
            let mut listed: Vec<_> = names.iter().map(|name| (name.as_str(), "")).collect();
            let pairs = |listed: &[_]| -> Vec<_> {
                catalog(listed).tools.into_iter().map(|(name, offer)| (name, offer.remote)).collect()
            };
            let forwards = pairs(&listed);
            listed.reverse();
            prop_assert_eq!(&forwards, &pairs(&listed));
            prop_assert_eq!(forwards.len(), names.len());
            prop_assert!(forwards.iter().all(|(name, _)| name.len() <= 128 && identifier(name) == *name));
        }
    }
}
