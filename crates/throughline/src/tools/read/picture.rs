//! Recognises the images that providers accept.

use anyhow::{Result, bail, ensure};
use base64::Engine;
use imagesize::ImageType;
use throughline_context::Image;

/// Five megabytes once in base64, the lowest limit among providers.
pub const MOST_IMAGE_BYTES: usize = 3_750_000;
/// The longest side that every provider takes.
const MOST_IMAGE_PIXELS: usize = 8000;

/// The media type of the image that starts with `bytes`, if they are the start of one.
pub fn media_type(bytes: &[u8]) -> Option<&'static str> {
    // These two signatures are plain letters, with which a text may also start.
    let is_binary = || bytes.contains(&0);
    match imagesize::image_type(bytes).ok()? {
        ImageType::Png => Some("image/png"),
        ImageType::Jpeg => Some("image/jpeg"),
        ImageType::Gif if is_binary() => Some("image/gif"),
        ImageType::Webp if is_binary() => Some("image/webp"),
        _ => None,
    }
}

pub fn refuse_pdf(name: &str, bytes: &[u8]) -> Result<()> {
    ensure!(
        !bytes.starts_with(b"%PDF-"),
        "{name} is a PDF; extract its text with Bash, for example pdftotext"
    );
    Ok(())
}

/// The picture in `bytes`, or `None` if they are not one.
pub fn image(name: &str, bytes: &[u8]) -> Result<Option<Image>> {
    refuse_pdf(name, bytes)?;
    let Some(media_type) = media_type(bytes) else {
        return Ok(None);
    };
    let Ok(size) = imagesize::blob_size(bytes) else {
        bail!("{name} is a damaged image")
    };
    ensure!(
        bytes.len() <= MOST_IMAGE_BYTES && size.width.max(size.height) <= MOST_IMAGE_PIXELS,
        "{name} is too large, at {}x{} pixels; the limits are {MOST_IMAGE_PIXELS} pixels a side \
         and {MOST_IMAGE_BYTES} bytes. Make a smaller copy.",
        size.width,
        size.height,
    );
    let data = base64::engine::general_purpose::STANDARD.encode(bytes);
    Ok(Some(Image::new(
        media_type,
        data,
        size.width as u32,
        size.height as u32,
    )))
}
