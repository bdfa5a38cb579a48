//! HTTP clients that work on a company's network: through its proxy, trusting its certificate
//! authority, and showing its client certificate.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Certificate, ClientBuilder, Identity, NoProxy, Proxy, Url};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// Long enough for several lost packets, and far shorter than the system would wait.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const AUTHORITY_VARIABLES: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"];

/// That of the host that was loaded last.
static DEFAULT: Mutex<Option<Network>> = Mutex::new(None);

/// How to reach other machines.
#[derive(Clone, Default)]
pub struct Network {
    proxies: Vec<NamedProxy>,
    has_https_proxy: bool,
    authorities: Vec<Certificate>,
    identity: Option<Identity>,
    /// What was set and cannot be used.
    pub warnings: Vec<String>,
}

#[derive(Clone)]
struct NamedProxy {
    proxy: Proxy,
    /// The variable that sets it, as it is spelt there.
    variable: String,
    /// The test that reqwest makes of which requests the proxy carries, and keeps to itself.
    carries: Arc<Matcher>,
}

/// [`Network::route_to`], on the network of [`http_client`].
pub fn route_to(url: &Url) -> String {
    let mut default = DEFAULT.lock().unwrap_or_else(PoisonError::into_inner);
    default
        .get_or_insert_with(|| Network::new(&[]))
        .route_to(url)
}

/// A client builder for `url`, on the network that was last [made the default](Network::adopt).
pub fn http_client(url: &Url) -> ClientBuilder {
    let mut default = DEFAULT.lock().unwrap_or_else(PoisonError::into_inner);
    default.get_or_insert_with(|| Network::new(&[])).client(url)
}

impl Network {
    /// Reads the environment, with the variables that settings have `set`, lowest first, over it.
    pub fn new(set: &[(String, String)]) -> Self {
        let mut network = Self::default();
        network.add_proxies(set);
        for name in AUTHORITY_VARIABLES {
            let Some(path) = variable(set, name) else {
                continue;
            };
            match read_authorities(&path) {
                Ok(authorities) => network.authorities.extend(authorities),
                Err(error) => network
                    .warnings
                    .push(format!("{name} is ignored: {error:#}")),
            }
        }
        if let Some(path) = variable(set, "CLAUDE_CODE_CLIENT_CERT") {
            let key = variable(set, "CLAUDE_CODE_CLIENT_KEY");
            match read_identity(&path, key.as_deref()) {
                Ok(identity) => network.identity = Some(identity),
                Err(error) => {
                    let warning = format!("CLAUDE_CODE_CLIENT_CERT is ignored: {error:#}");
                    network.warnings.push(warning);
                }
            }
        }
        network
    }

    fn add_proxies(&mut self, set: &[(String, String)]) {
        let exceptions = proxy_exceptions(&variable(set, "NO_PROXY").unwrap_or_default());
        // The first proxy that fits a request carries it.
        for name in ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"] {
            let Some((variable, address)) = variable_as_spelt(set, name) else {
                continue;
            };
            let carries = Matcher::builder().no(&exceptions);
            let (proxy, carries) = match name {
                "HTTPS_PROXY" => (Proxy::https(&address), carries.https(&address)),
                "HTTP_PROXY" => (Proxy::http(&address), carries.http(&address)),
                _ => (Proxy::all(&address), carries.all(&address)),
            };
            let Ok(proxy) = proxy else {
                // The address may hold a password, so it is not shown.
                self.warnings
                    .push(format!("{name} is ignored: it is not a URL"));
                continue;
            };
            self.proxies.push(NamedProxy {
                proxy: proxy.no_proxy(NoProxy::from_string(&exceptions)),
                variable,
                carries: Arc::new(carries.build()),
            });
            self.has_https_proxy |= address.starts_with("https:");
        }
    }

    /// Makes this the network of [`http_client`].
    pub fn adopt(&self) {
        *DEFAULT.lock().unwrap_or_else(PoisonError::into_inner) = Some(self.clone());
    }

    /// Words to follow "cannot reach HOST": the proxy that carries requests to `url`, without its
    /// password, and the variable that sets it. Empty if they go direct.
    pub fn route_to(&self, url: &Url) -> String {
        let Ok(target) = url.origin().ascii_serialization().parse() else {
            return String::new();
        };
        for named in self.proxies_for(url) {
            if let Some(proxy) = named.carries.intercept(&target) {
                let address = proxy.uri().to_string();
                let address = address.trim_end_matches('/');
                return format!(
                    " through the proxy {address}, which {} sets",
                    named.variable
                );
            }
        }
        String::new()
    }

    /// A company's proxy cannot reach a server on this machine.
    fn proxies_for(&self, url: &Url) -> &[NamedProxy] {
        match url.host_str() {
            Some("localhost" | "127.0.0.1" | "0.0.0.0" | "[::1]") => &[],
            _ => &self.proxies,
        }
    }

    /// A client builder for requests to the host of `url`.
    pub fn client(&self, url: &Url) -> ClientBuilder {
        install_cryptography();
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("throughline/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .no_proxy();
        for named in self.proxies_for(url) {
            builder = builder.proxy(named.proxy.clone());
        }
        // Reading the system's certificates is most of the start-up time.
        if url.scheme() == "http" && !self.has_https_proxy {
            return builder.tls_certs_only([]);
        }
        if let Some(identity) = &self.identity {
            builder = builder.identity(identity.clone());
        }
        builder.tls_certs_merge(self.authorities.clone())
    }
}

