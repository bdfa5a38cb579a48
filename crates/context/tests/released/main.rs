//! The example and the tests of version 0.1.0, byte for byte. That they compile shows that a
//! program written against it still does. Never edit them: if they break, mend the library.
//!
//! `cargo check -p throughline-context --test released`

#[rustfmt::skip]
mod economy;
#[rustfmt::skip]
mod invariants;
#[rustfmt::skip]
mod job;
#[rustfmt::skip]
mod layers;
#[rustfmt::skip]
#[allow(dead_code, reason = "nothing calls the example's `main`")]
mod own_loop;
#[rustfmt::skip]
mod provider;
