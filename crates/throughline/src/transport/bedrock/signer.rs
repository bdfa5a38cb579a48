//! Signs requests with an AWS account's keys.

use std::time::SystemTime;

use anyhow::{Context, Result};
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use reqwest::Request;
use reqwest::header::HeaderValue;
use serde_json::Value;

use crate::base::secrets::Secrets;
use crate::transport::helper::Helper;
use crate::transport::service::Launch;

const EXPORT_COMMAND: &str = "aws configure export-credentials --format process";
const ALTERNATIVE: &str =
    "set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
/// What AWS's types call the source of these keys.
const SOURCE: &str = "throughline";

pub struct Signer {
    service: &'static str,
    region: String,
    keys: Keys,
}

enum Keys {
    Given(Credentials),
    /// Those of a profile, an SSO session or a role.
    Exported(Box<Helper>),
}

impl Signer {
    pub fn new(service: &'static str, region: String, launch: &Launch) -> Result<Self> {
        let keys = if let Some(script) = &launch.aws_helper {
            Keys::Exported(Helper::setting("awsCredentialExport", script, launch)?.into())
        } else if let Some(id) = launch.text("AWS_ACCESS_KEY_ID") {
            let secret = launch.text("AWS_SECRET_ACCESS_KEY");
            let secret =
                secret.context("AWS_ACCESS_KEY_ID is set without AWS_SECRET_ACCESS_KEY")?;
            let token = launch.text("AWS_SESSION_TOKEN");
            Keys::Given(Credentials::new(id, secret, token, None, SOURCE))
        } else {
            Keys::Exported(Helper::tool(EXPORT_COMMAND, ALTERNATIVE, launch).into())
        };
        Ok(Self {
            service,
            region,
            keys,
        })
    }

    pub fn helper(&self) -> Option<&Helper> {
        match &self.keys {
            Keys::Given(_) => None,
            Keys::Exported(helper) => Some(helper),
        }
    }

    pub fn source(&self) -> String {
        match self.helper() {
            Some(helper) => format!("from {}", helper.name),
            None => "AWS_ACCESS_KEY_ID is set".to_owned(),
        }
    }

    pub async fn sign(&self, request: &mut Request, secrets: &Secrets) -> Result<()> {
        let keys = match &self.keys {
            Keys::Given(keys) => keys.clone(),
            Keys::Exported(helper) => parse_export(&helper.answer().await?).with_context(|| {
                format!("{} printed no AccessKeyId and SecretAccessKey", helper.name)
            })?,
        };
        secrets.add(keys.secret_access_key());
        secrets.add(keys.session_token().unwrap_or_default());

        let identity = keys.into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(self.service)
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()?;
        let mut headers = Vec::new();
        for (name, value) in request.headers() {
            if let Ok(value) = value.to_str() {
                headers.push((name.as_str(), value));
            }
        }
        let body = request.body().and_then(|body| body.as_bytes());
        let signable = SignableRequest::new(
            request.method().as_str(),
            request.url().as_str(),
            headers.into_iter(),
            SignableBody::Bytes(body.unwrap_or_default()),
        )?;
        let (instructions, _) = sign(signable, &parameters.into())?.into_parts();
        let (signed_headers, _) = instructions.into_parts();
        for header in signed_headers {
            let mut value = HeaderValue::from_str(header.value())
                .context("the AWS credentials hold a character that a key cannot have")?;
            value.set_sensitive(true);
            request.headers_mut().insert(header.name(), value);
        }
        Ok(())
    }
}

/// Reads keys as `export-credentials` prints them, or inside `Credentials` as `aws sts` does.
fn parse_export(text: &str) -> Option<Credentials> {
    let printed: Value = serde_json::from_str(text).ok()?;
    let keys = printed.get("Credentials").unwrap_or(&printed);
    Some(Credentials::new(
        keys["AccessKeyId"].as_str()?,
        keys["SecretAccessKey"].as_str()?,
        keys["SessionToken"].as_str().map(str::to_owned),
        None,
        SOURCE,
    ))
}
