//! The route to Claude on Google Cloud's Vertex AI.

use anyhow::{Context, Result};
use gcp_auth::CustomServiceAccount;
use reqwest::Url;
use serde_json::Value;

use super::address::{self, CURRENT_VERSION};
use super::credentials::{BEARER, Credentials};
use super::helper::Helper;
use super::service::{Launch, Route};
use super::{ModelChoice, names};

const KEY_FILE_VARIABLE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const TOKEN_COMMAND: &str = "gcloud auth application-default print-access-token";
const ALTERNATIVE: &str = "set GOOGLE_APPLICATION_CREDENTIALS to a service account's key file, or \
                           CLOUDSDK_AUTH_ACCESS_TOKEN to a token";

pub fn route(choice: &ModelChoice, launch: &Launch) -> Result<Route> {
    let region = region(&choice.model.id, launch)?;
    let mut base = match address::given_url(launch, "ANTHROPIC_VERTEX_BASE_URL")? {
        Some(url) => url,
        None => Url::parse(&format!("https://{}/v1", host(&region)))?,
    };
    let project = launch.text("ANTHROPIC_VERTEX_PROJECT_ID");
    let project = project
        .or_else(|| launch.text("GOOGLE_CLOUD_PROJECT"))
        .context("Vertex needs a project: set ANTHROPIC_VERTEX_PROJECT_ID")?;
    let project = address::segment(&project);
    base = address::join(&base, &format!("projects/{project}/locations/{region}"));

    // Vertex puts an at sign before a model's date.
    let id = match names::split_date(&choice.model.id) {
        Some((name, date)) => format!("{name}@{date}"),
        None => choice.model.id.clone(),
    };
    let model = format!("publishers/anthropic/models/{}", address::segment(&id));
    let url = address::join(&base, &format!("{model}:streamRawPredict"));
    let headers = address::claude_headers(choice, launch, None)?;
    Ok(Route {
        whole_url: Some(address::join(&base, &format!("{model}:rawPredict"))),
        removed_fields: &["model"],
        required_fields: vec![("anthropic_version", CURRENT_VERSION.into())],
        ..Route::new(url, headers, credentials(launch)?)
    })
}

/// A model can have a region of its own, since not every one is served everywhere.
fn region(id: &str, launch: &Launch) -> Result<String> {
    let name = names::table_id(id).to_ascii_uppercase().replace('-', "_");
    let mut variables = vec![format!("VERTEX_REGION_{name}")];
    // Claude Code names most of these with the version before the family.
    if let Some((family, version)) = name.trim_start_matches("CLAUDE_").split_once('_') {
        variables.push(format!("VERTEX_REGION_CLAUDE_{version}_{family}"));
    }
    variables.push("CLOUD_ML_REGION".to_owned());
    for variable in variables {
        if let Some(region) = address::host_part(launch, &variable)? {
            return Ok(region);
        }
    }
    Ok("global".to_owned())
}

fn host(region: &str) -> String {
    match region {
        "global" => "aiplatform.googleapis.com".to_owned(),
        "us" | "eu" => format!("aiplatform.{region}.rep.googleapis.com"),
        _ => format!("{region}-aiplatform.googleapis.com"),
    }
}

fn credentials(launch: &Launch) -> Result<Credentials> {
    if launch.is_on("CLAUDE_CODE_SKIP_VERTEX_AUTH") {
        return Credentials::for_cloud_gateway(launch);
    }
    if let Some(token) =
        Credentials::from_variables(&[("CLOUDSDK_AUTH_ACCESS_TOKEN", &[BEARER])], launch)?
    {
        return Ok(token);
    }
    if let Some(path) = launch.text(KEY_FILE_VARIABLE)
        && let Some(account) = service_account(&path, launch).context(KEY_FILE_VARIABLE)?
    {
        return Ok(Credentials::GoogleServiceAccount(Box::new(account)));
    }
    let helper = Helper::tool(TOKEN_COMMAND, ALTERNATIVE, launch);
    Ok(Credentials::Printed(helper, &[BEARER]))
}

/// `None` if the file holds another kind of credentials, which `gcloud` can read.
fn service_account(path: &str, launch: &Launch) -> Result<Option<CustomServiceAccount>> {
    let text = std::fs::read_to_string(launch.cwd.join(path));
    let text = text.with_context(|| format!("cannot read {path}"))?;
    let text = text.trim_start_matches('\u{feff}');
    let file: Value = serde_json::from_str(text).with_context(|| format!("{path} is not JSON"))?;
    if file["type"] != "service_account" {
        return Ok(None);
    }
    let account = CustomServiceAccount::from_json(text);
    let account = account.with_context(|| format!("{path} is not a service account's key"))?;
    // A key is shown with real line ends or with escaped ones, so each line is a secret by itself.
    for line in account.private_key_pem().lines() {
        if !line.starts_with('-') {
            launch.secrets.add(line);
        }
    }
    Ok(Some(account))
}
