//! Plan mode, subagents, forks, model changes, reminders, cuts and the cache monitor.

mod cuts;
mod monitor;
mod plan_mode;
mod reminders;
mod subagents;
mod switching;
