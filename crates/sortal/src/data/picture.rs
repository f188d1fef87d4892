//! A decoded picture, and a collection from which pictures are decoded one at a time.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::{F32x3, U8x3};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};
use serde::{Deserialize, Serialize};
use sortal_core::{Error, Result};

/// The values that stand for black and for white in an array that does not hold bytes, or in a float or signed TIFF.
pub type ValueRange = [f32; 2];

/// Pictures that can be read again and again, and are never all in memory.
pub trait PictureSource: Send + Sync {
    fn count(&self) -> usize;

    /// Decodes one picture, a large one perhaps at a smaller size. Values that need a range are scaled by `range` if given, and otherwise by their file's.
    fn load(&self, index: usize, range: Option<ValueRange>) -> Result<Picture>;

    /// The same, and `white` becomes 1 in a file of sixteen bits. It stays fine enough for a square of this `side`.
    fn load_scaled(
        &self,
        index: usize,
        range: Option<ValueRange>,
        _white: Option<f32>,
        _side: usize,
    ) -> Result<Picture> {
        self.load(index, range)
    }

    /// The range that suits all pictures that need one. It may read them all, so only training asks.
    fn value_range(&self) -> Option<ValueRange> {
        None
    }

    /// Fails if it is known without reading that the pictures are far beyond the training pictures' range.
    fn check_range(&self, _trained: ValueRange) -> Result<()> {
        Ok(())
    }

    /// The value that stands for white in files of sixteen bits, if they use fewer.
    fn white(&self) -> Option<f32> {
        None
    }

    /// The path as given, or the number in the array.
    fn id(&self, index: usize) -> String;

    /// The path within the data folder, or the file's name and the number in it.
    fn locate(&self, index: usize) -> String;

    /// Where to find it, for an error message.
    fn place(&self, index: usize) -> String {
        self.locate(index)
    }
}

/// Upright, opaque RGB, row by row.
pub struct Picture {
    pub width: usize,
    pub height: usize,
    pub samples: Samples,
}

pub enum Samples {
    Bytes(Vec<u8>),
    /// In 0..1, for sources finer than eight bits.
    Fine(Vec<f32>),
}

/// A way for a picture to show nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Blank {
    Plain,
    Noise,
}

impl Picture {
    /// The whole picture at another size (bicubic), as RGB values in 0..1.
    pub fn resized(&self, width: usize, height: usize) -> Vec<f32> {
        self.resample([width, height], FilterType::CatmullRom)
    }

    /// The mean colour around each point of a `side` × `side` grid, as RGB values in 0..1.
    pub fn smoothed(&self, side: usize) -> Vec<f32> {
        self.resample([side, side], FilterType::Bilinear)
    }

    pub fn blank(&self) -> Option<Blank> {
        const PAIRS: usize = 256;
        /// Compression leaves a plain picture this uneven.
        const FLAT: f32 = 0.012;
        let sample = |place: usize| match &self.samples {
            Samples::Bytes(samples) => f32::from(samples[place]) / 255.0,
            Samples::Fine(samples) => samples[place],
        };
        let pixels = self.width * self.height;
        if (3..3 * pixels).all(|place| (sample(place) - sample(place % 3)).abs() <= FLAT) {
            return Some(Blank::Plain);
        }
        if self.width.min(self.height) < 16 {
            return None;
        }
        // In noise, a pixel differs as much from its neighbours as from pixels far away.
        let grey = |pixel: usize| sample(3 * pixel) + sample(3 * pixel + 1) + sample(3 * pixel + 2);
        let place = |index: usize| index * 40_503 % (pixels - self.width);
        let [mut beside, mut below, mut apart] = [0.0; 3];
        for index in 0..PAIRS {
            let own = grey(place(index));
            beside += (own - grey(place(index) + 1)).abs();
            below += (own - grey(place(index) + self.width)).abs();
            apart += (own - grey(place(index * index + PAIRS))).abs();
        }
        (apart > FLAT * PAIRS as f32 && beside.min(below) > 0.8 * apart).then_some(Blank::Noise)
    }

    /// Its width and height if it were shrunk to fit a square.
    pub fn size_within(&self, side: usize) -> [usize; 2] {
        let longest = self.width.max(self.height);
        [self.width, self.height].map(|own| (own * side.min(longest) / longest).max(1))
    }

    pub fn at_most(self, side: usize) -> Self {
        let [width, height] = self.size_within(side);
        if [width, height] == [self.width, self.height] {
            return self;
        }
        Self { width, height, samples: Samples::Fine(self.resized(width, height)) }
    }

