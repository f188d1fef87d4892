//! HEIC, as phones write it.

use heifer::heifer_isobmff::HeifFile;
use image::{DynamicImage, RgbImage, RgbaImage};
use sortal_core::Result;

use super::{MAX_PIXELS, check_size, damaged, opaque};
use crate::data::picture::Picture;

/// The primary picture, at eight bits. The container turns it upright; its EXIF orientation only repeats that.
pub fn decode(bytes: &[u8]) -> Result<Picture> {
    let file = HeifFile::parse(bytes).map_err(damaged)?;
    if let Some((width, height)) = file.image_size(file.primary_id).map_err(damaged)? {
        check_size(width as usize, height as usize)?;
    }
    // Pictures are already decoded side by side, and the guard against panics holds for this thread only.
    let options = heifer::Options { max_threads: 1, max_pixels: MAX_PIXELS };
    let decoded = heifer::decode_rgba8(bytes, &options).map_err(damaged)?;
    let (width, height) = (decoded.width, decoded.height);
    check_size(width as usize, height as usize)?;
    let image = if decoded.has_alpha {
        RgbaImage::from_raw(width, height, decoded.data).map(DynamicImage::from)
    } else {
        RgbImage::from_raw(width, height, decoded.into_rgb8()).map(DynamicImage::from)
    };
    let is_premultiplied = !file.referenced_items(file.primary_id, b"prem").is_empty();
    Ok(opaque(image.ok_or_else(|| damaged("pixels are missing"))?, is_premultiplied))
}