fn install_cryptography() {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds far faster than aws-lc"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// `NO_PROXY` as reqwest reads it: with commas where people may put spaces, and with a `*` that
/// covers addresses as well as names.
fn proxy_exceptions(list: &str) -> String {
    let mut entries = Vec::new();
    for entry in list.split([',', ' ']).filter(|entry| !entry.is_empty()) {
        entries.push(entry);
        if entry == "*" {
            entries.extend(["0.0.0.0/0", "::/0"]);
        }
    }
    entries.join(",")
}

/// What to set, if `cause` says that a TLS handshake failed over a certificate.
pub fn certificate_advice(cause: &str) -> Option<&'static str> {
    if cause.contains("CertificateRequired") || cause.contains("alert: BadCertificate") {
        Some(
            "the server wants a client certificate: set CLAUDE_CODE_CLIENT_CERT and \
             CLAUDE_CODE_CLIENT_KEY to its PEM files",
        )
    } else if cause.contains("CaUsedAsEndEntity") {
        Some("the server shows an authority's own certificate: it needs one made with CA:FALSE")
    } else if cause.contains("invalid peer certificate") {
        Some(
            "if your network has its own certificate authority, set NODE_EXTRA_CA_CERTS or \
             SSL_CERT_FILE to its PEM file",
        )
    } else {
        None
    }
}

/// The variable `name`, in upper or lower case. Blank counts as unset.
fn variable(set: &[(String, String)], name: &str) -> Option<String> {
    variable_as_spelt(set, name).map(|(_, value)| value)
}

/// The same, after the name that it was found under.
fn variable_as_spelt(set: &[(String, String)], name: &str) -> Option<(String, String)> {
    let in_environment = |name: String| {
        let value = std::env::var(&name).ok()?;
        (!value.trim().is_empty()).then_some((name, value))
    };
    let (spelt, value) = match set.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name)) {
        Some(setting) => setting.clone(),
        None => in_environment(name.to_owned()).or_else(|| in_environment(name.to_lowercase()))?,
    };
    let value = value.trim().to_owned();
    (!value.is_empty()).then_some((spelt, value))
}

fn read(path: &str) -> Result<Vec<u8>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {path}"))?;
    let without_mark = bytes.strip_prefix("\u{feff}".as_bytes());
    Ok(without_mark.unwrap_or(&bytes).to_vec())
}

fn read_authorities(path: &str) -> Result<Vec<Certificate>> {
    let pem = read(path)?;
    let mut authorities = Vec::new();
    for certificate in CertificateDer::pem_slice_iter(&pem).flatten() {
        // No client can be built with a damaged one, and the rest of a bundle is still of use.
        if RootCertStore::empty().add(certificate.clone()).is_ok() {
            authorities.push(Certificate::from_der(&certificate)?);
        }
    }
    ensure!(!authorities.is_empty(), "{path} holds no PEM certificate");
    Ok(authorities)
}

fn read_identity(certificate: &str, key: Option<&str>) -> Result<Identity> {
    let mut pem = read(certificate)?;
    if let Some(key) = key {
        pem.push(b'\n');
        pem.extend(read(key)?);
    }
    let identity = Identity::from_pem(&pem).ok().context(
        "it and CLAUDE_CODE_CLIENT_KEY must be a PEM certificate and a key with no passphrase",
    )?;
    // Only building a client compares the two.
    install_cryptography();
    let trial = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    ensure!(
        trial.identity(identity.clone()).build().is_ok(),
        "CLAUDE_CODE_CLIENT_KEY is not a usable key for this certificate"
    );
    Ok(identity)
}
