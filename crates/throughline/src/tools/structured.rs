//! `StructuredOutput`: the model's answer as JSON that fits the schema of `--json-schema`.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use serde_json::Value;
use throughline_context::Tool;

use crate::base::text::clip;

pub const NAME: &str = "StructuredOutput";
/// What the schema is called in messages about it.
const LOCATION: &str = "urn:json-schema";
/// Enough for the model to mend an answer, however much of it is wrong.
const MOST_PROBLEM_CHARS: usize = 2000;

/// A JSON Schema that has been found valid.
#[derive(Clone)]
pub struct OutputSchema {
    written: Value,
    compiled: Arc<Schemas>,
    root: SchemaIndex,
}

impl OutputSchema {
    pub fn new(written: Value) -> Result<Self> {
        ensure!(
            written["type"] == "object",
            "the schema needs \"type\": \"object\" at its top, since it describes a tool's input"
        );
        let mut compiler = Compiler::new();
        // With no loader for any scheme, a `$ref` cannot make it read a file.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let invalid = |error| anyhow!("the schema is not valid: {error:#}");
        compiler
            .add_resource(LOCATION, written.clone())
            .map_err(invalid)?;
        let mut compiled = Schemas::new();
        let root = compiler.compile(LOCATION, &mut compiled).map_err(invalid)?;
        Ok(Self {
            written,
            compiled: Arc::new(compiled),
            root,
        })
    }

    pub fn tool(&self) -> Tool {
        let description = include_str!("../prompts/tools/structured_output.md");
        Tool::new(NAME, description.trim(), self.written.clone())
    }

    pub fn check(&self, answer: &Value) -> Result<()> {
        let verdict = self.compiled.validate(answer, self.root);
        verdict.map_err(|error| anyhow!("{}", clip(&format!("{error:#}"), MOST_PROBLEM_CHARS)))
    }
}
