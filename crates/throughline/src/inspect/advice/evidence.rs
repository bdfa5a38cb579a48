//! What the calls of one agent show that advice can rest on. It adds up over threads and logs.

use std::time::Duration;

use throughline_context::{Caching, Dollars, Tokens, Usage};

use crate::inspect::bill::Amount;
use crate::inspect::cache::{MissCause, usage_with};
use crate::inspect::log::{ItemSource, LogWriter};
use crate::inspect::sums::{MissTotal, Sums};
use crate::inspect::timeline::{ModelCall, Timeline, UnloggedPart};

/// The smallest auto-compact window that Claude Code accepts.
pub const EARLY_COMPACTION: Tokens = Tokens(100_000);
/// What a compaction is taken to leave beside the fixed prompt: its summary, and files read again.
const LEFT_BY_COMPACTION: Tokens = Tokens(25_000);
/// What the model is taken to write for one.
const SUMMARY_OUTPUT: Tokens = Tokens(4_000);
/// The longer of the cache's two lifetimes.
const HOUR: Duration = Duration::from_secs(3600);
/// About 400 lines of code. Reading less than this at once is not worth a thought.
const LARGE_ITEM: Tokens = Tokens(4_000);
/// Most reads are used for the last time well within this many calls.
const LONG_CARRIED: usize = 50;
/// An agent's own system prompt and tools come to less, so the user has added to them.
const HEAVY_FIXED_PROMPT: Tokens = Tokens(20_000);

#[derive(Clone, Default)]
pub struct Evidence {
    pub pauses: MissTotal,
    /// What caching for an hour would have saved, less its dearer writes. It may be negative.
    pub hour_cache_saving: Dollars,
    /// Misses after a change of model or of a setting.
    pub switches: MissTotal,
    /// Misses that neither a pause nor anything in the log accounts for.
    pub unexplained: MissTotal,
    pub large_items: LargeItems,
    /// The fixed prompts that are heavy, summed over their calls.
    pub fixed_prompt: Amount,
    pub fixed_prompt_calls: usize,
    /// Calls that sent more than [`EARLY_COMPACTION`].
    pub full_calls: usize,
    /// What compacting at that size would have saved, less its own cost. It may be negative.
    pub compaction_saving: Dollars,
}

/// Large results that stayed in the window for long.
#[derive(Clone, Default)]
pub struct LargeItems {
    pub count: usize,
    pub cost: Dollars,
    pub costliest: Option<LargeItem>,
}

#[derive(Clone)]
pub struct LargeItem {
    pub label: String,
    pub is_file: bool,
    pub size: Tokens,
    pub calls: usize,
    pub cost: Dollars,
}

impl LargeItems {
    fn of(timeline: &Timeline) -> Self {
        let mut items = Self::default();
        for (item, carried) in timeline.thread.items.iter().zip(&timeline.carried) {
            let size = carried.size.unwrap_or_default();
            let is_result = matches!(item.source, ItemSource::Files | ItemSource::Results);
            if is_result && size >= LARGE_ITEM && carried.calls >= LONG_CARRIED {
                items.add(&Self {
                    count: 1,
                    cost: carried.cost,
                    costliest: Some(LargeItem {
                        label: item.label.clone(),
                        is_file: item.source == ItemSource::Files,
                        size,
                        calls: carried.calls,
                        cost: carried.cost,
                    }),
                });
            }
        }
        items
    }

    fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.cost += other.cost;
        let highest = |items: &Self| items.costliest.as_ref().map(|item| item.cost);
        if highest(other) > highest(self) {
            self.costliest.clone_from(&other.costliest);
        }
    }
}

impl Evidence {
    /// `sums` are those of the thread alone.
    pub fn of(agent: LogWriter, timeline: &Timeline, is_main: bool, sums: &Sums) -> Self {
        if sums.total.cost_usd.is_none() {
            // Its calls and tokens would be quoted beside dollars that they had no part in.
            return Self::default();
        }
        let mut evidence = Self {
            pauses: sums.misses_by(MissCause::Expired),
            switches: sums.misses_by(MissCause::ModelChanged),
            unexplained: sums.misses_by(MissCause::Unknown),
            large_items: LargeItems::of(timeline),
            compaction_saving: compaction_saving(timeline),
            ..Self::default()
        };
        evidence
            .switches
            .add(sums.misses_by(MissCause::SettingChanged));
        evidence.unexplained.add(sums.misses_by(MissCause::Dropped));
        let is_full =
            |call: &&ModelCall| call.is_counted && call.usage().prompt() > EARLY_COMPACTION;
        evidence.full_calls = billed_calls(timeline).filter(is_full).count();
        if !is_main {
            // A subagent's cache has a setting of its own, and its first prompt may hold its
            // parent's history.
            return evidence;
        }
        evidence.hour_cache_saving = hour_cache_saving(timeline);

        let calls = billed_calls(timeline)
            .filter(|call| call.is_counted)
            .count();
        let mut fixed = sums.expense(ItemSource::System);
        fixed.add(sums.expense(ItemSource::Instructions));
        // What our own log lacks is the history of the conversation that it was forked from. In a
        // log that starts midway, the fixed prompt cannot be told from the missing history.
        if agent != LogWriter::Throughline && !timeline.thread.starts_midway {
            fixed.add(sums.unlogged_part(UnloggedPart::SharedStart));
            fixed.add(sums.unlogged_part(UnloggedPart::OwnStart));
        }
        if fixed.tokens >= HEAVY_FIXED_PROMPT.times(calls as f64) {
            evidence.fixed_prompt = fixed;
            evidence.fixed_prompt_calls = calls;
        }
        evidence
    }

