//! A hook that posts its input to a URL.

use std::sync::LazyLock;

use anyhow::{Context, Error, Result, anyhow, ensure};
use regex::{Captures, Regex};
use reqwest::Url;

use super::hook::HttpHook;
use super::process::{HookExit, MOST_BYTES};
use crate::base::secrets::KEY_VARIABLES;
use crate::project::settings::Settings;

/// The body of a successful response counts as a command's output. The error completes the
/// sentence "the hook ...".
pub async fn post(hook: &HttpHook, input: &str, settings: &Settings) -> Result<HookExit> {
    let url = Url::parse(&hook.url)?;
    // A redirect would carry the headers and the input to an address that no one configured.
    let client = crate::base::http_client(&url).redirect(reqwest::redirect::Policy::none());
    let mut request = client.build()?.post(url.clone());
    if !hook
        .headers
        .keys()
        .any(|name| name.eq_ignore_ascii_case("content-type"))
    {
        request = request.header("content-type", "application/json");
    }
    for (name, value) in &hook.headers {
        request = request.header(name, fill(value, hook, settings).trim());
    }
    let mut response = request
        .body(input.to_owned())
        .send()
        .await
        .map_err(|error| anyhow!("{}", Error::from(error.without_url()).root_cause()))
        .with_context(|| {
            format!(
                "could not be reached{}",
                crate::base::network::route_to(&url)
            )
        })?;
    let status = response.status();
    ensure!(status.is_success(), "answered with HTTP {status}");

    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.context("broke off its answer")? {
        body.extend(chunk);
        ensure!(
            body.len() as u64 <= MOST_BYTES,
            "answered with more than {} MiB",
            MOST_BYTES >> 20
        );
    }
    Ok(HookExit::printing(&String::from_utf8_lossy(&body)))
}

/// Fills in `$NAME` and `${NAME}`. A variable that the hook does not list becomes empty, and so
/// does a provider's key.
fn fill(value: &str, hook: &HttpHook, settings: &Settings) -> String {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:\{(\w+)\}|(\w+))").expect("the pattern is valid"));
    let filled = REFERENCE.replace_all(value, |reference: &Captures| {
        let (_, [name]) = reference.extract();
        let is_listed = hook.allowed_env_vars.iter().any(|allowed| allowed == name);
        if is_listed && !KEY_VARIABLES.contains(&name) {
            settings.var(name).unwrap_or_default()
        } else {
            String::new()
        }
    });
    filled.into_owned()
}
