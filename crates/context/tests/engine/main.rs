//! Drives the engine through its public API, against a simulated provider, in virtual time.

mod economy;
mod invariants;
mod job;
mod layers;
mod provider;
