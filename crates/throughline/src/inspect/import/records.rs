//! Reads a log one record at a time, so that its size does not matter.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use serde::de::DeserializeOwned;

use crate::base::json;

const BUFFER_BYTES: usize = 128 << 10;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The JSON objects in a `.jsonl` or `.jsonl.zst` file.
pub struct Records {
    path: PathBuf,
    source: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    /// The lines so far that were neither blank nor records.
    pub skipped: usize,
}

impl Records {
    pub fn open(path: &Path) -> Result<Self> {
        let content = content_of(path).with_context(|| cannot_read(path))?;
        Ok(Self {
            path: path.to_owned(),
            source: BufReader::with_capacity(BUFFER_BYTES, content),
            line: Vec::new(),
            skipped: 0,
        })
    }

    /// The next record, or `None` at the end.
    pub fn read<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        loop {
            self.line.clear();
            let length = self.source.read_until(b'\n', &mut self.line);
            if length.with_context(|| cannot_read(&self.path))? == 0 {
                return Ok(None);
            }
            let line = self.line.strip_prefix(BYTE_ORDER_MARK);
            let line = line.unwrap_or(&self.line).trim_ascii();
            if line.is_empty() {
                continue;
            }
            match parse(line) {
                Some(record) => return Ok(Some(record)),
                None => self.skipped += 1,
            }
        }
    }
}

fn parse<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    if !line.starts_with(b"{") {
        return None;
    }
    // Nearly every line is sound, and is spared the cost of being checked and mended first.
    let sound = serde_json::from_slice(line).ok();
    sound.or_else(|| json::parse(&String::from_utf8_lossy(line)).ok())
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// The log as a plain file, for a reader that has to seek.
pub fn unpacked(path: &Path) -> io::Result<File> {
    if !is_compressed(path) {
        return File::open(path);
    }
    let mut file = tempfile::tempfile()?;
    io::copy(&mut content_of(path)?, &mut file)?;
    file.rewind()?;
    Ok(file)
}

fn is_compressed(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("zst"))
}

fn content_of(path: &Path) -> io::Result<Box<dyn Read>> {
    let file = File::open(path)?;
    if !is_compressed(path) {
        return Ok(Box::new(file));
    }
    Ok(Box::new(ZstdFrames {
        source: BufReader::new(file),
        decoder: FrameDecoder::new(),
    }))
}

/// Decodes one frame after another. A compressed file that was appended to has several.
struct ZstdFrames {
    source: BufReader<File>,
    decoder: FrameDecoder,
}

impl Read for ZstdFrames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |error| io::Error::other(format!("it is not whole zstd data ({error})"));
        while self.decoder.can_collect() == 0 {
            if self.decoder.is_finished() {
                if self.source.fill_buf()?.is_empty() {
                    return Ok(0);
                }
                self.decoder.reset(&mut self.source).map_err(damaged)?;
            }
            let one_block = BlockDecodingStrategy::UptoBlocks(1);
            self.decoder
                .decode_blocks(&mut self.source, one_block)
                .map_err(damaged)?;
        }
        self.decoder.read(buffer)
    }
}
