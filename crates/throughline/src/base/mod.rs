//! Plumbing that every other module may use, and that uses none of them.

pub mod client;
pub mod debug_log;
pub mod dirs;
pub mod json;
pub mod network;
pub mod print;
mod private;
pub mod process;
pub mod secrets;
pub mod text;

use std::time::{SystemTime, UNIX_EPOCH};

use throughline_context::Timestamp;

pub use network::http_client;
pub use private::{create_private_dir, write_private};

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
