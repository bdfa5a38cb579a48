//! Token accounting: a rough weight for any content, corrected by what the provider reports.

use serde::{Deserialize, Serialize};

use crate::{Image, Tokens};

/// Weights are summed in hundredths of a token.
const SCALE: u64 = 100;
/// Letters and digits that run on for longer than this are a hash or base64, not a word.
const LONGEST_WORD: usize = 32;

/// Weighs one character at a time.
#[derive(Default)]
struct Scale {
    run: usize,
}

impl Scale {
    fn weigh(&mut self, c: char) -> u64 {
        self.run = if c.is_ascii_alphanumeric() {
            self.run + 1
        } else {
            0
        };
        match c {
            _ if self.run > LONGEST_WORD => 90,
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

pub(crate) fn weigh(text: &str) -> Tokens {
    let mut scale = Scale::default();
    Tokens(
        text.chars()
            .map(|c| scale.weigh(c))
            .sum::<u64>()
            .div_ceil(SCALE),
    )
}

pub(crate) fn weigh_image(image: &Image) -> Tokens {
    const PATCH_PIXELS: u64 = 28;
    const MOST: u64 = 4784;
    let patches = |pixels: u32| u64::from(pixels).div_ceil(PATCH_PIXELS);
    Tokens((patches(image.width) * patches(image.height)).clamp(1, MOST))
}

fn bytes_within(chars: impl Iterator<Item = char>, budget: Tokens) -> usize {
    let (mut scale, mut left) = (Scale::default(), budget.0.saturating_mul(SCALE));
    chars
        .map_while(|c| {
            left.checked_sub(scale.weigh(c))
                .map(|rest| (left = rest, c.len_utf8()).1)
        })
        .sum()
}

/// The longest start of `text` that weighs no more than `budget`.
pub(crate) fn head(text: &str, budget: Tokens) -> &str {
    &text[..bytes_within(text.chars(), budget)]
}

/// The longest end of `text` that weighs about `budget`.
pub(crate) fn tail(text: &str, budget: Tokens) -> &str {
    &text[text.len() - bytes_within(text.chars().rev(), budget)..]
}

/// The start of `text` on one line.
pub(crate) fn gist(text: &str, budget: Tokens) -> String {
    let text = text.trim();
    let start = head(text, budget);
    let words = start.split_whitespace().collect::<Vec<_>>().join(" ");
    if start.len() < text.len() {
        words + "…"
    } else {
        words
    }
}

/// Turns weights into the provider's tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Meter {
    tokens_per_weight: f64,
    /// The weight and reported size of a request that the next one extends.
    anchor: Option<(Tokens, Tokens)>,
}

impl Default for Meter {
    fn default() -> Self {
        Self {
            tokens_per_weight: 1.0,
            anchor: None,
        }
    }
}

impl Meter {
    pub(crate) fn calibrate(&mut self, weight: Tokens, reported: Tokens) {
        let ratio = reported.share_of(weight);
        // No tokenizer is this frugal: the server cut the prompt, or does not count.
        if ratio > 0.3 {
            *self = Self {
                tokens_per_weight: ratio.clamp(0.5, 2.5),
                anchor: Some((weight, reported)),
            };
        }
    }

    pub(crate) fn forget_anchor(&mut self) {
        self.anchor = None;
    }

    pub(crate) fn is_anchored(&self) -> bool {
        self.anchor.is_some()
    }

    pub(crate) fn tokens(&self, weight: Tokens) -> Tokens {
        weight.times(self.tokens_per_weight)
    }

    pub(crate) fn weight(&self, tokens: Tokens) -> Tokens {
        tokens.times(1.0 / self.tokens_per_weight)
    }

    /// The size of a whole request: what was reported, plus an estimate of only what is new.
    pub(crate) fn total(&self, weight: Tokens) -> Tokens {
        match self.anchor {
            Some((anchored, reported)) if weight >= anchored => {
                reported + self.tokens(weight - anchored)
            }
            _ => self.tokens(weight),
        }
    }
}
