//! Ranks records by the words of a query. A word matches inside other words too, which suits code.

use regex::{Match, Regex, RegexBuilder};

use super::RecallError;
use super::document::RecallDocument;
use crate::Id;

/// As many excerpts as fit in one result, in all but the smallest windows.
const MOST_HITS: usize = 6;
/// Each word costs a pass over the log. Later ones are ignored.
const MOST_WORDS: usize = 16;
/// An excerpt shows more of what follows a match, since a value usually follows its name.
const EXCERPT_BYTES_BEFORE: usize = 150;
const EXCERPT_BYTES_AFTER: usize = 350;

#[derive(Debug)]
pub(super) struct RecallSearch {
    /// All the words, in order.
    phrase: Regex,
    words: Vec<Regex>,
    documents_read: usize,
    hits: Vec<Hit>,
}

/// A record that has at least one of the words.
#[derive(Debug)]
struct Hit {
    id: Id,
    has_phrase: bool,
    has_word: Vec<bool>,
    /// Its heading and excerpt.
    text: String,
}

impl RecallSearch {
    pub(super) fn new(query: &str) -> Result<Self, RecallError> {
        let escaped: Vec<String> = query
            .split_whitespace()
            .map(|word| word.trim_matches('"'))
            .filter(|word| !word.is_empty())
            .take(MOST_WORDS)
            .map(regex::escape)
            .collect();
        if escaped.is_empty() {
            return Err(RecallError::EmptyQuery);
        }
        let words = escaped.iter().map(|word| pattern(word));
        Ok(Self {
            phrase: pattern(&escaped.join(r"\s+"))?,
            words: words.collect::<Result<_, _>>()?,
            documents_read: 0,
            hits: Vec::new(),
        })
    }

    pub(super) fn read(&mut self, document: &RecallDocument<'_>) {
        self.documents_read += 1;
        let text = &document.text;
        let matches: Vec<_> = self.words.iter().map(|word| word.find(text)).collect();
        let Some(&longest_word) = matches.iter().flatten().max_by_key(|found| found.len()) else {
            return;
        };
        let phrase = self.phrase.find(text);
        self.hits.push(Hit {
            id: document.id,
            has_phrase: phrase.is_some(),
            has_word: matches.iter().map(Option::is_some).collect(),
            text: excerpt(document, phrase.unwrap_or(longest_word)),
        });
    }

    /// The best hits: those with the whole phrase, then those with the rarest words, then the
    /// newest.
    pub(super) fn report(mut self) -> String {
        let rarities: Vec<f64> = (0..self.words.len()).map(|w| self.rarity(w)).collect();
        self.hits.sort_by(|a, b| {
            let by_phrase = b.has_phrase.cmp(&a.has_phrase);
            let by_score = b.score(&rarities).total_cmp(&a.score(&rarities));
            by_phrase.then(by_score).then(b.id.cmp(&a.id))
        });
        let mut report = format!("Matching records: {}\n", self.hits.len());
        for hit in self.hits.iter().take(MOST_HITS) {
            report += &hit.text;
        }
        report
    }

    /// The word's inverse document frequency: a rare word says more than a common one.
    fn rarity(&self, word: usize) -> f64 {
        let with_word = self.hits.iter().filter(|hit| hit.has_word[word]).count();
        (1.0 + self.documents_read as f64 / (1 + with_word) as f64).ln()
    }
}

impl Hit {
    fn score(&self, rarities: &[f64]) -> f64 {
        let mut score = 0.0;
        for (&has_word, rarity) in self.has_word.iter().zip(rarities) {
            if has_word {
                score += rarity;
            }
        }
        score
    }
}

/// The source is escaped, so only its size can be at fault.
fn pattern(source: &str) -> Result<Regex, RecallError> {
    let built = RegexBuilder::new(source).case_insensitive(true).build();
    built.map_err(|_| RecallError::LongQuery)
}

fn excerpt(document: &RecallDocument<'_>, found: Match<'_>) -> String {
    let RecallDocument {
        id, label, text, ..
    } = document;
    let line = text[..found.start()].matches('\n').count() + 1;
    let start = text.floor_char_boundary(found.start().saturating_sub(EXCERPT_BYTES_BEFORE));
    let end = text.ceil_char_boundary(found.start() + EXCERPT_BYTES_AFTER);
    format!("\n#{id} ({label}, line {line}):\n{}\n", &text[start..end])
}
