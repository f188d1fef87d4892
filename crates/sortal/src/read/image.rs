//! The one picture decoder.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};
use sortal_core::{Error, Result};

use crate::data::picture::{Picture, Samples};

const MAX_PIXELS: u64 = 150_000_000;
const MAX_BYTES: u64 = 1 << 30;
const UNSUPPORTED: [&str; 12] = ["heic", "heif", "avif", "jxl", "jp2", "svg", "psd", "dcm", "dng", "cr2", "nef", "arw"];

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn has_picture_extension(path: &Path) -> bool {
    ImageFormat::from_path(path).is_ok() || UNSUPPORTED.contains(&&*extension(path))
}

/// Whether a file that begins with `head` is a picture, or is meant to be one.
pub fn recognises(path: &Path, head: &[u8]) -> bool {
    // A table may well begin with "BM", as in "BMI", but never holds these bytes.
    let is_binary = head.iter().any(|&byte| byte < b'\t');
    has_picture_extension(path) || (is_binary && image::guess_format(head).is_ok())
}

/// Decodes a picture by its content, turns it upright, and puts it on white where it is transparent.
pub fn decode(path: &Path) -> Result<Picture> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    let format = image::guess_format(&bytes).ok().filter(ImageFormat::reading_enabled).ok_or_else(|| {
        let problem = match extension(path) {
            _ if bytes.is_empty() => "the file is empty".into(),
            kind if UNSUPPORTED.contains(&&*kind) => format!("Sortal cannot read {} pictures", kind.to_uppercase()),
            _ => "this is not a JPEG, PNG, WebP, GIF, BMP or TIFF picture".into(),
        };
        Error::input(problem).help("save it as JPEG or PNG")
    })?;
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::input(format!("the picture cannot be decoded ({})", cause.to_string().trim()))
    };
    if format == ImageFormat::Jpeg && jpeg_is_cut_short(&bytes) {
        return Err(damaged(&"it is cut short"));
    }
    let mut reader = ImageReader::with_format(Cursor::new(&bytes), format);
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(MAX_BYTES);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(|cause| damaged(&cause))?;
    let (width, height) = decoder.dimensions();
    if !(1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        let problem =
            format!("the picture has {width}×{height} pixels, and the limit is {} million", MAX_PIXELS / 1_000_000);
        return Err(Error::input(problem).help("scale it down"));
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder).map_err(|cause| damaged(&cause))?;
    image.apply_orientation(orientation);
    Ok(Picture { width: image.width() as usize, height: image.height() as usize, samples: on_white(image) })
}

fn on_white(image: DynamicImage) -> Samples {
    let colour = image.color();
    let is_fine = colour.bytes_per_pixel() > colour.channel_count();
    let blend = |value: f32, alpha: f32, white: f32| value * alpha + white * (1.0 - alpha);
    match (is_fine, colour.has_alpha()) {
        (false, false) => Samples::Bytes(image.into_rgb8().into_raw()),
        (false, true) => {
            let opaque = |&[r, g, b, a]: &[u8; 4]| {
                [r, g, b].map(|value| (blend(value.into(), f32::from(a) / 255.0, 255.0) + 0.5) as u8)
            };
            Samples::Bytes(image.into_rgba8().as_chunks().0.iter().flat_map(opaque).collect())
        }
        (true, _) => {
            let finite = |value: f32| if value.is_finite() { value } else { 0.0 };
            let opaque = |&[r, g, b, a]: &[f32; 4]| [r, g, b].map(|value| finite(blend(value, a, 1.0)));
            Samples::Fine(image.into_rgba32f().as_chunks().0.iter().flat_map(opaque).collect())
        }
    }
}

/// The JPEG decoder fills what is missing with grey and reports nothing, so look for the end
/// marker. The segments before the scan are skipped, since a thumbnail there has its own.
fn jpeg_is_cut_short(bytes: &[u8]) -> bool {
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
