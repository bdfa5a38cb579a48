//! Whether to try a refused request again, and when.

use std::time::Duration;

use reqwest::header::HeaderMap;
use throughline_context::{Refusal, RefusalKind, Tokens};

/// With the waits below, these ride out an outage of about a minute and a half.
pub const DEFAULT_RETRIES: u32 = 8;
/// With another model to turn to, a short wait is enough.
const RETRIES_BEFORE_FALLBACK: u32 = 2;
/// A wrong address should be reported soon.
const RETRIES_WHEN_UNREACHABLE: u32 = 4;
/// The wait doubles from the first of these to the second.
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(32);
/// Each wait is shortened by up to this share, so that subagents do not all come back at once.
const JITTER: f64 = 0.25;
/// If the provider asks for a longer wait, the user would sooner be told.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// A reply is worth asking for if it may take this share of the window, within the bounds below.
/// With less room than that, it is the history that should shrink.
const USEFUL_REPLY_SHARE: f64 = 0.1;
const USEFUL_REPLY_AT_LEAST: Tokens = Tokens(256);
const USEFUL_REPLY_AT_MOST: Tokens = Tokens(8_000);

/// What to do before the next attempt.
pub enum Remedy {
    Wait(Duration),
    /// Ask for a reply no longer than this.
    ShortenReply(Tokens),
    /// Give way on whatever the refusal names.
    Concede,
}

/// The retries of one request.
pub struct Retries {
    most: u32,
    made: u32,
    /// Whether there is another model to turn to if this one [is out](is_out).
    pub has_fallback: bool,
}

impl Retries {
    pub fn new(most: u32) -> Self {
        Self {
            most,
            made: 0,
            has_fallback: false,
        }
    }

    /// What may get a request past `refusal`, or else the error to report. `prompt` is the
    /// request's estimated size, and `asked` the longest reply that it allowed.
    pub fn remedy(
        &mut self,
        refusal: &Refusal,
        prompt: Tokens,
        asked: Tokens,
    ) -> Result<Remedy, Refusal> {
        let should_fall_back =
            self.has_fallback && is_out(refusal) && self.made >= RETRIES_BEFORE_FALLBACK;
        let wait = match refusal.kind {
            RefusalKind::Invalid => return Ok(Remedy::Concede),
            RefusalKind::Overflow {
                limit: Some(limit),
                counted,
            } => {
                return match shorter_reply(prompt, asked, limit, counted) {
                    Some(cap) => Ok(Remedy::ShortenReply(cap)),
                    None => Err(refusal.clone()),
                };
            }
            RefusalKind::Transient { retry_after }
                if self.made < self.most && !should_fall_back =>
            {
                retry_after.unwrap_or_else(|| self.backoff())
            }
            RefusalKind::Unreachable if self.made < self.most.min(RETRIES_WHEN_UNREACHABLE) => {
                self.backoff()
            }
            _ => return Err(refusal.clone()),
        };
        if wait > LONGEST_WAIT {
            let minutes = wait.as_secs() / 60;
            return Err(Refusal::fatal(format!(
                "{refusal} (try again in {minutes} minutes)"
            )));
        }
        self.made += 1;
        Ok(Remedy::Wait(wait))
    }

    fn backoff(&self) -> Duration {
        let doubled = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(self.made));
        doubled
            .min(LONGEST_BACKOFF)
            .mul_f64(1.0 - JITTER * fastrand::f64())
    }
}

/// Some servers count the longest allowed reply against the window. When that alone can be what
/// overflowed, this is a shorter one to ask for, and the history can stay.
fn shorter_reply(
    prompt: Tokens,
    asked: Tokens,
    limit: Tokens,
    counted: Option<Tokens>,
) -> Option<Tokens> {
    // The request was planned for a larger window than the server has, which the engine must learn.
    if prompt + asked > limit {
        return None;
    }
    let room = match counted {
        Some(counted) => limit - counted - Tokens(1),
        None => Tokens(asked.0.div_ceil(2)),
    };
    let useful = limit
        .times(USEFUL_REPLY_SHARE)
        .clamp(USEFUL_REPLY_AT_LEAST, USEFUL_REPLY_AT_MOST);
    (useful..asked).contains(&room).then_some(room)
}

/// Whether the model is overloaded or not served. A rate limit is the account's, and will pass.
pub fn is_out(refusal: &Refusal) -> bool {
    match refusal.status {
        Some(status) => status == 404 || status >= 500,
        None => matches!(refusal.kind, RefusalKind::Transient { .. }),
    }
}

/// Reads an HTTP error, with what its headers say about trying again.
pub fn classify(status: u16, headers: &HeaderMap, body: &str) -> Refusal {
    let mut refusal = Refusal::classify(status, body, retry_after(headers));
    let is_transient = matches!(refusal.kind, RefusalKind::Transient { .. });
    if is_transient && header(headers, "x-should-retry") == Some("false") {
        refusal.kind = RefusalKind::Fatal;
    }
    refusal
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let seconds = if let Some(milliseconds) = number("retry-after-ms") {
        milliseconds / 1000.0
    } else if let Some(seconds) = number("retry-after") {
        seconds
    } else {
        let date = chrono::DateTime::parse_from_rfc2822(header(headers, "retry-after")?).ok()?;
        date.signed_duration_since(chrono::Utc::now())
            .as_seconds_f64()
    };
    Duration::try_from_secs_f64(seconds).ok()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}
