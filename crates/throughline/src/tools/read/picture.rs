//! Recognises the images that providers accept, and scales them down to what they accept.

use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use imagesize::ImageType;
use throughline_context::Image;

/// Five megabytes once in base64, the lowest limit among providers.
const MOST_IMAGE_BYTES: usize = 3_750_000;
/// The longest side that every provider takes, however many images a request has. Models are shown
/// no more detail than this anyway.
const MOST_IMAGE_PIXELS: u32 = 2000;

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

/// The picture in `bytes`, or `None` if they are not one. Scaling a large one takes a while.
pub fn image(name: &str, bytes: &[u8]) -> Result<Option<Image>> {
    ensure!(
        !super::document::is_pdf(bytes),
        "{name} is a PDF; save it as a file, and Read that"
    );
    let Some(media_type) = media_type(bytes) else {
        return Ok(None);
    };
    let Ok(size) = imagesize::blob_size(bytes) else {
        bail!("{name} is a damaged image")
    };
    if bytes.len() <= MOST_IMAGE_BYTES && size.width.max(size.height) <= MOST_IMAGE_PIXELS as usize
    {
        return Ok(Some(encoded(
            media_type,
            bytes,
            size.width as u32,
            size.height as u32,
        )));
    }
    let smaller = scaled_down(bytes).with_context(|| {
        format!(
            "{name} is too large, at {}x{} pixels, and cannot be scaled down",
            size.width, size.height
        )
    })?;
    Ok(Some(smaller))
}

fn scaled_down(bytes: &[u8]) -> Result<Image> {
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    let is_photograph = reader.format() == Some(ImageFormat::Jpeg);
    let mut decoder = reader.into_decoder()?;
    // A small file can claim any size, and the pixels must not take all of the memory.
    image::Limits::default().reserve(decoder.total_bytes())?;
    // A camera stores its pictures unturned, with a tag that would be lost here.
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    if picture.width().max(picture.height()) > MOST_IMAGE_PIXELS {
        picture = picture.thumbnail(MOST_IMAGE_PIXELS, MOST_IMAGE_PIXELS);
    }
    picture.apply_orientation(orientation);

    // The text in a screenshot stays sharp as PNG, so that is tried first.
    let mut file = Cursor::new(Vec::new());
    if !is_photograph {
        picture.write_to(&mut file, ImageFormat::Png)?;
        if file.get_ref().len() <= MOST_IMAGE_BYTES {
            return Ok(encoded(
                "image/png",
                file.get_ref(),
                picture.width(),
                picture.height(),
            ));
        }
        file = Cursor::new(Vec::new());
    }
    picture.to_rgb8().write_to(&mut file, ImageFormat::Jpeg)?;
    ensure!(
        file.get_ref().len() <= MOST_IMAGE_BYTES,
        "it stays over {MOST_IMAGE_BYTES} bytes"
    );
    Ok(encoded(
        "image/jpeg",
        file.get_ref(),
        picture.width(),
        picture.height(),
    ))
}

fn encoded(media_type: &str, bytes: &[u8], width: u32, height: u32) -> Image {
    let data = base64::engine::general_purpose::STANDARD.encode(bytes);
    Image::new(media_type, data, width, height)
}
