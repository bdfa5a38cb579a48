//! Gets back what has left the context. The library defines the tool, and this gives it the log.

use anyhow::Result;
use serde_json::Value;
use throughline_context::{Recall, Tool};

use super::{Output, Scope};
use crate::store::recall::scan;

/// The library checks the arguments.
pub type Input = Value;

pub fn tool() -> Tool {
    Recall::tool()
}

pub async fn run(input: Input, scope: &Scope<'_>) -> Result<Output> {
    let mut recall = Recall::new(&input)?;
    let history = scope.history.clone();
    // A long log takes a while to read, and this thread must stay free to hear an interrupt.
    let scanning =
        tokio::task::spawn_blocking(move || scan(&history, &mut recall).map(|()| recall));
    Ok(Output {
        outcome: scanning.await??.finish("", scope.context())?,
        ..Output::default()
    })
}
