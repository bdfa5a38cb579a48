//! The routes to Microsoft's cloud: Claude on Foundry, and GPT on Azure OpenAI.

use anyhow::{Context, Result};
use reqwest::Url;
use reqwest::header::HeaderMap;

use super::ModelChoice;
use super::address::{self, CURRENT_VERSION};
use super::credentials::{BEARER, Credentials, KeyHeaders};
use super::helper::Helper;
use super::service::{Launch, Route};

const TOKEN_COMMAND: &str = "az account get-access-token --query accessToken --output tsv --scope";
const FOUNDRY_SCOPE: &str = "https://ai.azure.com/.default";
const OPENAI_SCOPE: &str = "https://cognitiveservices.azure.com/.default";

pub fn foundry(choice: &ModelChoice, launch: &Launch) -> Result<Route> {
    let base = match address::given_url(launch, "ANTHROPIC_FOUNDRY_BASE_URL")? {
        Some(url) => url,
        None => {
            let resource = address::host_part(launch, "ANTHROPIC_FOUNDRY_RESOURCE")?.context(
                "Foundry needs ANTHROPIC_FOUNDRY_RESOURCE or ANTHROPIC_FOUNDRY_BASE_URL",
            )?;
            Url::parse(&format!(
                "https://{resource}.services.ai.azure.com/anthropic"
            ))?
        }
    };
    let variables: [(_, KeyHeaders); 2] = [
        ("ANTHROPIC_FOUNDRY_AUTH_TOKEN", &[BEARER]),
        ("ANTHROPIC_FOUNDRY_API_KEY", &["x-api-key", "api-key"]),
    ];
    let credentials = match first_set(variables, launch)? {
        Some(given) => given,
        None if launch.is_on("CLAUDE_CODE_SKIP_FOUNDRY_AUTH") => {
            Credentials::for_cloud_gateway(launch)?
        }
        None => entra(FOUNDRY_SCOPE, "set ANTHROPIC_FOUNDRY_API_KEY", launch),
    };
    let headers = address::claude_headers(choice, launch, Some(CURRENT_VERSION))?;
    Ok(Route::new(
        address::messages_url(&base),
        headers,
        credentials,
    ))
}

pub fn openai(launch: &Launch) -> Result<Route> {
    let mut base = address::given_url(launch, "AZURE_OPENAI_ENDPOINT")?.context(
        "Azure OpenAI needs AZURE_OPENAI_ENDPOINT, such as https://NAME.openai.azure.com",
    )?;
    // The portal shows the endpoint with and without these.
    let path = base.path().trim_end_matches('/');
    let root = path
        .trim_end_matches("/v1")
        .trim_end_matches("/openai")
        .to_owned();
    base.set_path(&root);
    if let Some(version) = launch.text("OPENAI_API_VERSION") {
        base.query_pairs_mut()
            .clear()
            .append_pair("api-version", &version);
    }
    let is_dated = base.query_pairs().any(|(name, _)| name == "api-version");
    let path = if is_dated {
        "openai/responses"
    } else {
        "openai/v1/responses"
    };
    let variables: [(_, KeyHeaders); 2] = [
        ("AZURE_OPENAI_AD_TOKEN", &[BEARER]),
        ("AZURE_OPENAI_API_KEY", &["api-key"]),
    ];
    let credentials = first_set(variables, launch)?
        .unwrap_or_else(|| entra(OPENAI_SCOPE, "set AZURE_OPENAI_API_KEY", launch));
    Ok(Route::new(
        address::join(&base, path),
        HeaderMap::new(),
        credentials,
    ))
}

/// Azure takes a token or a key, and not both.
fn first_set(
    variables: [(&'static str, KeyHeaders); 2],
    launch: &Launch,
) -> Result<Option<Credentials>> {
    for variable in variables {
        if let Some(credentials) = Credentials::from_variables(&[variable], launch)? {
            return Ok(Some(credentials));
        }
    }
    Ok(None)
}

/// The token of whoever has run `az login`.
fn entra(scope: &str, alternative: &'static str, launch: &Launch) -> Credentials {
    let helper = Helper::tool(&format!("{TOKEN_COMMAND} {scope}"), alternative, launch);
    Credentials::Printed(helper, &[BEARER])
}
