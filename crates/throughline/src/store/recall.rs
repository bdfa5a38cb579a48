//! Searches a whole transcript and its saved outputs, and fetches originals from it.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use regex::{Regex, RegexBuilder};
use throughline_context::{Event, Id, Part, Record};

use super::TRANSCRIPT_FILE;
use super::reader::Reader;
use super::transcript::output_path;

const MOST_HITS: usize = 6;
const MOST_TERMS: usize = 16;
const EXCERPT_BYTES_BEFORE: usize = 150;
const EXCERPT_BYTES_AFTER: usize = 350;
/// A search's own calls and results would otherwise be its best matches.
const OWN_TOOL: &str = "Recall";

struct Document {
    id: Id,
    label: String,
    text: String,
}

struct Hit {
    id: Id,
    label: String,
    /// Which of the terms it has.
    terms: Vec<bool>,
    has_phrase: bool,
    excerpt: String,
}

/// The best matches for `query` in the conversations in `dirs`, as text for the model.
pub fn search(dirs: &[PathBuf], query: &str) -> Result<String> {
    let words = query
        .split_whitespace()
        .map(|word| word.trim_matches('"'))
        .filter(|word| !word.is_empty());
    let words: Vec<_> = words.take(MOST_TERMS).map(regex::escape).collect();
    ensure!(!words.is_empty(), "the query is empty");
    let pattern = |source: &str| RegexBuilder::new(source).case_insensitive(true).build();
    let phrase = pattern(&words.join(r"\s+"))?;
    let terms = words
        .iter()
        .map(|word| pattern(word))
        .collect::<Result<Vec<Regex>, _>>()?;

    let mut hits = Vec::new();
    let mut total = 0.0_f64;
    each_document(dirs, None, |Document { id, label, text }| {
        total += 1.0;
        let found: Vec<_> = terms.iter().map(|term| term.find(&text)).collect();
        let whole = phrase.find(&text);
        if let Some(best) = whole.or(found
            .iter()
            .flatten()
            .copied()
            .max_by_key(|found| found.len()))
        {
            let start = text.floor_char_boundary(best.start().saturating_sub(EXCERPT_BYTES_BEFORE));
            let end = text.ceil_char_boundary(best.start() + EXCERPT_BYTES_AFTER);
            let label = format!(
                "{label}, line {}",
                text[..best.start()].matches('\n').count() + 1
            );
            let terms = found.iter().map(Option::is_some).collect();
            hits.push(Hit {
                id,
                label,
                terms,
                has_phrase: whole.is_some(),
                excerpt: text[start..end].to_owned(),
            });
        }
    })?;

    // A rare term says more than a common one.
    let rarity = |term: usize| {
        (1.0 + total / (1 + hits.iter().filter(|hit| hit.terms[term]).count()) as f64).ln()
    };
    let rarities: Vec<f64> = (0..terms.len()).map(rarity).collect();
    let score = |hit: &Hit| {
        rarities
            .iter()
            .zip(&hit.terms)
            .filter(|(_, has)| **has)
            .map(|(r, _)| r)
            .sum::<f64>()
    };
    hits.sort_by(|a, b| {
        b.has_phrase
            .cmp(&a.has_phrase)
            .then(score(b).total_cmp(&score(a)))
            .then(b.id.cmp(&a.id))
    });

    let mut out = format!("Matching records: {}\n", hits.len());
    for Hit {
        id, label, excerpt, ..
    } in hits.iter().take(MOST_HITS)
    {
        let _ = writeln!(out, "\n#{id} ({label}):\n{excerpt}");
    }
    Ok(out)
}

/// The whole text of the record `id`.
pub fn original(dirs: &[PathBuf], id: Id) -> Result<String> {
    let mut found = None;
    each_document(dirs, Some(id), |document| {
        _ = found.get_or_insert(document.text)
    })?;
    match found {
        Some(text) => Ok(text),
        None => bail!("no record has the id {id}"),
    }
}

fn each_document(
    dirs: &[PathBuf],
    only: Option<Id>,
    mut visit: impl FnMut(Document),
) -> Result<()> {
    for dir in dirs {
        let mut tools: Vec<(String, String)> = Vec::new();
        for record in Reader::open(&dir.join(TRANSCRIPT_FILE))? {
            let record = record?;
            if let Event::Reply(reply) = &record.event {
                tools = reply
                    .calls()
                    .map(|call| (call.id.clone(), call.name.clone()))
                    .collect();
            }
            if only.is_none_or(|id| id == record.id) {
                let wanted =
                    |document: &Document| only.is_some() || !document.label.starts_with(OWN_TOOL);
                document(dir, record, &tools)
                    .filter(wanted)
                    .into_iter()
                    .for_each(&mut visit);
            }
        }
    }
    Ok(())
}

fn document(
    dir: &Path,
    Record { id, event, .. }: Record,
    tools: &[(String, String)],
) -> Option<Document> {
    let (label, text) = match event {
        Event::User(message) => ("the user".to_owned(), message.text),
        Event::Note(note) | Event::Pin(note) => (note.source, note.text),
        Event::Cut(cut) => ("hand-off memo".to_owned(), cut.new_memo()?.to_owned()),
        Event::Reply(reply) => (
            "your reply".to_owned(),
            reply.parts.iter().filter_map(part_text).collect(),
        ),
        Event::Result(outcome) => {
            let tool = tools
                .iter()
                .find(|(call, _)| *call == outcome.call)
                .map_or("tool", |(_, name)| name);
            (
                format!("{tool} result"),
                fs::read_to_string(output_path(dir, id)).unwrap_or(outcome.text),
            )
        }
        _ => return None,
    };
    Some(Document { id, label, text })
}

fn part_text(part: &Part) -> Option<String> {
    match part {
        Part::Text(text) => Some(format!("{text}\n")),
        Part::Call(call) if call.name != OWN_TOOL => {
            let fields = call.input.as_object().into_iter().flatten();
            let fields = fields.map(|(key, value)| {
                format!(
                    "{key}: {}\n",
                    value.as_str().map_or(value.to_string(), str::to_owned)
                )
            });
            Some(format!("{}\n{}", call.name, fields.collect::<String>()))
        }
        _ => None,
    }
}
