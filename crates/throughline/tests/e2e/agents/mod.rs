//! Plan mode, subagents, forks, model changes, reminders and the cache monitor.
