//! What `image` does not read of a TIFF: its pages, its alpha, and samples that are float, signed or wide.

use std::collections::HashSet;
use std::io::{Cursor, Read, Seek};

use image::metadata::Orientation;
use image::{DynamicImage, ImageFormat, Rgb32FImage};
use sortal_core::{Error, Result};
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::Tag;
use tiff::{ColorType, TiffError, TiffResult};

use super::numbers::{Extent, Numbers};
use super::{Decoded, MAX_BYTES, blend, check_size, damaged, opaque, upright};
use crate::data::picture::{Picture, Samples, ValueRange, to_bytes};

const UNSIGNED: u16 = 1;
const FLOAT: u16 = 3;
const ASSOCIATED_ALPHA: u16 = 1;
const UNASSOCIATED_ALPHA: u16 = 2;

pub fn is_big_tiff(head: &[u8]) -> bool {
    head.starts_with(b"II+\0") || head.starts_with(b"MM\0+")
}

/// By the tags alone.
pub fn holds_numbers(file: impl Read + Seek) -> bool {
    Decoder::new(file).is_ok_and(|mut tiff| has_no_white(&mut tiff))
}

fn has_no_white(tiff: &mut Decoder<impl Read + Seek>) -> bool {
    first(tiff, Tag::SampleFormat).unwrap_or(UNSIGNED) != UNSIGNED || first(tiff, Tag::BitsPerSample) > Some(16)
}

fn first(tiff: &mut Decoder<impl Read + Seek>, tag: Tag) -> Option<u16> {
    tiff.find_tag_unsigned_vec(tag).ok()??.first().copied()
}

pub fn decode(bytes: &[u8]) -> Result<Decoded> {
    let mut limits = Limits::default();
    (limits.decoding_buffer_size, limits.intermediate_buffer_size) = (MAX_BYTES as usize, MAX_BYTES as usize);
    let mut tiff = Decoder::new(Cursor::new(bytes)).map_err(explained)?.with_limits(limits);
    check_pages(&mut tiff)?;
    let channels = channels(&mut tiff)?;
    let is_premultiplied = first(&mut tiff, Tag::ExtraSamples) == Some(ASSOCIATED_ALPHA);
    Ok(if has_no_white(&mut tiff) {
        Decoded::Unscaled(Unscaled::read(&mut tiff, channels, is_premultiplied)?)
    } else if channels == 2 {
        Decoded::Picture(grey_with_alpha(&mut tiff, is_premultiplied)?)
    } else {
        Decoded::Picture(opaque(upright(ImageFormat::Tiff, bytes, usize::MAX)?, is_premultiplied))
    })
}

fn grey_with_alpha(tiff: &mut Decoder<impl Read + Seek>, is_premultiplied: bool) -> Result<Picture> {
    let is_bytes = first(tiff, Tag::BitsPerSample) == Some(8);
    let white = if is_bytes { 255.0 } else { 65535.0 };
    let mut unscaled = Unscaled::read(tiff, 2, is_premultiplied)?;
    unscaled.numbers.values.iter_mut().for_each(|value| *value /= white);
    let mut picture = unscaled.scaled(Some([0.0, 1.0]))?;
    if let (true, Samples::Fine(samples)) = (is_bytes, &picture.samples) {
        picture.samples = Samples::Bytes(to_bytes(samples));
    }
    Ok(picture)
}

fn explained(cause: TiffError) -> Error {
    match cause {
        TiffError::LimitsExceeded => {
            Error::input(format!("the picture takes more than {} GiB", MAX_BYTES >> 30)).help("scale it down")
        }
        cause => damaged(cause),
    }
}

fn unsupported(what: &str) -> Error {
    Error::input(format!("Sortal cannot read a TIFF {what}")).help("save it as a grey or RGB TIFF, or as PNG")
}

/// Only the first picture in the file is decoded, so no other may be a page.
fn check_pages(tiff: &mut Decoder<impl Read + Seek>) -> Result<()> {
    let depths = depths(tiff).map_err(explained)?;
    match depths.iter().sum::<u64>() {
        pages @ 2.. => Err(Error::input(format!("the TIFF has {pages} pages"))
            .help("save each page as a file of its own, or merge them into one picture")),
        1 if depths[0] == 0 => Err(unsupported("whose thumbnail comes before its picture")),
        _ => Ok(()),
    }
}

/// How many pages each directory holds: none for a thumbnail, a pyramid's level or a mask, and several for a volume.
fn depths(tiff: &mut Decoder<impl Read + Seek>) -> TiffResult<Vec<u64>> {
    const REDUCED_OR_MASK: u32 = 0b101;
    const OLD_REDUCED: u32 = 2;
    const IMAGE_DEPTH: Tag = Tag::Unknown(32997);
    let (mut depths, mut seen) = (Vec::new(), HashSet::new());
    let mut next = tiff.ifd_pointer();
    while let Some(pointer) = next.filter(|pointer| seen.insert(pointer.0)) {
        let directory = tiff.read_directory(pointer)?;
        let mut tags = tiff.read_directory_tags(&directory);
        let mut tag = |tag: Tag| tags.find_tag_unsigned::<u32>(tag).ok().flatten();
        let is_page =
            tag(Tag::NewSubfileType).unwrap_or(0) & REDUCED_OR_MASK == 0 && tag(Tag::SubfileType) != Some(OLD_REDUCED);
        depths.push(if is_page { tag(IMAGE_DEPTH).unwrap_or(1).into() } else { 0 });
        next = directory.next();
    }
    Ok(depths)
}

