//! The parts of addresses and headers that several services share.

use anyhow::{Context, Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::ModelChoice;
use super::service::Launch;

/// The version of the Messages API that every gateway and local server knows.
pub const FIRST_VERSION: &str = "2023-06-01";
/// The version that Anthropic's SDK sends to the clouds.
pub const CURRENT_VERSION: &str = "2026-10-21";
pub const BETA_HEADER: &str = "anthropic-beta";

const CUSTOM_HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";
/// A custom header with one of these in its name is taken to hold a credential.
const SECRET_WORDS: [&str; 5] = ["auth", "key", "token", "secret", "cookie"];
/// What is escaped in one segment of a path. The clouds' ids keep their colons and at signs.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~')
    .remove(b':')
    .remove(b'@');

/// The URL in `variable`, if that is set.
pub fn given_url(launch: &Launch, variable: &str) -> Result<Option<Url>> {
    let Some(text) = launch.text(variable) else {
        return Ok(None);
    };
    let url = Url::parse(&text).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(Some)
        .with_context(|| format!("{variable} is not an http or https URL"))
}

/// The value of `variable`, which will be part of a host's name and so must not end it.
pub fn host_part(launch: &Launch, variable: &str) -> Result<Option<String>> {
    let Some(name) = launch.text(variable) else {
        return Ok(None);
    };
    ensure!(
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'),
        "{variable} must be a name of letters, digits and hyphens, not `{name}`"
    );
    Ok(Some(name.to_ascii_lowercase()))
}

/// `base` with `path` after its own path, and before its query.
pub fn join(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

/// The Messages endpoint under `base`, which may or may not end in the API's version.
pub fn messages_url(base: &Url) -> Url {
    if base.path().trim_end_matches('/').ends_with("/v1") {
        join(base, "messages")
    } else {
        join(base, "v1/messages")
    }
}

pub fn segment(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// The headers of a request in Anthropic's format: the API's `version` if it goes in a header, the
/// model's betas, and the user's own.
pub fn claude_headers(
    choice: &ModelChoice,
    launch: &Launch,
    version: Option<&'static str>,
) -> Result<HeaderMap> {
    let mut headers = custom_headers(launch)?;
    if let Some(version) = version {
        let entry = headers.entry("anthropic-version");
        entry.or_insert(HeaderValue::from_static(version));
    }
    let mut betas = choice.row.betas.clone();
    if let Some(own) = headers.get(BETA_HEADER) {
        betas.push(own.to_str()?.to_owned());
    }
    if !betas.is_empty() {
        let value = betas.join(",").parse();
        headers.insert(BETA_HEADER, value.context("a beta's name is not valid")?);
    }
    Ok(headers)
}

fn custom_headers(launch: &Launch) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    let text = launch.text(CUSTOM_HEADERS).unwrap_or_default();
    for (index, line) in text.lines().enumerate() {
        if line.trim().is_empty() {
            continue;
        }
        // The line may hold a key, so it is not shown.
        let (name, value) = parse_header(line).with_context(|| {
            format!(
                "line {} of {CUSTOM_HEADERS} is not `Name: value`",
                index + 1
            )
        })?;
        if SECRET_WORDS.iter().any(|word| name.as_str().contains(word))
            && let Some(key) = line.rsplit([' ', ':']).find(|word| !word.is_empty())
        {
            launch.secrets.add(key);
        }
        headers.insert(name, value);
    }
    Ok(headers)
}

fn parse_header(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':')?;
    Some((name.trim().parse().ok()?, value.trim().parse().ok()?))
}
