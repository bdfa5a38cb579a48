//! Removes images, oldest first.

use crate::cut::Edit;
use crate::quoting::marker;
use crate::view::{Answer, Body, Entry};
use crate::{Id, Image, Shape};

/// Providers tighten their limits on images past this many.
const MOST_IMAGES: usize = 20;
/// Leaves room for text under the smallest limit on a request's body, 20 MB.
const MOST_BYTES: usize = 15_000_000;
/// Images that the model has already seen stay only within this share of the limits. Otherwise
/// every further image would force a cut, and with it a cache miss.
const SHARE_FOR_SEEN: f64 = 0.75;

/// How many of the newest images in `entries` to keep, or `None` if all of them fit one request.
pub(crate) fn newest_that_fit(entries: &[Entry]) -> Option<usize> {
    let sizes = entries.iter().flat_map(Entry::images).map(|i| i.data.len());
    let sizes: Vec<usize> = sizes.collect();
    if sizes.len() <= MOST_IMAGES && sizes.iter().sum::<usize>() <= MOST_BYTES {
        return None;
    }
    let last_round = entries.iter().rposition(|e| e.as_round().is_some());
    let unseen = &entries[last_round.unwrap_or(0)..];
    let unseen = unseen.iter().flat_map(Entry::images).count();

    let mut kept = 0;
    let mut bytes = 0;
    for size in sizes.into_iter().rev() {
        let share = if kept < unseen { 1.0 } else { SHARE_FOR_SEEN };
        let within = |amount: usize, most: usize| amount as f64 <= most as f64 * share;
        bytes += size;
        if !within(kept + 1, MOST_IMAGES) || !within(bytes, MOST_BYTES) {
            break;
        }
        kept += 1;
    }
    Some(kept)
}

/// Replaces all but the newest `kept` images in `entries` by markers.
pub(crate) fn remove_oldest(entries: &[Entry], mut kept: usize) -> Vec<Edit> {
    let mut edits = Vec::new();
    for entry in entries.iter().rev() {
        if let Body::User { text, images, .. } = &entry.body {
            if images.len() > kept {
                edits.push(trim_message(entry.id, text, images, kept));
            }
            kept = kept.saturating_sub(images.len());
        }
        for answer in entry.answers().iter().rev() {
            let outcome = &answer.outcome;
            if outcome.images.len() > kept {
                edits.push(trim_result(entry.id, answer, &outcome.text, kept));
            }
            kept = kept.saturating_sub(outcome.images.len());
        }
    }
    edits
}

/// Leaves a message with `text` and the last `kept` of its images.
pub(super) fn trim_message(entry: Id, text: &str, images: &[Image], kept: usize) -> Edit {
    let text = with_marker(text, images.len() - kept, entry);
    Edit::text(entry, text).keeping_images(kept)
}

/// Leaves a result with `text` and the last `kept` of its images.
pub(super) fn trim_result(entry: Id, answer: &Answer, text: &str, kept: usize) -> Edit {
    let removed = answer.outcome.images.len() - kept;
    let text = with_marker(text, removed, answer.id.unwrap_or(entry));
    let shape = if removed > 0 && kept == 0 {
        Shape::Marker
    } else {
        Shape::Excerpt
    };
    Edit::result(entry, answer, text, shape).keeping_images(kept)
}

/// `text`, and a marker for the images that were removed from beside it, if any were.
pub(super) fn with_marker(text: &str, removed: usize, original: Id) -> String {
    match removed {
        0 => text.to_owned(),
        1 => format!("{text}\n{}", marker("an image", original)),
        _ => format!("{text}\n{}", marker(&format!("{removed} images"), original)),
    }
}
