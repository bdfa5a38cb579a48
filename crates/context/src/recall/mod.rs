//! The `Recall` tool, which every marker in a prompt tells the model to call.

mod document;
mod page;
mod search;

use std::borrow::Borrow;

use serde_json::{Value, json};

use crate::{Call, Context, Id, Outcome, Record, Tool};
use document::{Labeller, RecallDocument};
use page::Page;
use search::RecallSearch;

/// One call of the tool that gets back what has left the context: a search of the whole log, or
/// the original of one record, with its images.
///
/// Offer [`Recall::tool`] to the model, and answer its calls with [`Recall::answer`] or
/// [`Conversation::recall`](crate::Conversation::recall). If you keep whole outputs beside the log,
/// or reading it can fail, pass the records to [`read`](Self::read) one at a time.
///
/// ```
/// use serde_json::json;
/// use throughline_context::*;
///
/// let mut context = Context::new();
/// let log = [context.record(Timestamp(0), Message::new("The port is 8443.").into())];
/// let call = Call::new("call_1", Recall::NAME, json!({"query": "port"}));
/// assert!(Recall::answer(&call, &context, &log).text.contains("8443"));
/// ```
#[derive(Debug)]
pub struct Recall {
    task: Task,
    labeller: Labeller,
}

#[derive(Debug)]
enum Task {
    Search(RecallSearch),
    Fetch {
        id: Id,
        page: Page,
        found: Option<RecallDocument<'static>>,
    },
}

/// Why a call of `Recall` failed. The message is written for the model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RecallError {
    /// The input has neither a query nor an id.
    #[error("give a query, or the id of a record")]
    NothingAsked,
    /// This field of the input is not a whole number.
    #[error("`{0}` must be a whole number")]
    NotANumber(&'static str),
    /// The query has no words.
    #[error("the query is empty")]
    EmptyQuery,
    /// The query has a word too long to search for.
    #[error("the query is too long")]
    LongQuery,
    /// The log has no text under this id.
    #[error("no record has the id {0}")]
    NoRecord(Id),
    /// The offset is past the record's last line, which has this number.
    #[error("that record has only {} {}", .0, if *.0 == 1 { "line" } else { "lines" })]
    PastTheEnd(usize),
}

impl Recall {
    /// What the model calls the tool.
    pub const NAME: &str = "Recall";

    /// The tool's definition, for your [`Setup`](crate::Setup).
    pub fn tool() -> Tool {
        let schema = json!({
            "type": "object",
            "properties": {
                "query": {"type": "string"},
                "id": {"type": "integer"},
                "offset": {"type": "integer"},
                "limit": {"type": "integer"},
                "column": {"type": "integer"},
            },
            "required": [],
        });
        let description = include_str!("../prompts/recall.md").trim();
        Tool::new(Self::NAME, description, schema)
    }

    /// The result of `call`, from the whole log in order. A bad call gets a failed outcome that
    /// says why.
    pub fn answer(
        call: &Call,
        context: &Context,
        records: impl IntoIterator<Item = impl Borrow<Record>>,
    ) -> Outcome {
        Self::answer_with(call, context, records, |_| None)
    }

    /// [`answer`](Self::answer), given the whole text of each result that the log holds in part.
    pub(crate) fn answer_with(
        call: &Call,
        context: &Context,
        records: impl IntoIterator<Item = impl Borrow<Record>>,
        whole_output: impl Fn(Id) -> Option<String>,
    ) -> Outcome {
        let failure = |error: RecallError| Outcome::error(&call.id, error.to_string());
        let mut recall = match Self::new(&call.input) {
            Ok(recall) => recall,
            Err(error) => return failure(error),
        };
        for record in records {
            recall.read(record.borrow(), &whole_output);
        }
        recall.finish(&call.id, context).unwrap_or_else(failure)
    }

    /// Starts on the call whose arguments are `input`.
    ///
    /// # Errors
    /// If they ask for nothing, or are of the wrong type.
    pub fn new(input: &Value) -> Result<Self, RecallError> {
        let query = input["query"].as_str();
        let id = match number(input, "id") {
            Ok(id) => id,
            // A query can still be answered.
            Err(_) if query.is_some() => None,
            Err(error) => return Err(error),
        };
        let task = match (id, query) {
            (Some(id), _) => Task::Fetch {
                id: Id(id as u64),
                page: Page {
                    first_line: number(input, "offset")?.unwrap_or(1),
                    first_column: number(input, "column")?.unwrap_or(1),
                    most_lines: number(input, "limit")?.unwrap_or(usize::MAX),
                },
                found: None,
            },
            (None, Some(query)) => Task::Search(RecallSearch::new(query)?),
            (None, None) => return Err(RecallError::NothingAsked),
        };
        Ok(Self {
            task,
            labeller: Labeller::default(),
        })
    }

    /// Looks at the next record of the log. `whole_output` gives the text that
    /// [`Context::budget`] returned for the result with that id, if you saved one. It is called
    /// only when the text is needed.
    pub fn read(&mut self, record: &Record, whole_output: impl FnOnce(Id) -> Option<String>) {
        self.labeller.observe(record);
        match &mut self.task {
            Task::Search(search) => {
                // Earlier searches would otherwise be the best matches for this one.
                if !self.labeller.is_recalled(record)
                    && let Some(document) = self.labeller.document(record, whole_output)
                {
                    search.read(&document);
                }
            }
            Task::Fetch { id, found, .. } => {
                if record.id == *id && found.is_none() {
                    let document = self.labeller.document(record, whole_output);
                    *found = document.map(RecallDocument::into_owned);
                }
            }
        }
    }

    /// The result for the call with the id `call`. An original is cut to what `context` takes
    /// whole, and ends by saying where to continue.
    ///
    /// # Errors
    /// If the record or the line that was asked for does not exist.
    pub fn finish(self, call: &str, context: &Context) -> Result<Outcome, RecallError> {
        match self.task {
            Task::Search(search) => Ok(Outcome::new(call, search.report())),
            Task::Fetch { id, page, found } => {
                let document = found.ok_or(RecallError::NoRecord(id))?;
                let mut outcome = Outcome::new(call, page.of(&document.text, context)?);
                // Whoever reads on has had them with the first page.
                if page.is_first() {
                    outcome.images = document.images.into_owned();
                }
                Ok(outcome)
            }
        }
    }
}

/// A number in the input, however the model spells it. Zero counts as none, since some models fill
/// in every parameter, with zero for those that they do not mean.
fn number(input: &Value, field: &'static str) -> Result<Option<usize>, RecallError> {
    let digits = match &input[field] {
        Value::Null => return Ok(None),
        Value::String(text) => text.trim().trim_start_matches('#').to_owned(),
        other => other.to_string(),
    };
    match digits.parse() {
        Ok(0) => Ok(None),
        Ok(number) => Ok(Some(number)),
        Err(_) => Err(RecallError::NotANumber(field)),
    }
}
