//! Watches the prompt cache, and tells the user when it stops paying.

use std::collections::VecDeque;
use std::fmt;

use anyhow::{Result, bail};
use throughline_context::{Cause, Model, Reply, Tokens};

use super::{Agent, Notice};

/// Enough requests for one planned miss not to set off the alarm.
const REQUESTS_AVERAGED: usize = 10;

/// Raises an alarm once each time that the hit rate falls below a threshold.
pub struct HitRateAlarm {
    threshold: f64,
    /// The latest requests that could have been cached, oldest first.
    recent: VecDeque<Sample>,
    is_raised: bool,
}

/// How much of one prompt was read from the cache.
struct Sample {
    read: Tokens,
    prompt: Tokens,
}

#[derive(Clone, Copy, Debug)]
pub struct LowHitRate {
    pub rate: f64,
    pub threshold: f64,
}

impl fmt::Display for LowHitRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rate = self.rate * 100.0;
        let threshold = self.threshold * 100.0;
        write!(
            f,
            "the cache hit rate over the last {REQUESTS_AVERAGED} requests is {rate:.0}%, under \
             {threshold:.0}%"
        )
    }
}

impl HitRateAlarm {
    pub fn new(threshold: f64) -> Self {
        Self {
            threshold,
            recent: VecDeque::new(),
            is_raised: false,
        }
    }

    fn observe(&mut self, reply: &Reply, model: &Model) -> Option<LowHitRate> {
        let usage = reply.usage?;
        let read = usage.read?;
        let prompt = usage.prompt();
        if prompt < model.min_cached {
            return None;
        }
        if self.recent.len() == REQUESTS_AVERAGED {
            self.recent.pop_front();
        }
        self.recent.push_back(Sample { read, prompt });
        if self.recent.len() < REQUESTS_AVERAGED {
            return None;
        }

        let all_read: Tokens = self.recent.iter().map(|sample| sample.read).sum();
        let all_sent: Tokens = self.recent.iter().map(|sample| sample.prompt).sum();
        let rate = all_read.share_of(all_sent);
        let was_raised = self.is_raised;
        self.is_raised = rate < self.threshold;
        if was_raised || !self.is_raised {
            return None;
        }
        Some(LowHitRate {
            rate,
            threshold: self.threshold,
        })
    }
}

/// Reports what `reply` shows about the cache. With `--strict-cache`, a request that did not extend
/// the one before is an error.
pub(super) fn watch_cache(agent: &mut Agent, reply: &Reply) -> Result<()> {
    let model = agent.transcript.context().model();
    if let Some(low) = agent.hit_rate_alarm.observe(reply, model) {
        agent.notify(Notice::LowHitRate(low));
    }
    let Some(miss) = &reply.miss else {
        return Ok(());
    };
    agent.host.telemetry.miss(&model.id, miss);
    agent.notify(Notice::Miss(miss.clone()));
    if agent.host.options.strict_cache && matches!(miss.cause, Cause::Differs { .. }) {
        bail!("--strict-cache: {miss}");
    }
    Ok(())
}
