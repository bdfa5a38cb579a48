//! Fills a result up to its allowance, so that it stays one unbroken range and is not made into an
//! excerpt.

use crate::{Context, Tokens};

/// The share of the allowance to fill with whole lines. Pieces that are weighed one by one come to
/// a little less than their sum does.
const FILL_WITH_LINES: f64 = 0.95;
/// The same for shorter pieces, where the shortfall is greater.
const FILL_WITH_PIECES: f64 = 0.9;
/// Room for the line that says where to continue.
const FOOTER: Tokens = Tokens(40);

/// One page of a long text, for a tool whose result says where the next page starts.
#[derive(Debug)]
pub struct Pager<'a> {
    context: &'a Context,
    room: Tokens,
    text: String,
}

impl<'a> Pager<'a> {
    /// A page of a file's lines, within [`Context::read_allowance`].
    pub fn for_file(context: &'a Context) -> Self {
        Self::new(context, context.read_allowance().times(FILL_WITH_LINES))
    }

    /// A page of any other result, within [`Context::result_allowance`].
    pub fn for_result(context: &'a Context) -> Self {
        Self::new(context, context.result_allowance().times(FILL_WITH_PIECES))
    }

    fn new(context: &'a Context, allowance: Tokens) -> Self {
        Self {
            context,
            room: Tokens(allowance.0.saturating_sub(FOOTER.0)),
            text: String::new(),
        }
    }

    /// Leaves room for `text`, which the caller will put beside the page.
    pub fn reserve(&mut self, text: &str) {
        self.spend(self.context.estimate(text));
    }

    /// Adds `piece` if it fits, and says whether it did. The first piece always does, so that
    /// paging makes progress.
    #[must_use]
    pub fn push(&mut self, piece: &str) -> bool {
        let size = self.context.estimate(piece);
        if size > self.room && !self.text.is_empty() {
            return false;
        }
        self.spend(size);
        self.text.push_str(piece);
        true
    }

    /// The pieces that were added.
    pub fn into_text(self) -> String {
        self.text
    }

    fn spend(&mut self, size: Tokens) {
        self.room = Tokens(self.room.0.saturating_sub(size.0));
    }
}
