//! `ToolSearch`: puts definitions into the history, where they cost no cache.

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use throughline_context::{Context, Tokens, Tool};

use super::{DISPATCH, catalog};
use crate::tools::Output;

const DEFAULT_RESULTS: usize = 5;
/// The share of a result's allowance that definitions may take. The rest is for the remarks.
const DEFINITIONS_SHARE: f64 = 0.9;

#[derive(Deserialize)]
pub struct Search {
    query: String,
    max_results: Option<usize>,
}

impl Search {
    /// `tools` are those that the caller may use.
    pub fn run(&self, tools: &[&Tool], context: &Context) -> Result<Output> {
        ensure!(!tools.is_empty(), "no MCP tools are available");
        let (mut found, mut remarks) = self.find(tools);
        if found.is_empty() {
            bail!(
                "no MCP tool matches {:?}; try other words, or select: with a listed name",
                self.query
            );
        }
        let mut lines: Vec<_> = found.iter().map(|tool| catalog::definition(tool)).collect();
        let fitting = count_that_fit(&lines, context);
        if fitting < found.len() {
            let rest: Vec<_> = found
                .drain(fitting..)
                .map(|tool| tool.name.as_str())
                .collect();
            remarks.push(format!(
                "Too large to load in the same search: {}.",
                rest.join(", ")
            ));
            lines.truncate(fitting);
        }

        let mut text = format!("Run these with {DISPATCH}.");
        for line in lines.iter().chain(&remarks) {
            text += &format!("\n{line}");
        }
        let mut output = Output::text(text);
        // This keeps the definitions through the lighter cuts.
        output.outcome.tools = found.into_iter().cloned().collect();
        Ok(output)
    }

    /// The tools asked for, and what there is to say of any that were not found.
    fn find<'a>(&self, tools: &[&'a Tool]) -> (Vec<&'a Tool>, Vec<String>) {
        let query = self.query.trim();
        let Some((_, names)) = query
            .split_once(':')
            .filter(|(verb, _)| verb.eq_ignore_ascii_case("select"))
        else {
            let most = self.max_results.unwrap_or(DEFAULT_RESULTS).max(1);
            let mut best = catalog::ranked(tools, query);
            best.truncate(most);
            return (best, Vec::new());
        };
        let mut found = Vec::new();
        let mut remarks = Vec::new();
        for name in names
            .split(|c: char| c == ',' || c.is_whitespace())
            .filter(|name| !name.is_empty())
        {
            let mut meant = catalog::named(tools, name);
            if meant.is_empty() {
                remarks.push(format!(
                    "There is no MCP tool named {}.",
                    catalog::identifier(name)
                ));
            }
            meant.retain(|tool| !found.contains(tool));
            found.extend(meant);
        }
        (found, remarks)
    }
}

/// How many of the first `definitions` one result has room for. There is always room for one.
fn count_that_fit(definitions: &[String], context: &Context) -> usize {
    let room = context.result_allowance().times(DEFINITIONS_SHARE);
    let mut used = Tokens(0);
    for (index, definition) in definitions.iter().enumerate() {
        used += context.estimate(definition);
        if used > room {
            return index.max(1);
        }
    }
    definitions.len()
}
