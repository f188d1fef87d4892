//! The one picture decoder.

mod heic;
mod jpeg;
pub mod numbers;
mod tiff;

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, Cursor, Read, Seek};
use std::path::Path;

use image::metadata::Orientation;
use image::{ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};
use sortal_core::{Error, Result, archive};

use super::guard::decoding;
use crate::data::picture::{Picture, Samples};

const MAX_PIXELS: u64 = 150_000_000;
pub const MAX_BYTES: u64 = 1 << 30;
const HEIC: [&str; 3] = ["heic", "heif", "hif"];
const UNSUPPORTED: [&str; 10] = ["avif", "jxl", "jp2", "svg", "psd", "dcm", "dng", "cr2", "nef", "arw"];

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Heic,
    Tiff,
    Other(ImageFormat),
}

impl Format {
    fn guess(head: &[u8]) -> Option<Self> {
        match image::guess_format(head) {
            Ok(ImageFormat::Tiff) => Some(Self::Tiff),
            Ok(format) => Some(Self::Other(format)),
            Err(_) if tiff::is_big_tiff(head) => Some(Self::Tiff),
            Err(_) => infer::image::is_heif(head).then_some(Self::Heic),
        }
    }

    /// Leaves the file at its start.
    fn of(file: &mut impl BufRead) -> Option<Self> {
        Self::guess(file.fill_buf().ok()?)
    }
}

pub enum Decoded {
    Picture(Picture),
    Unscaled(tiff::Unscaled),
}

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn has_picture_extension(path: &Path) -> bool {
    let kind = extension(path);
    ImageFormat::from_extension(&kind).is_some() || HEIC.contains(&&*kind) || UNSUPPORTED.contains(&&*kind)
}

