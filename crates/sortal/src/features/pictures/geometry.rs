use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::{Error, Result};
use sortal_nn::Shape;

use crate::data::picture::{Picture, PictureSource};
use crate::data::raster::Raster;

/// Pictures no larger than this keep their own size.
pub const TINY_SIDE: usize = 64;
pub const MIN_GRADIENT_SIDE: usize = 8;

/// The size to which pictures are brought, and whether they are grey.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Geometry {
    pub width: usize,
    pub height: usize,
    pub grey: bool,
}

impl Geometry {
    /// The commonest size in an even sample of the pictures, and whether all of them are grey.
    pub fn usual(source: &dyn PictureSource) -> Self {
        const SAMPLE: usize = 64;
        const PHOTO_SIDE: usize = 224;
        let look = |index: usize| {
            source.load(index, None).ok().map(|picture| ((picture.width, picture.height), picture.is_grey()))
        };
        let sample = |size: usize| -> Vec<((usize, usize), bool)> {
            let indices = (0..source.count()).into_par_iter().step_by(source.count().div_ceil(size).max(1));
            indices.filter_map(look).collect()
        };
        // Photos take long to decode, and all that matters of them is that they are large and in colour.
        let mut seen = sample(2);
        if seen.len() < 2 || seen.iter().any(|&((width, height), is_grey)| is_grey || width.min(height) < PHOTO_SIDE) {
            seen = sample(SAMPLE);
        }
        let mut sizes: HashMap<(usize, usize), usize> = HashMap::default();
        seen.iter().for_each(|&(size, _)| *sizes.entry(size).or_default() += 1);
        let (width, height) = sizes
            .into_iter()
            .max_by_key(|&(size, pictures)| (pictures, size))
            .map_or((TINY_SIDE, TINY_SIDE), |(size, _)| size);
        Self { width, height, grey: seen.iter().all(|&(_, is_grey)| is_grey) }
    }

    pub fn is_tiny(self) -> bool {
        self.width.max(self.height) <= TINY_SIDE
    }

    /// Itself if tiny, and otherwise a square.
    pub fn or_square(self, side: usize) -> Self {
        if self.is_tiny() { self } else { Self { width: side, height: side, ..self } }
    }

    pub fn at_most(self, side: usize) -> Self {
        Self { width: self.width.min(side), height: self.height.min(side), ..self }
    }

    /// Grey, and large enough for a few cells.
    pub fn for_gradients(self) -> Self {
        let Self { width, height, .. } = self.or_square(TINY_SIDE);
        Self { width: width.max(MIN_GRADIENT_SIDE), height: height.max(MIN_GRADIENT_SIDE), grey: true }
    }

    /// Fails unless both sides are at least `least`, and of a sane size.
    pub fn check(self, least: usize) -> Result<()> {
        Error::unless_sound(
            [self.width, self.height].iter().all(|side| (least..=1024).contains(side)),
            "the picture sizes",
        )
    }

    pub fn shape(self) -> Shape {
        Shape { height: self.height, width: self.width, channels: if self.grey { 1 } else { 3 } }
    }

    pub fn values(self) -> usize {
        self.shape().values()
    }

    /// The picture's values in 0..1, row by row.
    pub fn pixels(self, picture: &Picture) -> Vec<f32> {
        Raster::new(picture, self.shape()).values
    }
}
