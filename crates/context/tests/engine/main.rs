//! Drives the engine through its public API, against a simulated provider, in virtual time.

mod caching;
mod driver;
mod economy;
mod fitting;
mod format;
mod invariants;
mod job;
mod layers;
mod provider;
mod recall;
mod tools;
mod words;
