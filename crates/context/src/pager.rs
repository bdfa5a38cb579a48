//! Fills a result up to its allowance, so that it stays one unbroken range and is not made into an
//! excerpt.

use crate::{Context, Tokens};

/// The share of the allowance to fill with whole lines. Pieces that are weighed one by one come to
/// a little less than their sum does.
const FILL_WITH_LINES: f64 = 0.95;
/// The same for shorter pieces, where the shortfall is greater.
const FILL_WITH_PIECES: f64 = 0.9;
/// A page of a file may run over by this share of its allowance, if that takes it to the end.
pub(crate) const REMAINDER_SHARE: f64 = 0.15;
/// Room for the line that says where to continue.
const FOOTER: Tokens = Tokens(40);

/// One page of a long text, for a tool whose result says where the next page starts.
#[derive(Debug)]
pub struct Pager<'a> {
    context: &'a Context,
    room: Tokens,
    /// Further room, which only the last of the text may take.
    overrun: Tokens,
    text: String,
}

impl<'a> Pager<'a> {
    /// A page of a file's lines, within [`Context::read_allowance`].
    pub fn for_file(context: &'a Context) -> Self {
        Self::for_lines(context, context.read_allowance())
    }

    /// A page of the very lines that the model asked for, within [`Context::range_allowance`].
    pub fn for_range(context: &'a Context) -> Self {
        Self::for_lines(context, context.range_allowance())
    }

    fn for_lines(context: &'a Context, allowance: Tokens) -> Self {
        let filled = allowance.times(FILL_WITH_LINES);
        Self {
            overrun: filled.times(REMAINDER_SHARE),
            ..Self::new(context, filled)
        }
    }

    /// A page of any other result, within [`Context::result_allowance`].
    pub fn for_result(context: &'a Context) -> Self {
        Self::new(context, context.result_allowance().times(FILL_WITH_PIECES))
    }

    fn new(context: &'a Context, allowance: Tokens) -> Self {
        Self {
            context,
            room: Tokens(allowance.0.saturating_sub(FOOTER.0)),
            overrun: Tokens(0),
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

    /// Adds all that is left of the text if that is only a little, and says whether it did. A page
    /// of a file may run over for this, which saves a call for its last few lines.
    #[must_use]
    pub fn push_remainder(&mut self, rest: &str) -> bool {
        let size = self.context.estimate(rest);
        if size > self.room + self.overrun {
            return false;
        }
        self.spend(size);
        self.text.push_str(rest);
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
