//! Plumbing that every other module may use, and that uses none of them.

pub mod client;
pub mod debug_log;
pub mod dirs;
pub mod json;
pub mod print;
mod private;
pub mod process;
pub mod secrets;
pub mod text;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use throughline_context::Timestamp;

pub use private::{create_private_dir, write_private};

/// Long enough for several lost packets, and far shorter than the system would wait.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub fn now() -> Timestamp {
    timestamp(SystemTime::now())
}

pub fn timestamp(time: SystemTime) -> Timestamp {
    Timestamp(0) + time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// Names a version of a file. Not a defence against someone who picks the bytes.
pub fn digest(bytes: &[u8]) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(bytes))
}

/// Works out the [`digest`] of bytes that arrive in pieces.
#[derive(Default)]
pub struct Digest(xxhash_rust::xxh3::Xxh3Default);

impl Digest {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(&self) -> String {
        format!("{:032x}", self.0.digest128())
    }
}

impl std::io::Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// An HTTP client builder with TLS set up. Reading the system's certificates is most of the
/// start-up time, so it is skipped when `url` is plain HTTP.
pub fn http_client(url: &reqwest::Url) -> reqwest::ClientBuilder {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds far faster than aws-lc"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("throughline/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT);
    // A company's HTTP_PROXY cannot reach a server on this machine.
    let is_local = matches!(
        url.host_str(),
        Some("localhost" | "127.0.0.1" | "0.0.0.0" | "[::1]")
    );
    if is_local {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    builder
}
