//! Plan mode, subagents, forks, model changes, reminders, cuts and the cache monitor.

mod cuts;
mod effects;
mod interrupts;
mod monitor;
mod plan_mode;
mod present;
mod promises;
mod reminders;
mod subagents;
mod switching;
