//! Days, and which calls the figures count.

use std::collections::HashSet;
use std::fmt;

use anyhow::{Result, ensure};
use chrono::{DateTime, Days, Local, Months, NaiveDate};
use serde::{Serialize, Serializer};
use throughline_context::Timestamp;

use super::log::{CallKey, Response};

/// A day in local time. It is unknown for a call that the log gives no time for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(Option<NaiveDate>);

impl Day {
    pub fn of(at: Timestamp) -> Self {
        let milliseconds = i64::try_from(at.0).ok().filter(|&count| count > 0);
        let time = milliseconds.and_then(DateTime::from_timestamp_millis);
        Self(time.map(|time| time.with_timezone(&Local).date_naive()))
    }

    pub fn is_known(self) -> bool {
        self.0.is_some()
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(date) => f.pad(&date.to_string()),
            None => f.pad("unknown"),
        }
    }
}

impl Serialize for Day {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What `--since` or `--until` was given: one day, or a whole month.
#[derive(Clone, Copy)]
pub struct NamedDays {
    first: NaiveDate,
    last: NaiveDate,
}

impl NamedDays {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let days = Self::month(text).or_else(|| Self::day(text));
        days.ok_or(
            "give a day such as 2026-11-30, a month such as 2026-11, or days ago such as 30d",
        )
    }

    fn month(text: &str) -> Option<Self> {
        let first = date_of(&format!("{text}-01"))?;
        let last = first.checked_add_months(Months::new(1))?.pred_opt()?;
        Some(Self { first, last })
    }

    fn day(text: &str) -> Option<Self> {
        let day = if let Some(count) = text.strip_suffix(['d', 'D']) {
            let today = Local::now().date_naive();
            today.checked_sub_days(Days::new(count.parse().ok()?))?
        } else if text.len() == "YYYYMMDD".len() && !text.contains('-') {
            NaiveDate::parse_from_str(text, "%Y%m%d").ok()?
        } else {
            date_of(text)?
        };
        Some(Self {
            first: day,
            last: day,
        })
    }
}

/// The year must have four digits, or `11-30` would pass for a month of the year 11.
fn date_of(text: &str) -> Option<NaiveDate> {
    let (year, _) = text.split_once('-')?;
    if year.len() != "YYYY".len() {
        return None;
    }
    NaiveDate::parse_from_str(text, "%Y-%m-%d").ok()
}

/// Both ends are included.
#[derive(Clone, Copy, Default)]
pub struct Period {
    since: Option<NaiveDate>,
    until: Option<NaiveDate>,
}

impl Period {
    pub fn new(since: Option<NamedDays>, until: Option<NamedDays>) -> Result<Self> {
        let since = since.map(|days| days.first);
        let until = until.map(|days| days.last);
        if let (Some(since), Some(until)) = (since, until) {
            ensure!(since <= until, "--since {since} is after --until {until}");
        }
        Ok(Self { since, until })
    }

    pub fn is_bounded(self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    fn contains(self, at: Timestamp) -> bool {
        if !self.is_bounded() {
            return true;
        }
        let Day(Some(day)) = Day::of(at) else {
            return false;
        };
        self.since.is_none_or(|since| since <= day) && self.until.is_none_or(|until| day <= until)
    }
}

/// Which calls of a log count. The others are still followed, since they shape the window.
#[derive(Default)]
pub struct Counting {
    pub period: Period,
    /// The calls that an earlier log holds too.
    pub repeats: HashSet<CallKey>,
}

impl Counting {
    pub fn counts(&self, at: Timestamp, response: &Response) -> bool {
        let is_repeat = response.key.is_some_and(|key| self.repeats.contains(&key));
        !is_repeat && !response.is_inherited && self.period.contains(at)
    }
}
