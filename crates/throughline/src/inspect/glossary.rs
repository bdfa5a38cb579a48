//! The report's terms and what they mean, for the terminal and the page alike.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Deserialize, Serialize)]
pub struct Term {
    pub label: String,
    pub meaning: String,
}

pub static TERMS: LazyLock<BTreeMap<String, Term>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("glossary.json")).expect("the glossary is valid")
});

/// The term for a variant of an enum. Its key is `prefix` and the variant's name in the JSON.
pub fn term(prefix: &str, variant: impl Serialize) -> &'static Term {
    let key = format!("{prefix}{}", json!(variant).as_str().unwrap_or_default());
    &TERMS[&key]
}
