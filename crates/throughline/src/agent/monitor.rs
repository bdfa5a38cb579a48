//! Watches the cache as one would watch uptime.

use std::collections::VecDeque;
use std::fmt;

use anyhow::{Result, bail, ensure};
use throughline_context::{Cause, Reply, Tokens};

use super::{Agent, Notice};
use crate::project::settings::Settings;

/// Enough requests for one planned miss not to set off the alarm.
const REQUESTS_AVERAGED: usize = 10;
const DEFAULT_THRESHOLD: f64 = 0.5;

pub struct Monitor {
    threshold: f64,
    /// Tokens read and tokens sent, for the latest requests that reported both.
    recent: VecDeque<(Tokens, Tokens)>,
    alarmed: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct LowHitRate {
    pub rate: f64,
    pub threshold: f64,
}

impl fmt::Display for LowHitRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rate, threshold) = (self.rate * 100.0, self.threshold * 100.0);
        write!(
            f,
            "the cache hit rate over the last {REQUESTS_AVERAGED} requests is {rate:.0}%, under {threshold:.0}%"
        )
    }
}

impl Monitor {
    pub fn new(settings: &Settings) -> Result<Self> {
        let threshold = settings
            .get("cacheHitRateWarning")?
            .unwrap_or(DEFAULT_THRESHOLD);
        ensure!(
            (0.0..=1.0).contains(&threshold),
            "the setting `cacheHitRateWarning` must be from 0 to 1, such as 0.8"
        );
        Ok(Self {
            threshold,
            recent: VecDeque::new(),
            alarmed: false,
        })
    }

    /// Speaks once each time the rate falls below the threshold.
    fn observe(&mut self, read: Tokens, prompt: Tokens) -> Option<LowHitRate> {
        self.recent.push_back((read, prompt));
        self.recent
            .drain(..self.recent.len().saturating_sub(REQUESTS_AVERAGED));
        let (read, prompt) = self
            .recent
            .iter()
            .fold(Default::default(), |(r, p): (Tokens, Tokens), new| {
                (r + new.0, p + new.1)
            });
        let rate = read.share_of(prompt);
        let low = self.recent.len() == REQUESTS_AVERAGED && rate < self.threshold;
        (!std::mem::replace(&mut self.alarmed, low) && low).then_some(LowHitRate {
            rate,
            threshold: self.threshold,
        })
    }
}

impl Agent {
    pub(super) fn watch_cache(&mut self, reply: &Reply) -> Result<()> {
        let reported = reply
            .usage
            .and_then(|usage| Some((usage.read?, usage.prompt())));
        let cacheable = reported.filter(|(_, prompt)| *prompt >= self.context().model().min_cached);
        if let Some(low) = cacheable.and_then(|(read, prompt)| self.monitor.observe(read, prompt)) {
            self.notify(Notice::LowHitRate(low));
        }
        let Some(miss) = &reply.miss else {
            return Ok(());
        };
        self.host.telemetry.miss(&self.context().model().id, miss);
        self.notify(Notice::Miss(miss.clone()));
        if self.host.options.strict_cache && matches!(miss.cause, Cause::Differs { .. }) {
            bail!("--strict-cache: {miss}");
        }
        Ok(())
    }

    /// `/cost`.
    pub(super) fn cost_report(&self) -> String {
        let (totals, status) = (self.context().totals(), self.status());
        let usage = totals.usage;
        let cost = match status.cost {
            Some(cost) => format!(
                "{cost}, of which subagents {}",
                self.facts().delegated_cost()
            ),
            None => format!(
                "unknown: add {}'s prices to the `models` setting",
                status.model
            ),
        };
        format!(
            "Cost      {cost}\nRequests  {}\nCuts      {}\nTokens    {} read from the cache, {} written to it, {} fresh, {} out\n\
             Hit rate  {}\nMisses    {}, costing {}; `throughline inspect` gives each one's cause",
            totals.steps,
            totals.cuts,
            usage
                .read
                .map_or("unknown".to_owned(), |read| read.to_string()),
            usage.written + usage.written_long,
            usage.fresh,
            usage.output,
            status
                .hit_rate
                .map_or("unknown".to_owned(), |rate| format!("{:.1}%", rate * 100.0)),
            totals.misses,
            totals.miss_cost,
        )
    }
}
