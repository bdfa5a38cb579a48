//! Who is asking: keys, tokens that run out, and signatures.

use anyhow::{Context, Result};
use gcp_auth::{CustomServiceAccount, TokenProvider};
use reqwest::Request;
use reqwest::header::{HeaderMap, HeaderValue};

use super::bedrock::Signer;
use super::helper::Helper;
use super::service::Launch;
use crate::base::secrets::Secrets;

pub const BEARER: &str = "authorization";
const GOOGLE_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

/// Each header that a key goes in.
pub type KeyHeaders = &'static [&'static str];

pub enum Credentials {
    None,
    /// Keys from the variables of these names.
    Fixed(Vec<&'static str>, HeaderMap),
    /// A token that a command prints.
    Printed(Helper, KeyHeaders),
    GoogleServiceAccount(Box<CustomServiceAccount>),
    Aws(Signer),
}

impl Credentials {
    /// The keys in those of `variables` that are set. `None` if none is.
    pub fn from_variables(
        variables: &[(&'static str, KeyHeaders)],
        launch: &Launch,
    ) -> Result<Option<Self>> {
        let mut found = Vec::new();
        let mut headers = HeaderMap::new();
        for &(variable, names) in variables {
            if let Some(key) = launch.text(variable) {
                headers.extend(key_headers(&key, names, variable)?);
                found.push(variable);
            }
        }
        if found.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self::Fixed(found, headers)))
    }

    /// Those for Anthropic or a gateway in front of it, which may want the key in either header.
    pub fn for_anthropic(launch: &Launch) -> Result<Self> {
        let variables: [(_, KeyHeaders); 2] = [
            ("ANTHROPIC_API_KEY", &["x-api-key"]),
            ("ANTHROPIC_AUTH_TOKEN", &[BEARER]),
        ];
        match Self::from_variables(&variables, launch)? {
            Some(keys) => Ok(keys),
            None => Self::from_key_helper(launch),
        }
    }

    /// Those for a gateway that signs in to a cloud itself. Anthropic's own key is not for it.
    pub fn for_cloud_gateway(launch: &Launch) -> Result<Self> {
        match Self::from_variables(&[("ANTHROPIC_AUTH_TOKEN", &[BEARER])], launch)? {
            Some(token) => Ok(token),
            None => Self::from_key_helper(launch),
        }
    }

    fn from_key_helper(launch: &Launch) -> Result<Self> {
        let Some(script) = &launch.key_helper else {
            return Ok(Self::None);
        };
        let helper = Helper::setting("apiKeyHelper", script, launch)?;
        Ok(Self::Printed(helper, &["x-api-key", BEARER]))
    }

    /// Where they come from, for people.
    pub fn source(&self) -> Option<String> {
        match self {
            Self::None => None,
            Self::Fixed(variables, _) => Some(format!("{} is set", variables[0])),
            Self::Printed(helper, _) => Some(format!("from {}", helper.name)),
            Self::GoogleServiceAccount(_) => Some("GOOGLE_APPLICATION_CREDENTIALS is set".into()),
            Self::Aws(signer) => Some(signer.source()),
        }
    }

    /// Adds them to `request`, which must be final, since a signature covers it. Whatever is
    /// fetched for that joins `secrets`.
    pub async fn apply(&self, request: &mut Request, secrets: &Secrets) -> Result<()> {
        let headers = match self {
            Self::None => return Ok(()),
            Self::Aws(signer) => return signer.sign(request, secrets).await,
            Self::Fixed(_, headers) => headers.clone(),
            Self::Printed(helper, names) => {
                let token = helper.answer().await?;
                secrets.add(&token);
                key_headers(&token, names, &format!("the output of {}", helper.name))?
            }
            Self::GoogleServiceAccount(account) => {
                let token = account.token(&[GOOGLE_SCOPE]).await;
                let token = token.context("Google gave no token for the service account")?;
                secrets.add(token.as_str());
                key_headers(token.as_str(), &[BEARER], "Google's token")?
            }
        };
        for (name, value) in &headers {
            // A custom header wins, and so does the one made of a user and password in the URL.
            request.headers_mut().entry(name).or_insert(value.clone());
        }
        Ok(())
    }

    /// Has the next request fetch new ones. Returns whether they may then be different.
    pub fn renew(&self) -> bool {
        let helper = match self {
            Self::Printed(helper, _) => Some(helper),
            Self::Aws(signer) => signer.helper(),
            _ => None,
        };
        let Some(helper) = helper else { return false };
        helper.forget();
        true
    }
}

fn key_headers(key: &str, names: KeyHeaders, source: &str) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for &name in names {
        let scheme = if name == BEARER { "Bearer " } else { "" };
        let mut value = HeaderValue::from_str(&format!("{scheme}{key}"))
            .with_context(|| format!("{source} holds a character that a key cannot have"))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}
