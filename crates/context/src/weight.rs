//! The engine's own measure of content, which needs no tokenizer.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use crate::Image;

/// A rough size, worked out from the characters alone. It is close to a count of tokens, but each
/// provider counts differently: only the [`Meter`](crate::meter::Meter) converts between the two.
///
/// There is no `-`, so that each subtraction says what happens below zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Weight(pub(crate) u64);

impl Weight {
    pub(crate) const ZERO: Self = Self(0);

    pub(crate) fn times(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor).round() as u64)
    }

    pub(crate) fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// One of `parts` equal shares.
    pub(crate) fn split(self, parts: usize) -> Self {
        Self(self.0 / parts.max(1) as u64)
    }

    /// Takes `cost` out of this budget if there is enough left, and says whether there was.
    pub(crate) fn try_spend(&mut self, cost: Self) -> bool {
        if cost > *self {
            return false;
        }
        self.0 -= cost.0;
        true
    }
}

impl Add for Weight {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Weight {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Weight {
    fn sum<I: Iterator<Item = Self>>(weights: I) -> Self {
        weights.fold(Self::ZERO, Add::add)
    }
}

/// Characters are weighed in hundredths.
const HUNDREDTHS: u64 = 100;
/// Letters and digits that run on for longer than this are a hash or base64, not a word.
const LONGEST_WORD: usize = 32;
/// In such a run a tokenizer finds little to merge, so each character is nearly a token.
const UNMERGED_CHARACTER: u64 = 90;

/// Weighs one character at a time.
#[derive(Default)]
struct Scale {
    /// How many letters and digits have come in a row.
    run: usize,
}

impl Scale {
    fn weigh(&mut self, c: char) -> u64 {
        if c.is_ascii_alphanumeric() {
            self.run += 1;
        } else {
            self.run = 0;
        }
        if self.run > LONGEST_WORD {
            return UNMERGED_CHARACTER;
        }
        // Tokenizers merge about four Latin letters into a token, and fewer of anything rarer.
        match c {
            'a'..='z' | 'A'..='Z' => 26,
            ' ' => 20,
            '0'..='9' => 55,
            '\n' | '\t' | '!'..='~' => 50,
            '\u{80}'..='\u{7ff}' => 70,
            '\u{10000}'.. => 200,
            _ => 100,
        }
    }
}

pub(crate) fn weigh(text: &str) -> Weight {
    let mut scale = Scale::default();
    let mut hundredths = 0;
    for c in text.chars() {
        hundredths += scale.weigh(c);
    }
    Weight(hundredths.div_ceil(HUNDREDTHS))
}

pub(crate) fn weigh_image(image: &Image) -> Weight {
    /// An image costs one token for each square of this side.
    const PATCH_PIXELS: u64 = 28;
    /// Providers scale a larger image down.
    const MOST_PATCHES: u64 = 4784;
    let across = u64::from(image.width).div_ceil(PATCH_PIXELS);
    let down = u64::from(image.height).div_ceil(PATCH_PIXELS);
    Weight((across * down).clamp(1, MOST_PATCHES))
}

fn bytes_within(chars: impl Iterator<Item = char>, budget: Weight) -> usize {
    let mut scale = Scale::default();
    let mut left = budget.0.saturating_mul(HUNDREDTHS);
    let mut bytes = 0;
    for c in chars {
        let cost = scale.weigh(c);
        if cost > left {
            break;
        }
        left -= cost;
        bytes += c.len_utf8();
    }
    bytes
}

/// The longest start of `text` that weighs no more than `budget`.
pub(crate) fn head(text: &str, budget: Weight) -> &str {
    &text[..bytes_within(text.chars(), budget)]
}

/// The longest end of `text` that weighs about `budget`.
pub(crate) fn tail(text: &str, budget: Weight) -> &str {
    &text[text.len() - bytes_within(text.chars().rev(), budget)..]
}

/// Whether `text` weighs no more than `budget`. It stops looking once the budget is spent.
pub(crate) fn fits(text: &str, budget: Weight) -> bool {
    head(text, budget).len() == text.len()
}
