//! Pictures whose type has no black and no white: arrays that do not hold bytes, and float or signed TIFF.

use sortal_core::{Error, Result};

use crate::data::picture::ValueRange;

fn is_finite(value: f32) -> bool {
    value.abs() < 1e30
}

/// The lowest and the highest of 0 and some finite values.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    low: f32,
    high: f32,
}

impl Extent {
    pub fn of(values: impl IntoIterator<Item = f32>) -> Self {
        let finite = values.into_iter().filter(|&value| is_finite(value));
        finite.map(|value| Self { low: value, high: value }).fold(Self::default(), Self::join)
    }

    pub fn join(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// 0..1 or 0..255 where the values suggest so, and otherwise the next powers of two around them.
    pub fn range(self) -> ValueRange {
        let outwards = |size: f32| f64::from(size).log2().ceil().exp2() as f32;
        match (self.low < 0.0, self.high) {
            (false, ..=1.0) => [0.0, 1.0],
            (false, 32.0..=255.0) => [0.0, 255.0],
            _ => [-outwards(-self.low), outwards(self.high)],
        }
    }

    /// Fails if the values are on a far larger scale than the training pictures', so that nearly all would clip.
    pub fn check(self, [black, white]: ValueRange) -> Result<()> {
        if self.high - self.low <= 8.0 * (white - black) {
            return Ok(());
        }
        let (own, trained) = if self.high >= -self.low { (self.high, white) } else { (self.low, black) };
        // Adding 0 takes the sign from -0.
        let message = format!("the values reach {own}, and those of the training pictures only {}", trained + 0.0);
        Err(Error::input(message).help("scale them as the training pictures were scaled"))
    }
}

/// One picture's values, row by row.
pub struct Numbers {
    pub width: usize,
    pub height: usize,
    /// How far apart two pixels lie, and two channels; 0 for the one channel of grey.
    pub strides: [usize; 2],
    pub values: Vec<f32>,
}

impl Numbers {
    /// The red, green and blue of each pixel.
    fn colours(&self) -> impl Iterator<Item = f32> {
        let [pixel, channel] = self.strides;
        let firsts = (0..self.width * self.height).map(move |place| place * pixel);
        firsts.flat_map(move |first| [0, 1, 2].map(|colour| self.values[first + colour * channel]))
    }

    pub fn extent(&self) -> Extent {
        Extent::of(self.colours())
    }

    /// RGB values, with black at 0 and white at 1.
    pub fn scaled(&self, [black, white]: ValueRange) -> Result<Vec<f32>> {
        if !self.values.iter().all(|&value| is_finite(value)) {
            return Err(Error::input("the picture holds values that are not finite").help("replace NaN and infinity"));
        }
        let mut samples = Vec::with_capacity(3 * self.width * self.height);
        self.colours().for_each(|value| samples.push((value - black) / (white - black)));
        Ok(samples)
    }
}
