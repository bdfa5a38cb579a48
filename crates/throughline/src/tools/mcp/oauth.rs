//! Signing in to a server. rmcp speaks OAuth and refreshes the tokens; this file keeps them, and
//! takes the user through the browser.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, CredentialRefreshGuard, CredentialStore,
    OAuthState, StoredCredentials,
};
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::base::dirs::Dirs;
use crate::base::secrets::KEY_VARIABLES;
use crate::base::{digest, write_private};

/// Time enough to find a password and a second factor.
const BROWSER_PATIENCE: Duration = Duration::from_secs(300);
const CALLBACK_PATH: &str = "/callback";
/// Far more than the head of a browser's request.
const MOST_REQUEST_BYTES: u64 = 64 << 10;
const SYSTEM_OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

/// A server's `oauth` field, for those that do not register clients on the spot.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WrittenLogin {
    client_id: Option<String>,
    /// Zero for any that is free.
    callback_port: u16,
    /// Separated by spaces.
    scopes: String,
    #[serde(flatten)]
    pub others: BTreeMap<String, Value>,
}

/// The user's account with one server.
pub struct Login {
    url: Url,
    options: WrittenLogin,
    tokens: TokenFile,
}

impl Login {
    /// Tokens are kept by address, so a server that only shares a name with another gets none.
    pub fn new(url: &Url, options: &WrittenLogin, dirs: &Dirs) -> Self {
        let name = digest(url.as_str().as_bytes());
        let file = dirs.mcp_tokens().join(name).with_extension("json");
        Self {
            url: url.clone(),
            options: options.clone(),
            tokens: TokenFile(file),
        }
    }

    /// What adds the token to each request and refreshes it. `None` if no one has signed in.
    pub async fn signed_in(&self) -> Result<Option<AuthorizationManager>> {
        if !self.tokens.0.exists() {
            return Ok(None);
        }
        let mut manager = self.manager().await?;
        let has_tokens = manager.initialize_from_store().await?;
        Ok(has_tokens.then_some(manager))
    }

    /// Takes the user through the browser. `challenge` is the server's `WWW-Authenticate` header,
    /// and `show` tells the user where to go.
    pub async fn sign_in(&self, challenge: Option<String>, show: &dyn Fn(String)) -> Result<()> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.options.callback_port)).await;
        let listener = listener.context("cannot listen for the browser's answer")?;
        // This is the form of address that clients are registered with for Claude Code.
        let callback = format!(
            "http://localhost:{}{CALLBACK_PATH}",
            listener.local_addr()?.port()
        );
        let mut request = AuthorizationRequest::new(&callback)
            .with_client_name("Throughline")
            .with_scopes(self.options.scopes.split_whitespace());
        if let Some(id) = &self.options.client_id {
            request = request.with_preregistered_client(id);
        }
        if let Some(challenge) = challenge {
            request = request.with_challenge(challenge);
        }

        let mut flow = OAuthState::Unauthorized(self.manager().await?);
        flow.start_authorization(request).await?;
        let page = Url::parse(&flow.get_authorization_url().await?)?;
        // The server chose this address, and an opener would start any program that a scheme names.
        ensure!(
            matches!(page.scheme(), "http" | "https"),
            "its sign-in page is not a web page"
        );
        show(format!("Sign in at {page}"));
        open_browser(&page);

        let answer =
            tokio::time::timeout(BROWSER_PATIENCE, browsers_answer(&listener, &page)).await;
        let answer = answer.context("no one signed in within five minutes")??;
        if let Some(error) = parameter(&answer, "error") {
            bail!(
                "the sign-in was refused: {}",
                parameter(&answer, "error_description").unwrap_or(error)
            );
        }
        Ok(flow.handle_callback_url(answer.as_str()).await?)
    }

    /// Deletes the tokens, and returns whether there were any.
    pub fn sign_out(&self) -> io::Result<bool> {
        self.tokens.remove()
    }

    async fn manager(&self) -> Result<AuthorizationManager> {
        // rmcp makes a client of its own, which needs the cryptography that this sets up.
        let _ = crate::base::http_client(&self.url);
        let mut manager = AuthorizationManager::new(self.url.clone()).await?;
        manager.set_credential_store(self.tokens.clone());
        Ok(manager)
    }
}

/// If there is no browser, the user has the address.
fn open_browser(page: &Url) {
    let chosen = std::env::var_os("BROWSER").filter(|program| !program.is_empty());
    let mut command = Command::new(chosen.unwrap_or(SYSTEM_OPENER.into()));
    for name in KEY_VARIABLES {
        command.env_remove(name);
    }
    command
        .arg(page.as_str())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let _ = tokio::process::Command::from(command).spawn();
}

/// The address that the browser is sent back to from `page`. Browsers also open connections that
/// they never use, so several are heard at once.
async fn browsers_answer(listener: &TcpListener, page: &Url) -> Result<Url> {
    let state = parameter(page, "state");
    let mut visits = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => visits.push(answer_visit(accepted?.0, state.as_deref())),
            Some(answer) = visits.next() => {
                if let Some(address) = answer {
                    return Ok(address);
                }
            }
        }
    }
}

/// Answers one request, and returns its address if it is the one that was awaited.
async fn answer_visit(mut stream: TcpStream, state: Option<&str>) -> Option<Url> {
    let mut lines = BufReader::new((&mut stream).take(MOST_REQUEST_BYTES)).lines();
    let request_line = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let target = request_line.split(' ').nth(1)?;
    let address = Url::parse("http://localhost").ok()?.join(target).ok()?;

    let is_awaited =
        address.path() == CALLBACK_PATH && parameter(&address, "state").as_deref() == state;
    let (status, text) = if is_awaited {
        (
            "200 OK",
            "You can close this page and return to Throughline.",
        )
    } else {
        (
            "404 Not Found",
            "This is not the sign-in that Throughline is waiting for.",
        )
    };
    let head = format!("HTTP/1.1 {status}\r\ncontent-type: text/plain\r\nconnection: close\r\n");
    let response = format!("{head}content-length: {}\r\n\r\n{text}", text.len());
    let _ = stream.write_all(response.as_bytes()).await;
    is_awaited.then_some(address)
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    let (_, value) = url.query_pairs().find(|(key, _)| key == name)?;
    Some(value.into_owned())
}

/// One server's tokens, in a file that only the user can read.
#[derive(Clone)]
struct TokenFile(PathBuf);

impl TokenFile {
    fn remove(&self) -> io::Result<bool> {
        match fs::remove_file(&self.0) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn failure(&self, error: impl std::fmt::Display) -> AuthError {
        AuthError::InternalError(format!("{}: {error}", self.0.display()))
    }
}

#[async_trait::async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        match fs::read(&self.0) {
            // Signing in again replaces a file that is damaged.
            Ok(bytes) => Ok(serde_json::from_slice(&bytes).ok()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.failure(error)),
        }
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let bytes = serde_json::to_vec(&credentials).map_err(|error| self.failure(error))?;
        write_private(&self.0, &bytes).map_err(|error| self.failure(error))
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.remove().map_err(|error| self.failure(error))?;
        Ok(())
    }

    /// A refresh token may work only once, so two launches must not use it at the same time.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.0.with_extension("lock");
        let lock = move || -> io::Result<File> {
            let file = File::create(path)?;
            file.lock()?;
            Ok(file)
        };
        let locked = tokio::task::spawn_blocking(lock)
            .await
            .map_err(|error| self.failure(error))?;
        let file = locked.map_err(|error| self.failure(error))?;
        Ok(Some(CredentialRefreshGuard::new(file)))
    }
}