fn channels(tiff: &mut Decoder<impl Read + Seek>) -> Result<usize> {
    const PALETTE: u16 = 3;
    if first(tiff, Tag::PhotometricInterpretation) == Some(PALETTE) {
        return Err(unsupported("with a palette"));
    }
    let is_float = first(tiff, Tag::SampleFormat) == Some(FLOAT);
    let has_alpha = matches!(first(tiff, Tag::ExtraSamples), Some(ASSOCIATED_ALPHA | UNASSOCIATED_ALPHA));
    match (tiff.colortype().map_err(explained)?, has_no_white(tiff)) {
        (ColorType::Gray(1 | 8 | 16), false) | (ColorType::Gray(8 | 16 | 32 | 64), true) => Ok(1),
        (ColorType::RGB(8 | 16 | 32 | 64), _) => Ok(3),
        (ColorType::RGBA(8 | 16) | ColorType::CMYK(8 | 16), false) => Ok(4),
        (ColorType::RGBA(16 | 32 | 64), _) if is_float => Ok(4),
        (ColorType::Multiband { num_samples: 2, bit_depth: 8 | 16 }, false) if has_alpha => Ok(2),
        (ColorType::Multiband { num_samples: 2, .. }, _) if has_alpha && is_float => Ok(2),
        (ColorType::Multiband { num_samples, .. }, _) => {
            Err(unsupported(&format!("of {num_samples} channels that are not marked as RGB")))
        }
        (ColorType::YCbCr(_), _) => Err(unsupported("in YCbCr colours")),
        (ColorType::Lab(_), _) => Err(unsupported("in Lab colours")),
        (ColorType::Gray(bits) | ColorType::RGB(bits), _) => Err(unsupported(&format!("with {bits} bits a sample"))),
        _ => Err(unsupported("with alpha or CMYK in this type of sample")),
    }
}

/// A picture that waits to be told what is black and what is white.
pub struct Unscaled {
    numbers: Numbers,
    /// How far a pixel's alpha lies from its first value.
    alpha: Option<usize>,
    is_premultiplied: bool,
    orientation: Orientation,
}

impl Unscaled {
    fn read(tiff: &mut Decoder<impl Read + Seek>, channels: usize, is_premultiplied: bool) -> Result<Self> {
        let (width, height) = tiff.dimensions().map_err(explained)?;
        let (width, height) = (width as usize, height as usize);
        check_size(width, height)?;
        let mut samples = DecodingResult::U8(Vec::new());
        let layout = tiff.read_image_to_buffer(&mut samples).map_err(explained)?;
        let values = to_floats(samples);
        // The decoder stops after one plane if all would pass its limit.
        if values.len() < channels * width * height {
            return Err(explained(TiffError::LimitsExceeded));
        }
        let [pixel, channel] = if layout.planes == 1 { [channels, 1] } else { [1, width * height] };
        let strides = [pixel, if channels < 3 { 0 } else { channel }];
        let orientation = first(tiff, Tag::Orientation).and_then(|code| Orientation::from_exif(code.try_into().ok()?));
        Ok(Self {
            numbers: Numbers { width, height, strides, values },
            alpha: matches!(channels, 2 | 4).then_some((channels - 1) * channel),
            is_premultiplied,
            orientation: orientation.unwrap_or(Orientation::NoTransforms),
        })
    }

    pub fn extent(&self) -> Extent {
        self.numbers.extent()
    }

    /// By the training pictures' range, or else by its own, so that no other picture has a say.
    pub fn scaled(&self, trained: Option<ValueRange>) -> Result<Picture> {
        let extent = self.extent();
        trained.map_or(Ok(()), |trained| extent.check(trained))?;
        let Numbers { width, height, strides: [pixel, _], ref values } = self.numbers;
        let mut samples = self.numbers.scaled(trained.unwrap_or(extent.range()))?;
        if let Some(offset) = self.alpha {
            for (place, value) in samples.iter_mut().enumerate() {
                let alpha = values[place / 3 * pixel + offset].clamp(0.0, 1.0);
                *value = blend(*value, alpha, 1.0, self.is_premultiplied);
            }
        }
        let image = Rgb32FImage::from_raw(width as u32, height as u32, samples).expect("there are three for a pixel");
        let mut image = DynamicImage::from(image);
        image.apply_orientation(self.orientation);
        let (width, height) = (image.width() as usize, image.height() as usize);
        Ok(Picture { width, height, samples: Samples::Fine(image.into_rgb32f().into_raw()) })
    }
}

fn to_floats(samples: DecodingResult) -> Vec<f32> {
    fn each<T>(values: Vec<T>, convert: impl Fn(T) -> f32) -> Vec<f32> {
        values.into_iter().map(convert).collect()
    }
    match samples {
        DecodingResult::F32(values) => values,
        DecodingResult::F16(values) => each(values, f32::from),
        DecodingResult::F64(values) => each(values, |value| value as f32),
        DecodingResult::U8(values) => each(values, f32::from),
        DecodingResult::U16(values) => each(values, f32::from),
        DecodingResult::U32(values) => each(values, |value| value as f32),
        DecodingResult::U64(values) => each(values, |value| value as f32),
        DecodingResult::I8(values) => each(values, f32::from),
        DecodingResult::I16(values) => each(values, f32::from),
        DecodingResult::I32(values) => each(values, |value| value as f32),
        DecodingResult::I64(values) => each(values, |value| value as f32),
    }
}
