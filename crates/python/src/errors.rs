//! The library's errors, as the exceptions of `throughline.errors`.

use std::fmt::Display;

use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use throughline_context::{DriverError, RefusalKind};

pyo3::import_exception!(throughline.errors, CannotFitError);
pyo3::import_exception!(throughline.errors, ProviderError);
pyo3::import_exception!(throughline.errors, StorageError);
pyo3::import_exception!(throughline.errors, UsageError);

pub fn usage(cause: impl Display) -> PyErr {
    UsageError::new_err(cause.to_string())
}

pub fn storage(cause: impl Display) -> PyErr {
    StorageError::new_err(cause.to_string())
}

pub fn from_driver(error: DriverError) -> PyErr {
    let message = error.to_string();
    match error {
        DriverError::CannotFit(_) => CannotFitError::new_err(message),
        DriverError::Misuse(_) => usage(message),
        DriverError::Refused(refusal) => ProviderError::new_err((message, name(refusal.kind))),
        _ => ProviderError::new_err((message, "unusable")),
    }
}

fn name(kind: RefusalKind) -> &'static str {
    match kind {
        RefusalKind::Transient { .. } => "transient",
        RefusalKind::Unreachable => "unreachable",
        RefusalKind::Overflow { .. } | RefusalKind::TooLarge => "overflow",
        RefusalKind::Fatal => "fatal",
        _ => "invalid",
    }
}

/// Reads an argument that came as JSON. `what` names it in the error.
pub fn from_json<T: DeserializeOwned>(what: &str, json: &str) -> PyResult<T> {
    // Going through a value keeps positions in a text that the user never saw out of the message.
    serde_json::from_str(json)
        .and_then(serde_json::from_value)
        .map_err(|error| usage(format!("{what}: {error}")))
}

pub fn to_json(value: impl Serialize) -> PyResult<String> {
    serde_json::to_string(&value).map_err(usage)
}
