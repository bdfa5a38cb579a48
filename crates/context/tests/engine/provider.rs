//! A provider with a tokenizer, a window and a prompt cache of its own. It sees only the blocks of
//! request bodies.

use std::collections::HashMap;

use throughline_context::{Refusal, RefusalKind, Timestamp, Tokens, Usage};

use crate::format::Block;

/// How many blocks back from a marker it looks for an entry.
const LOOK_BACK: usize = 20;
/// Every test image is this wide and this high, which comes to `IMAGE_TOKENS`.
pub const IMAGE_SIDE: u32 = 280;
const IMAGE_TOKENS: u64 = 100;
const MOST_IMAGES: usize = 20;

pub struct Provider {
    pub window: u64,
    pub bytes_per_token: f64,
    /// If set, it caches every prefix for this many seconds, and takes no markers.
    pub automatic_lifetime: Option<u64>,
    /// By the hash of each cached prefix.
    cache: HashMap<u64, CacheEntry>,
}

struct CacheEntry {
    used: Timestamp,
    lifetime: u64,
}

impl Provider {
    pub fn new(window: u64) -> Self {
        Self {
            window,
            bytes_per_token: 3.6,
            automatic_lifetime: None,
            cache: HashMap::new(),
        }
    }

    pub fn forget_cache(&mut self) {
        self.cache.clear();
    }

    /// The bill for a request. If it leaves no room for `reply`, the refusal names no limit.
    pub fn accept(
        &mut self,
        now: Timestamp,
        blocks: &[Block],
        reply: Tokens,
    ) -> Result<Usage, Refusal> {
        let images: Vec<usize> = blocks.iter().map(Block::images).collect();
        assert!(
            images.iter().sum::<usize>() <= MOST_IMAGES,
            "too many images"
        );
        let size_of_first = |count: usize| {
            let bytes: usize = blocks[..count].iter().map(|block| block.text.len()).sum();
            let images: usize = images[..count].iter().sum();
            Tokens((bytes as f64 / self.bytes_per_token) as u64 + images as u64 * IMAGE_TOKENS)
        };
        let prompt = size_of_first(blocks.len());
        if prompt + reply > Tokens(self.window) {
            let kind = RefusalKind::Overflow {
                limit: None,
                counted: None,
            };
            return Err(Refusal::new(kind, "the prompt is too long"));
        }

        self.cache
            .retain(|_, entry| now.since(entry.used).as_secs() < entry.lifetime);
        // Each of these is a number of blocks from the start.
        let mut read = 0;
        let mut written_long = 0;
        let mut written = 0;
        let mut entries = Vec::new();
        for (end, block) in (1_usize..).zip(blocks) {
            if self.automatic_lifetime.is_some() {
                assert_eq!(block.marker, None, "an automatic cache takes no markers");
            }
            let Some(lifetime) = block.marker.or(self.automatic_lifetime) else {
                continue;
            };
            for candidate in end.saturating_sub(LOOK_BACK) + 1..=end {
                if self.cache.contains_key(&blocks[candidate - 1].prefix) {
                    read = read.max(candidate);
                }
            }
            if block.marker.is_some() {
                written = end;
            }
            if block.marker == Some(3600) {
                written_long = end;
            }
            entries.push((block.prefix, lifetime));
        }
        let read = size_of_first(read);
        let written_long = size_of_first(written_long) - read;
        let written = size_of_first(written) - read - written_long;
        let fresh = prompt - read - written_long - written;

        for (prefix, lifetime) in entries {
            let used = now;
            let entry = self.cache.entry(prefix);
            entry.or_insert(CacheEntry { used, lifetime }).used = now;
        }
        Ok(Usage::new(fresh, Some(read), written, reply).with_written_long(written_long))
    }
}
