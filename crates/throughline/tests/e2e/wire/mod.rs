//! The bytes that go to a provider, and those that come back.

mod bytes;
mod debug_log;
mod pings;
