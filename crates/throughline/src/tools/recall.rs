use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use throughline_context::{Context, Id, Tokens, Tool};

use super::{Output, Scope, define};
use crate::base::text::counted;
use crate::store::recall;

#[derive(Deserialize)]
pub struct Input {
    query: Option<String>,
    /// A number, however the model spells it.
    id: Option<Value>,
    offset: Option<usize>,
    limit: Option<usize>,
    column: Option<usize>,
}

pub fn tool() -> Tool {
    let integer = json!({"type": "integer"});
    let properties = json!({"query": {"type": "string"}, "id": integer, "offset": integer, "limit": integer, "column": integer});
    define(
        "Recall",
        include_str!("../prompts/tools/recall.md"),
        &[],
        properties,
    )
}

pub async fn run(input: Input, scope: &Scope<'_>) -> Result<Output> {
    let history = scope.history.clone();
    let id = input
        .id
        .as_ref()
        .and_then(|id| id.to_string().trim_matches(['"', '#']).parse().ok());
    // Some models fill in every parameter, with zero for those they do not mean.
    match (id.filter(|&id| id > 0).map(Id), input.query.clone()) {
        (Some(id), _) => {
            let text =
                tokio::task::spawn_blocking(move || recall::original(&history, id)).await??;
            page(&text, &input, scope.context()).map(Output::text)
        }
        (None, Some(query)) => {
            tokio::task::spawn_blocking(move || recall::search(&history, &query))
                .await?
                .map(Output::text)
        }
        (None, None) => bail!("give a query, or the id of a record"),
    }
}

/// One unbroken range within the allowance, so that it is not made into an excerpt again.
fn page(text: &str, input: &Input, context: &Context) -> Result<String> {
    const PIECE_CHARS: usize = 40;
    let (first, total) = (input.offset.unwrap_or(1).max(1), text.lines().count());
    ensure!(
        first <= total.max(1),
        "that record has only {}",
        counted(total, "line")
    );
    let mut left = context.result_allowance().times(0.9) - Tokens(40);
    let (mut out, mut skipped) = (String::new(), input.column.unwrap_or(1).saturating_sub(1));
    for (index, line) in text
        .lines()
        .enumerate()
        .skip(first - 1)
        .take(input.limit.filter(|&limit| limit > 0).unwrap_or(usize::MAX))
    {
        let mut column = std::mem::take(&mut skipped);
        let mut rest = line.chars().skip(column).chain(['\n']).peekable();
        while rest.peek().is_some() {
            let piece: String = rest.by_ref().take(PIECE_CHARS).collect();
            if context.estimate(&piece) > left && !out.is_empty() {
                let _ = write!(
                    out,
                    "\n(Continue with offset={} column={}; there are {total} lines.)",
                    index + 1,
                    column + 1
                );
                return Ok(out);
            }
            left = left - context.estimate(&piece);
            column += PIECE_CHARS;
            out += &piece;
        }
    }
    Ok(out)
}
