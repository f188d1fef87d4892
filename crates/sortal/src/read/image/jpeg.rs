//! What `image` does not do for JPEG: notice a cut file, and decode at a reduced scale.

use std::io::Cursor;

use image::{DynamicImage, RgbImage};
use zune_core::colorspace::ColorSpace;
use zune_core::options::{DecoderOptions, JpegScale};
use zune_jpeg::JpegDecoder;

/// Thumbnails and the search for copies see this much, whatever the features do.
const SMALLEST: usize = 224;

/// The picture at the smallest scale whose sides are still half as long again as `side`. That leaves the
/// later resampling enough to smooth. `None` if no smaller scale will do, or can be had.
pub fn reduced(bytes: &[u8], shorter_side: usize, side: usize) -> Option<DynamicImage> {
    let scales = [JpegScale::Eighth, JpegScale::Quarter, JpegScale::Half];
    let scale = scales
        .into_iter()
        .find(|scale| shorter_side / scale.denominator() >= side.max(SMALLEST).saturating_mul(3) / 2)?;
    let options = DecoderOptions::default().set_strict_mode(false).set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(
        Cursor::new(bytes),
        options.jpeg_set_out_colorspace(ColorSpace::RGB).jpeg_set_scale(scale),
    );
    let pixels = decoder.decode().ok()?;
    let (width, height) = decoder.output_dimensions()?;
    RgbImage::from_raw(width as u32, height as u32, pixels).map(DynamicImage::from)
}

/// The JPEG decoder fills what is missing with grey and reports nothing, so look for the end
/// marker. The segments before the scan are skipped, since a thumbnail there has its own.
pub fn is_cut_short(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    let mut rest = &bytes[2..];
    while let &[0xff, marker, high, low, ..] = rest {
        let skip = match marker {
            START_OF_SCAN => break,
            0xff => 1,
            _ => 2 + usize::from(u16::from_be_bytes([high, low])),
        };
        rest = rest.get(skip..).unwrap_or_default();
    }
    !rest.windows(2).rev().any(|pair| pair == [0xff, 0xd9])
}
