//! Training rows as a network takes them.

use std::sync::OnceLock;

use sortal_core::Result;
use sortal_core::matrix::Matrix;
use sortal_nn::training::Dataset;
use sortal_nn::{Bounds, Network, Shape, TextEncoder};

use super::Criterion;
use crate::data::augmentation::{Augmentation, row_rng, variant};
use crate::data::raster::Raster;
use crate::features::Images;
use crate::stats::Moments;

/// Pictures beyond this many bytes are decoded again in each epoch.
const CACHE_BYTES: usize = 1 << 30;
/// The inputs' mean and spread are taken from about this many rows.
const SAMPLE_ROWS: usize = 256;

/// Rows of features.
pub struct RowDataset<'a> {
    pub x: &'a Matrix,
    pub criterion: Criterion,
    pub bounds: &'a [Bounds],
}

impl RowDataset<'_> {
    /// A network's beginning. Dense features get variance 1, all by the same factor.
    pub fn entrance(&self) -> Result<Network> {
        let shape = Shape::sequence(1, self.x.cols());
        if matches!(self.x, Matrix::Sparse(_)) { Ok(Network::identity(shape)) } else { standardising(self, shape, 1) }
    }
}

fn standardising(dataset: &dyn Dataset, shape: Shape, channels: usize) -> Result<Network> {
    let rows = Vec::from_iter((0..dataset.count()).step_by(dataset.count().div_ceil(SAMPLE_ROWS)));
    let sample = dataset.inputs(&rows, None, shape.values(), true)?;
    let of_channel = |channel: usize| {
        let moments: Moments = sample[channel..].iter().step_by(channels).map(|&value| (value.into(), 1.0)).collect();
        (moments.mean() as f32, moments.variance().sqrt().max(1e-3) as f32)
    };
    let (means, deviations) = (0..channels).map(of_channel).unzip();
    Ok(Network::standardising(shape, means, deviations))
}

impl Dataset for RowDataset<'_> {
    fn count(&self) -> usize {
        self.x.rows()
    }

    fn fill(&self, row: usize, _: Option<u64>, input: &mut [f32]) -> Result<()> {
        self.x.for_each_entry(row, |col, value| input[col] = value);
        Ok(())
    }

    fn loss(&self, row: usize, outputs: &mut [f32]) -> f64 {
        self.criterion.loss(row, outputs)
    }

    fn attack_loss(&self, row: usize, outputs: &mut [f32]) {
        self.criterion.attack_loss(row, outputs);
    }

    fn bounds(&self) -> &[Bounds] {
        self.bounds
    }
}

/// Pictures, with a fresh variant in each epoch if there are `changes`.
pub struct ImageDataset<'a> {
    images: Images<'a>,
    shape: Shape,
    changes: &'a [Augmentation],
    pub criterion: Criterion,
    bounds: Vec<Bounds>,
    /// Sixteen bits hold what any file does.
    cache: Vec<OnceLock<Vec<u16>>>,
}

impl<'a> ImageDataset<'a> {
    pub fn new(images: Images<'a>, shape: Shape, changes: &'a [Augmentation], criterion: Criterion) -> Self {
        let cache = vec![OnceLock::new(); images.count().min(CACHE_BYTES / (2 * shape.values()))];
        Self { images, shape, changes, criterion, bounds: vec![Some([0.0, 1.0]); shape.values()], cache }
    }

    /// A network's beginning, which gives each colour mean 0 and variance 1.
    pub fn entrance(&self) -> Result<Network> {
        standardising(self, self.shape, self.shape.channels)
    }

    fn decode(&self, index: usize) -> Result<Vec<u16>> {
        let picture = self.images.picture_for(self.shape.width.max(self.shape.height), index)?;
        Ok(Raster::new(&picture, self.shape).values.iter().map(|value| (value * 65535.0 + 0.5) as u16).collect())
    }
}

impl Dataset for ImageDataset<'_> {
    fn is_fixed(&self) -> bool {
        self.changes.is_empty()
    }

    fn count(&self) -> usize {
        self.images.count()
    }

    fn fill(&self, row: usize, seed: Option<u64>, input: &mut [f32]) -> Result<()> {
        let mut write =
            |levels: &[u16]| input.iter_mut().zip(levels).for_each(|(out, &level)| *out = f32::from(level) / 65535.0);
        match self.cache.get(row).map(|slot| (slot, slot.get())) {
            Some((_, Some(levels))) => write(levels),
            Some((slot, None)) => self.decode(row).map(|levels| write(slot.get_or_init(|| levels)))?,
            None => write(&self.decode(row)?),
        }
        if let Some(seed) = seed.filter(|_| !self.changes.is_empty()) {
            let raster = Raster { shape: self.shape, values: input.to_vec() };
            input.copy_from_slice(&variant(raster, self.changes, &mut row_rng(seed, row)).values);
        }
        Ok(())
    }

    fn loss(&self, row: usize, outputs: &mut [f32]) -> f64 {
        self.criterion.loss(row, outputs)
    }

    fn attack_loss(&self, row: usize, outputs: &mut [f32]) {
        self.criterion.attack_loss(row, outputs);
    }

    fn bounds(&self) -> &[Bounds] {
        &self.bounds
    }
}

/// Texts as token ids. Of a long one, each step sees one window.
pub struct TextDataset {
    pub texts: Vec<Vec<Vec<u32>>>,
    pub criterion: Criterion,
}

impl Dataset for TextDataset {
    fn count(&self) -> usize {
        self.texts.len()
    }

    fn fill(&self, row: usize, seed: Option<u64>, input: &mut [f32]) -> Result<()> {
        let windows = &self.texts[row];
        TextEncoder::fill(&windows[seed.unwrap_or(0) as usize % windows.len()], input);
        Ok(())
    }

    fn loss(&self, row: usize, outputs: &mut [f32]) -> f64 {
        self.criterion.loss(row, outputs)
    }
}