/// Whether a file that begins with `head` is a picture, or is meant to be one.
pub fn recognises(path: &Path, head: &[u8]) -> bool {
    // A table may well begin with "BM", as in "BMI", but never holds these bytes.
    let is_binary = head.iter().any(|&byte| byte < b'\t');
    let has_signature = Format::guess(head).is_some() || infer::is_image(head);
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

/// By its header, so that a large picture is not read for nothing.
pub fn has_sixteen_bits(mut file: impl BufRead + Seek) -> bool {
    let format = match Format::of(&mut file) {
        Some(Format::Tiff) => ImageFormat::Tiff,
        Some(Format::Other(ImageFormat::Png)) => ImageFormat::Png,
        _ => return false,
    };
    let colour = decoding(|| Ok(ImageReader::with_format(file, format).into_decoder().map_err(damaged)?.color_type()));
    matches!(colour, Ok(ColorType::L16 | ColorType::Rgb16))
}

/// Whether it decodes to [`Decoded::Unscaled`], by its header.
pub fn is_unscaled(mut file: impl BufRead + Seek) -> bool {
    Format::of(&mut file) == Some(Format::Tiff) && decoding(|| Ok(tiff::holds_numbers(file))).unwrap_or(false)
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
/// No more of it will be seen than a square of this `side`.
pub fn decode(path: &Path, side: usize) -> Result<Decoded> {
    decode_bytes(&read(path)?, path, side)
}

/// The bytes of a file that begins as a picture does.
fn read(path: &Path) -> Result<Vec<u8>> {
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

pub fn decode_bytes(bytes: &[u8], path: &Path, side: usize) -> Result<Decoded> {
    decoding(|| match format(bytes, path)? {
        Format::Heic => heic::decode(bytes).map(Decoded::Picture),
        Format::Tiff => tiff::decode(bytes),
        Format::Other(format) => Ok(Decoded::Picture(opaque(upright(format, bytes, side)?, false))),
    })
}

fn format(bytes: &[u8], path: &Path) -> Result<Format> {
    let named = Some(extension(path)).filter(|kind| UNSUPPORTED.contains(&&**kind));
    let is_readable = |format: &Format| match format {
        Format::Heic => true,
        // Cameras' raw files begin as TIFF, and what decodes of them is only a preview.
        Format::Tiff => named.is_none(),
        Format::Other(format) => format.reading_enabled(),
    };
    Format::guess(bytes).filter(is_readable).ok_or_else(|| {
        let problem = match named.as_deref().or(infer::get(bytes).map(|kind| kind.extension())) {
            _ if bytes.is_empty() => "the file is empty".into(),
            Some(kind) => format!("Sortal cannot read {} files", kind.to_uppercase()),
            None => "this is not a JPEG, PNG, HEIC, WebP, GIF, BMP or TIFF picture".into(),
        };
        Error::input(problem).help("save it as JPEG or PNG")
    })
}

fn damaged(cause: impl Display) -> Error {
    Error::input(format!("the picture cannot be decoded ({})", cause.to_string().trim()))
        .help("copy it again, or save it as JPEG or PNG")
}

fn upright(format: ImageFormat, bytes: &[u8], side: usize) -> Result<DynamicImage> {
    if format == ImageFormat::Jpeg && jpeg::is_cut_short(bytes) {
        return Err(damaged("it is cut short"));
    }
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(MAX_BYTES);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    check_size(width as usize, height as usize)?;
    let orientation = match format {
        ImageFormat::Png => png_exif(bytes).and_then(exif_orientation),
        ImageFormat::WebP => decoder.exif_metadata().ok().flatten().as_deref().and_then(exif_orientation),
        _ => decoder.orientation().ok(),
    };
    let reduced =
        (format == ImageFormat::Jpeg).then(|| jpeg::reduced(bytes, width.min(height) as usize, side)).flatten();
    let mut image = reduced.map_or_else(|| DynamicImage::from_decoder(decoder), Ok).map_err(damaged)?;
    image.apply_orientation(orientation.unwrap_or(Orientation::NoTransforms));
    Ok(image)
}

/// Some programs leave JPEG's prefix on the EXIF data of other formats.
fn exif_orientation(exif: &[u8]) -> Option<Orientation> {
    Orientation::from_exif_chunk(exif.strip_prefix(b"Exif\0\0").unwrap_or(exif))
}

/// The chunk may follow the pixels, where `image` does not look.
fn png_exif(bytes: &[u8]) -> Option<&[u8]> {
    const SIGNATURE: usize = 8;
    const CHECKSUM: usize = 4;
    let mut rest = bytes.get(SIGNATURE..)?;
    loop {
        let (length, chunk) = rest.split_first_chunk()?;
        let (kind, chunk) = chunk.split_first_chunk()?;
        let (contents, after) = chunk.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        match kind {
            b"eXIf" => return Some(contents),
            b"IEND" => return None,
            _ => rest = after.get(CHECKSUM..)?,
        }
    }
}

fn opaque(image: DynamicImage, is_premultiplied: bool) -> Picture {
    Picture {
        width: image.width() as usize,
        height: image.height() as usize,
        samples: on_white(image, is_premultiplied),
    }
}

fn blend(value: f32, alpha: f32, white: f32, is_premultiplied: bool) -> f32 {
    value * if is_premultiplied { 1.0 } else { alpha } + white * (1.0 - alpha)
}

fn on_white(image: DynamicImage, is_premultiplied: bool) -> Samples {
    let colour = image.color();
    let is_fine = colour.bytes_per_pixel() > colour.channel_count();
    let blend = |value: f32, alpha: f32, white: f32| blend(value, alpha, white, is_premultiplied);
    match (is_fine, colour.has_alpha()) {
        (false, false) => Samples::Bytes(image.into_rgb8().into_raw()),
        (false, true) => {
            let opaque = |&[r, g, b, a]: &[u8; 4]| {
                [r, g, b].map(|value| (blend(value.into(), f32::from(a) / 255.0, 255.0) + 0.5) as u8)
            };
            Samples::Bytes(image.into_rgba8().as_chunks().0.iter().flat_map(opaque).collect())
        }
        (true, _) => {
            let opaque = |&[r, g, b, a]: &[f32; 4]| [r, g, b].map(|value| blend(value, a, 1.0));
            Samples::Fine(image.into_rgba32f().as_chunks().0.iter().flat_map(opaque).collect())
        }
    }
}