    /// Cut into `side` × `side` regions, of which those that are not kept take the mean colour.
    pub fn with_regions(&self, side: usize, is_kept: impl Fn(usize) -> bool) -> Self {
        fn painted<T: Copy>(samples: &[T], colour: [T; 3], is_kept: impl Fn(usize) -> bool) -> Vec<T> {
            samples
                .as_chunks()
                .0
                .iter()
                .enumerate()
                .flat_map(|(place, &own)| if is_kept(place) { own } else { colour })
                .collect()
        }
        let kept: Vec<bool> = (0..side * side).map(is_kept).collect();
        let is_kept = |place: usize| {
            kept[place / self.width * side / self.height * side + place % self.width * side / self.width]
        };
        let mean = self.resample([1, 1], FilterType::Box);
        let samples = match &self.samples {
            Samples::Bytes(samples) => {
                Samples::Bytes(painted(samples, [0, 1, 2].map(|channel| to_bytes(&mean)[channel]), is_kept))
            }
            Samples::Fine(samples) => Samples::Fine(painted(samples, [0, 1, 2].map(|channel| mean[channel]), is_kept)),
        };
        Self { samples, ..*self }
    }

    pub fn brightest(&self) -> f32 {
        match &self.samples {
            Samples::Bytes(samples) => f32::from(samples.iter().copied().max().unwrap_or(0)) / 255.0,
            Samples::Fine(samples) => samples.iter().copied().fold(0.0, f32::max),
        }
    }

    /// Scales samples finer than bytes so that `white` becomes 1.
    pub fn with_white(mut self, white: Option<f32>) -> Result<Self> {
        let Some(white) = white.filter(|_| matches!(self.samples, Samples::Fine(_))) else { return Ok(self) };
        if self.brightest() > 2.0 * white {
            let own = self.brightest() * 65535.0;
            let usual = white * 65535.0;
            let message = format!("the values reach {own:.0}, and those of the training pictures at most {usual:.0}");
            return Err(
                Error::input(message).help("scale it as the training pictures were, or save it with eight bits")
            );
        }
        if let Samples::Fine(samples) = &mut self.samples {
            samples.iter_mut().for_each(|value| *value /= white);
        }
        Ok(self)
    }

    pub fn is_grey(&self) -> bool {
        fn all_equal<T: PartialEq>(samples: &[T]) -> bool {
            samples.as_chunks().0.iter().all(|[red, green, blue]| red == green && green == blue)
        }
        match &self.samples {
            Samples::Bytes(samples) => all_equal(samples),
            Samples::Fine(samples) => all_equal(samples),
        }
    }

    fn resample(&self, size: [usize; 2], filter: FilterType) -> Vec<f32> {
        match &self.samples {
            Samples::Bytes(samples) => {
                self.convolve::<U8x3, u8>(samples, size, filter).iter().map(|&byte| byte as f32 / 255.0).collect()
            }
            Samples::Fine(samples) => {
                self.convolve::<F32x3, f32>(samples, size, filter).iter().map(|value| value.clamp(0.0, 1.0)).collect()
            }
        }
    }

    /// Width first and then height, as Pillow does: the order shows where values clip.
    fn convolve<P: PixelTrait, T: bytemuck::Pod>(
        &self,
        samples: &[T],
        [width, height]: [usize; 2],
        filter: FilterType,
    ) -> Vec<T> {
        if [width, height] == [self.width, self.height] {
            return samples.into();
        }
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
        let step = |samples: &[T], from: [usize; 2], to: [usize; 2]| {
            const FITS: &str = "the buffer has the picture's size";
            let mut out: Vec<T> = bytemuck::zeroed_vec(3 * to[0] * to[1]);
            let source = TypedImageRef::<P>::from_buffer(from[0] as u32, from[1] as u32, bytemuck::cast_slice(samples))
                .expect(FITS);
            let mut target =
                TypedImage::<P>::from_buffer(to[0] as u32, to[1] as u32, bytemuck::cast_slice_mut(&mut out))
                    .expect(FITS);
            Resizer::new().resize_typed(&source, &mut target, &options).expect(FITS);
            out
        };
        // A long thin strip must not grow before it shrinks.
        let between = if self.height > 100 * self.width { [self.width, height] } else { [width, self.height] };
        step(&step(samples, [self.width, self.height], between), between, [width, height])
    }
}

/// Values in 0..1 as bytes.
pub fn to_bytes(values: &[f32]) -> Vec<u8> {
    values.iter().map(|value| (value * 255.0 + 0.5) as u8).collect()
}

/// The brightness of RGB values, by ITU-R BT.601. Grey keeps its value exactly.
pub fn brightness(rgb: &[f32]) -> Vec<f32> {
    rgb.as_chunks().0.iter().map(|[red, green, blue]| green + 0.299 * (red - green) + 0.114 * (blue - green)).collect()
}
