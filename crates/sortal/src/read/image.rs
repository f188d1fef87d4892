//! The one picture decoder.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use image::metadata::Orientation;
use image::{ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};
use sortal_core::{Error, Result, archive};

use super::guard::decoding;
use crate::data::picture::{Picture, Samples};

const MAX_PIXELS: u64 = 150_000_000;
pub const MAX_BYTES: u64 = 1 << 30;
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
    let has_signature = image::guess_format(head).is_ok() || infer::is_image(head);
    // A model begins with a length, which may spell a signature by chance.
    has_picture_extension(path) || (is_binary && has_signature && !archive::is_archive(head))
}

/// The same for a path; a pipe is not looked into, since it can be read only once.
pub fn is_picture_file(path: &Path) -> bool {
    let mut head = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(64).read_to_end(&mut head)).is_ok()
        && recognises(path, &head)
}

/// By its first bytes, so that a large JPEG is not read for nothing.
pub fn may_have_sixteen_bits(path: &Path) -> bool {
    let format = || ImageReader::open(path).ok()?.with_guessed_format().ok()?.format();
    path.is_file() && matches!(format(), Some(ImageFormat::Png | ImageFormat::Tiff))
}

pub fn has_sixteen_bits(bytes: &[u8]) -> bool {
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format().ok();
    let reader = reader.filter(|reader| matches!(reader.format(), Some(ImageFormat::Png | ImageFormat::Tiff)));
    let colour = decoding(|| Ok(reader.and_then(|reader| Some(reader.into_decoder().ok()?.color_type()))));
    matches!(colour, Ok(Some(ColorType::L16 | ColorType::Rgb16)))
}

pub fn check_size(width: usize, height: usize) -> Result<()> {
    if (1..=MAX_PIXELS).contains(&(width as u64).saturating_mul(height as u64)) {
        return Ok(());
    }
    let problem =
        format!("the picture has {width}×{height} pixels, and the limit is {} million", MAX_PIXELS / 1_000_000);
    Err(Error::input(problem).help("scale it down"))
}

/// Decodes a picture by its content, turns it upright, and puts it on white where it is transparent.
pub fn decode(path: &Path) -> Result<Picture> {
    decode_bytes(&read(path)?, path)
}

/// The bytes of a file that begins as a picture does.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    if !path.metadata()?.is_file() {
        return Err(Error::input("this is not a file"));
    }
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    // A film among the pictures is not read to its end.
    file.by_ref().take(4096).read_to_end(&mut bytes)?;
    format(&bytes, path)?;
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn decode_bytes(bytes: &[u8], path: &Path) -> Result<Picture> {
    decoding(|| decode_as(format(bytes, path)?, bytes))
}

fn format(bytes: &[u8], path: &Path) -> Result<ImageFormat> {
    let named = Some(extension(path)).filter(|kind| UNSUPPORTED.contains(&&**kind));
    // Cameras' raw files begin as TIFF, and what decodes of them is only a preview.
    let is_raw = |format: &ImageFormat| *format == ImageFormat::Tiff && named.is_some();
    image::guess_format(bytes).ok().filter(|format| format.reading_enabled() && !is_raw(format)).ok_or_else(|| {
        let problem = match named.as_deref().or(infer::get(bytes).map(|kind| kind.extension())) {
            _ if bytes.is_empty() => "the file is empty".into(),
            Some("heif") => "Sortal cannot read HEIC files".into(),
            Some(kind) => format!("Sortal cannot read {} files", kind.to_uppercase()),
            None => "this is not a JPEG, PNG, WebP, GIF, BMP or TIFF picture".into(),
        };
        Error::input(problem).help("save it as JPEG or PNG")
    })
}

fn decode_as(format: ImageFormat, bytes: &[u8]) -> Result<Picture> {
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::input(format!("the picture cannot be decoded ({})", cause.to_string().trim()))
    };
    if format == ImageFormat::Jpeg && jpeg_is_cut_short(bytes) {
        return Err(damaged(&"it is cut short"));
    }
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(MAX_BYTES);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(|cause| damaged(&cause))?;
    let (width, height) = decoder.dimensions();
    check_size(width as usize, height as usize)?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder).map_err(|cause| damaged(&cause))?;
    image.apply_orientation(orientation);
    let is_premultiplied = format == ImageFormat::Tiff && tiff_is_premultiplied(bytes);
    Ok(Picture {
        width: image.width() as usize,
        height: image.height() as usize,
        samples: on_white(image, is_premultiplied),
    })
}

/// A TIFF's colours may already be multiplied by their alpha, which `image` does not say.
fn tiff_is_premultiplied(bytes: &[u8]) -> bool {
    const ASSOCIATED_ALPHA: u16 = 1;
    let extra = tiff::decoder::Decoder::new(Cursor::new(bytes))
        .and_then(|mut tiff| tiff.get_tag_u16_vec(tiff::tags::Tag::ExtraSamples));
    extra.is_ok_and(|kinds| kinds.first() == Some(&ASSOCIATED_ALPHA))
}

fn on_white(image: DynamicImage, is_premultiplied: bool) -> Samples {
    let colour = image.color();
    let is_fine = colour.bytes_per_pixel() > colour.channel_count();
    let blend =
        |value: f32, alpha: f32, white: f32| value * if is_premultiplied { 1.0 } else { alpha } + white * (1.0 - alpha);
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
