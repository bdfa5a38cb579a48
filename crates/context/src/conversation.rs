//! A context together with its log, held in memory.

use std::collections::BTreeMap;

use crate::{Call, Context, Event, Id, Misuse, Outcome, Recall, Record, Timestamp};

/// A [`Context`], its records and its whole outputs, all in memory.
///
/// It is the simplest way to use the engine: it checks each event, keeps the text that a budget
/// leaves out of a result, and so can answer [`Recall`]. To keep a conversation on disk, store each
/// new one of its [`records`](Self::records) with its [`whole_output`](Self::whole_output). A host
/// whose logs outgrow memory uses a `Context` directly.
///
/// ```
/// use throughline_context::*;
///
/// let now = Timestamp(0);
/// let mut conversation = Conversation::new();
/// conversation.record(now, Model::new("some-model", Tokens(200_000)))?;
/// conversation.record(now, Message::new("Hello"))?;
///
/// let stray = conversation.record(now, Outcome::new("call_1", "Done."));
/// assert_eq!(stray, Err(Misuse::StrayResult("call_1".into())));
///
/// let mut resumed = Conversation::new();
/// for record in conversation.records() {
///     resumed.restore(record.clone(), None);
/// }
/// assert_eq!(resumed.context().tokens(), conversation.context().tokens());
/// # Ok::<(), Misuse>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    context: Context,
    records: Vec<Record>,
    whole_outputs: BTreeMap<Id, String>,
}

impl Conversation {
    /// An empty conversation. Record a [`Model`](crate::Model) and a [`Setup`](crate::Setup) first.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an event to the log and to the context.
    ///
    /// # Errors
    /// If the context would ignore it: see [`Event::check`]. Nothing is recorded then.
    pub fn record(&mut self, now: Timestamp, event: impl Into<Event>) -> Result<(), Misuse> {
        let mut event = event.into();
        event.check(&self.context)?;
        if let Event::Result(outcome) = &mut event
            && let Some(whole) = self.context.budget(outcome)
        {
            self.whole_outputs.insert(self.context.next_id(), whole);
        }
        self.records.push(self.context.record(now, event));
        Ok(())
    }

    /// Takes in the next record of a stored conversation, with its whole output if it had one.
    pub fn restore(&mut self, record: Record, whole_output: Option<String>) {
        if let Some(whole) = whole_output {
            self.whole_outputs.insert(record.id, whole);
        }
        self.context.apply(record.clone());
        self.records.push(record);
    }

    /// What the records add up to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The log, oldest first.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// The whole text of the result recorded as `id`, if its record holds only an excerpt.
    pub fn whole_output(&self, id: Id) -> Option<&str> {
        self.whole_outputs.get(&id).map(String::as_str)
    }

    /// The result for a call of [`Recall`].
    pub fn recall(&self, call: &Call) -> Outcome {
        let whole_output = |id| self.whole_outputs.get(&id).cloned();
        Recall::answer_with(call, &self.context, &self.records, whole_output)
    }
}
