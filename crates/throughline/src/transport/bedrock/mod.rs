//! The two routes to Claude on Amazon Bedrock.

mod event_stream;
mod signer;

use anyhow::{Result, bail};
pub use event_stream::EventStream;
use reqwest::Url;
pub use signer::Signer;

use super::ModelChoice;
use super::address::{self, BETA_HEADER, CURRENT_VERSION, FIRST_VERSION};
use super::credentials::{BEARER, Credentials};
use super::service::{Framing, Launch, Route};

/// InvokeModel's name for the API's first version.
const FIRST_INVOKE_VERSION: &str = "bedrock-2023-05-31";
/// Behind a gateway the region only names an inference profile, and this is Claude Code's default.
const GATEWAY_REGION: &str = "us-east-1";
/// What InvokeModel adds to the ids of older models. Newer ones have nothing.
const ID_ENDINGS: [(&str, &str); 4] = [
    ("claude-haiku-4-5", "-20251001-v1:0"),
    ("claude-opus-4-5", "-20251101-v1:0"),
    ("claude-opus-4-6", "-v1"),
    ("claude-sonnet-4-5", "-20250929-v1:0"),
];

/// InvokeModel, on `bedrock-runtime`.
pub fn invoke_model(choice: &ModelChoice, launch: &Launch) -> Result<Route> {
    let given = address::given_url(launch, "ANTHROPIC_BEDROCK_BASE_URL")?;
    let region = region(launch, given.is_some())?;
    let base = match given {
        Some(url) => url,
        None => Url::parse(&format!("https://bedrock-runtime.{region}.amazonaws.com"))?,
    };
    let id = address::segment(&inference_profile(&choice.model.id, &region));
    let url = address::join(&base, &format!("model/{id}/invoke-with-response-stream"));

    let mut headers = address::claude_headers(choice, launch, None)?;
    let version = if takes_current_version(&choice.model.id) {
        CURRENT_VERSION
    } else {
        FIRST_INVOKE_VERSION
    };
    let mut required_fields = vec![("anthropic_version", version.into())];
    if let Some(betas) = headers.remove(BETA_HEADER) {
        let betas = betas.to_str()?.split(',').map(str::trim).collect();
        required_fields.push(("anthropic_beta", betas));
    }
    let credentials = credentials("bedrock", "CLAUDE_CODE_SKIP_BEDROCK_AUTH", region, launch)?;
    Ok(Route {
        whole_url: Some(address::join(&base, &format!("model/{id}/invoke"))),
        framing: Framing::AwsEventStream,
        removed_fields: &["model", "stream"],
        required_fields,
        ..Route::new(url, headers, credentials)
    })
}

/// The Messages API itself, on `bedrock-mantle`.
pub fn messages(choice: &ModelChoice, launch: &Launch) -> Result<Route> {
    let given = address::given_url(launch, "ANTHROPIC_BEDROCK_MANTLE_BASE_URL")?;
    let region = region(launch, given.is_some())?;
    let base = match given {
        Some(url) => url,
        None => Url::parse(&format!(
            "https://bedrock-mantle.{region}.api.aws/anthropic"
        ))?,
    };
    let id = &choice.model.id;
    let version = if takes_current_version(id) {
        CURRENT_VERSION
    } else {
        FIRST_VERSION
    };
    let headers = address::claude_headers(choice, launch, Some(version))?;
    let credentials = credentials(
        "bedrock-mantle",
        "CLAUDE_CODE_SKIP_MANTLE_AUTH",
        region,
        launch,
    )?;
    let mut route = Route::new(address::messages_url(&base), headers, credentials);
    if id.starts_with("claude-") {
        route
            .required_fields
            .push(("model", format!("anthropic.{id}").into()));
    }
    Ok(route)
}

fn region(launch: &Launch, has_base_url: bool) -> Result<String> {
    for variable in ["AWS_REGION", "AWS_DEFAULT_REGION"] {
        if let Some(region) = address::host_part(launch, variable)? {
            return Ok(region);
        }
    }
    if !has_base_url {
        bail!("Bedrock needs a region: set AWS_REGION");
    }
    Ok(GATEWAY_REGION.to_owned())
}

fn credentials(
    service: &'static str,
    skip_variable: &str,
    region: String,
    launch: &Launch,
) -> Result<Credentials> {
    if let Some(key) =
        Credentials::from_variables(&[("AWS_BEARER_TOKEN_BEDROCK", &[BEARER])], launch)?
    {
        return Ok(key);
    }
    if launch.is_on(skip_variable) {
        return Credentials::for_cloud_gateway(launch);
    }
    Ok(Credentials::Aws(Signer::new(service, region, launch)?))
}

/// Bedrock's name for the model that Anthropic calls `id`, kept in the geography of `region` where
/// there is a profile for that. Any other id is Bedrock's own already.
fn inference_profile(id: &str, region: &str) -> String {
    if !id.starts_with("claude-") {
        return id.to_owned();
    }
    let geography = match region.split('-').next() {
        _ if region.starts_with("us-gov-") => "us-gov",
        Some("us") => "us",
        Some("eu") => "eu",
        Some("ap") => "apac",
        _ => "global",
    };
    let ending = match ID_ENDINGS.iter().find(|(known, _)| *known == id) {
        Some((_, ending)) => ending,
        None if super::names::split_date(id).is_some() => "-v1:0",
        None => "",
    };
    format!("{geography}.anthropic.{id}{ending}")
}

/// Bedrock takes the API's current version only from Claude 4.7 on. An ARN may hide the model.
fn takes_current_version(id: &str) -> bool {
    let Some((_, name)) = id.split_once("claude-") else {
        return false;
    };
    let mut numbers = name.split('-').filter_map(|word| word.parse::<u8>().ok());
    let major = numbers.next().unwrap_or_default();
    let minor = numbers.next().unwrap_or_default();
    (major, minor) >= (4, 7)
}
