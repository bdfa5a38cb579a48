//! A server's tools as the model knows them: their names, and how a query finds them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};
use throughline_context::Tool;

use crate::base::digest;
use crate::base::text::clip;

const MOST_NAME_BYTES: usize = 128;
const MOST_PROSE_CHARS: usize = 2048;

/// What a server offers, in an order that owes nothing to the server's.
#[derive(Default)]
pub struct Catalog {
    pub instructions: String,
    /// By the name that the model uses.
    pub tools: BTreeMap<String, Offer>,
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
                name.truncate(MOST_NAME_BYTES - 9);
                name = format!("{name}_{}", &digest(listed.name.as_bytes())[..8]);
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

/// Whether a provider will take the schema as a tool's own. One that it refused would fail every later request.
pub fn is_portable(schema: &Value) -> bool {
    let is_key = |key: &String| {
        (1..=64).contains(&key.len())
            && key
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    schema["type"] == "object"
        && ["oneOf", "anyOf", "allOf"]
            .iter()
            .all(|combinator| schema.get(combinator).is_none())
        && schema
            .get("properties")
            .is_none_or(|all| all.as_object().is_some_and(|all| all.keys().all(is_key)))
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

/// The tools that match `keywords`, best first. A word counts for more in a name, and for more if it is rare.
pub fn ranked<'a>(tools: &[&'a Tool], keywords: &str) -> Vec<&'a Tool> {
    let texts: Vec<_> = tools
        .iter()
        .map(|tool| (tool.name.to_lowercase(), tool.description.to_lowercase()))
        .collect();
    let mut scores = vec![0; tools.len()];
    for word in words(&keywords.to_lowercase()) {
        let singular = word
            .strip_suffix('s')
            .filter(|stem| stem.len() > 2)
            .unwrap_or(word);
        let weight = |(name, description): &(String, String)| match name {
            name if words(name).any(|part| part == word) => 4,
            name if name.contains(singular) => 3,
            _ => usize::from(description.contains(singular)),
        };
        let weights: Vec<_> = texts.iter().map(weight).collect();
        let rarity = 1
            + (tools.len() / weights.iter().filter(|&&weight| weight > 0).count().max(1))
                .max(1)
                .ilog2();
        scores
            .iter_mut()
            .zip(weights)
            .for_each(|(score, weight)| *score += weight * rarity as usize);
    }
    // Every definition that is loaded stays in the prompt, so a match on some common word is not worth having.
    let least = scores.iter().max().map_or(0, |best| best / 3);
    let mut matches: Vec<_> = tools
        .iter()
        .zip(scores)
        .filter(|(_, score)| *score > least)
        .collect();
    matches.sort_by_key(|(tool, score)| (Reverse(*score), tool.name.len()));
    matches.into_iter().map(|(tool, _)| *tool).collect()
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
