//! `throughline._engine`: the context library, as the Python package calls it.
//!
//! Anything with structure crosses as JSON text. `python/throughline/_engine.pyi` has the
//! signatures, and the package turns the JSON into its own types.

mod driver;
mod errors;
mod input;
mod log;
mod settings;
mod sources;
mod store;

use pyo3::prelude::*;
use throughline_context::Timestamp;

fn now() -> Timestamp {
    std::time::SystemTime::now().into()
}

#[pymodule]
mod _engine {
    #[pymodule_export]
    use crate::driver::Driver;
    #[pymodule_export]
    use crate::log::Log;
}