    pub fn add(&mut self, other: &Self) {
        self.pauses.add(other.pauses);
        self.hour_cache_saving += other.hour_cache_saving;
        self.switches.add(other.switches);
        self.unexplained.add(other.unexplained);
        self.large_items.add(&other.large_items);
        self.fixed_prompt.add(other.fixed_prompt);
        self.fixed_prompt_calls += other.fixed_prompt_calls;
        self.full_calls += other.full_calls;
        self.compaction_saving += other.compaction_saving;
    }
}

/// The conversation's own calls whose usage is known.
fn billed_calls<'a>(timeline: &'a Timeline) -> impl Iterator<Item = &'a ModelCall<'a>> {
    let calls = timeline.calls.iter();
    calls.filter(|call| call.response.aside.is_none() && call.response.usage.is_some())
}

/// Prices each call again as if it had written for an hour, and had read what expired within one.
fn hour_cache_saving(timeline: &Timeline) -> Dollars {
    let mut saving = 0.0;
    let mut last_sent = None;
    for call in billed_calls(timeline) {
        let idle = last_sent.map(|sent| call.at.since(sent));
        last_sent = Some(call.at);
        let model = &call.response.model;
        if !call.is_counted || model.caching != Caching::Markers {
            continue;
        }
        let recorded = call.usage();
        let mut usage = recorded;
        if let Some(miss) = &call.miss
            && miss.cause == MissCause::Expired
            && call.growth.is_some()
            && idle.is_some_and(|idle| idle < HOUR)
        {
            let rescued = miss.tokens.min(usage.written);
            usage.read = Some(usage.read.unwrap_or_default() + rescued);
            usage.written = usage.written - rescued;
        }
        usage.written_long += usage.written;
        usage.written = Tokens(0);
        saving += model.cost(&recorded).0 - model.cost(&usage).0;
    }
    Dollars(saving)
}

/// Prices each call again as if the agent had compacted whenever its prompt passed
/// [`EARLY_COMPACTION`], and had otherwise taken the same steps.
fn compaction_saving(timeline: &Timeline) -> Dollars {
    let Some(first) = billed_calls(timeline).next() else {
        return Dollars(0.0);
    };
    let fixed_sources = [
        ItemSource::Unlogged,
        ItemSource::System,
        ItemSource::Instructions,
    ];
    let fixed: Tokens = fixed_sources
        .map(|source| first.by_source[source as usize])
        .into_iter()
        .sum();
    let after_compaction = fixed + LEFT_BY_COMPACTION;
    if after_compaction + LEFT_BY_COMPACTION > EARLY_COMPACTION {
        // It would be compacting all the time.
        return Dollars(0.0);
    }

    let mut saving = 0.0;
    // How much smaller the prompt is than the recorded one.
    let mut removed = Tokens(0);
    for call in billed_calls(timeline) {
        let usage = call.usage();
        let prompt = usage.prompt();
        let read = usage.read.unwrap_or_default();
        let cost = |prompt, read, output| {
            let resized = resized(usage, prompt, read, output);
            call.response.model.cost(&resized).0
        };
        // A recorded compaction or rewind takes away what the imagined one had.
        removed = removed.min(prompt - after_compaction);
        if !call.cuts.is_empty() {
            removed = Tokens(0);
        }
        let read_of_fixed = read.min(fixed);
        let smaller_read = (read - removed).max(read_of_fixed);
        let imagined = if prompt - removed > EARLY_COMPACTION {
            let summary = cost(prompt - removed, smaller_read, SUMMARY_OUTPUT);
            removed = prompt - after_compaction;
            summary + cost(after_compaction, read_of_fixed, Tokens(0))
        } else {
            cost(prompt - removed, smaller_read, Tokens(0))
        };
        if call.is_counted {
            saving += cost(prompt, read, Tokens(0)) - imagined;
        }
    }
    Dollars(saving)
}

/// A call of another size that pays for what it does not read in the way that `recorded` did.
fn resized(recorded: Usage, prompt: Tokens, read: Tokens, output: Tokens) -> Usage {
    if recorded.written + recorded.written_long == Tokens(0) {
        return Usage::inclusive(prompt, Some(read.min(prompt)), Tokens(0), output);
    }
    let long = if recorded.written_long > recorded.written {
        prompt
    } else {
        Tokens(0)
    };
    usage_with(prompt, read, long, output)
}
