//! Linear maps to fewer features: principal components, and Fisher's discriminant directions.

use std::sync::OnceLock;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::flags::PCA;
use sortal_core::kernels::{Packed, add_scaled, dot};
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::{Context, Error, Result, Tensor};

use super::components::{Components, with_usual_sign};
use crate::stats::Contrast;
use crate::stats::classes::{ClassMoments, Discriminants};
use crate::stats::scatter::{Weighted, mean, mean_diagonal, total, whitener};

const MAX_DISCRIMINANT_FEATURES: usize = 5000;
const MAX_WEIGHTS: usize = 1 << 26;

/// How to reduce the features before a model sees them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduce {
    /// To the directions of most variance; whitening gives each the variance 1.
    Pca { components: usize, whiten: bool },
    /// To the directions that best separate the classes, of which there is one fewer than classes.
    Lda { components: usize },
}

/// A fitted linear map.
#[derive(Clone, Serialize, Deserialize)]
pub struct Projection {
    /// Features × outputs.
    weights: Tensor<f32>,
    offsets: Tensor<f32>,
    #[serde(skip)]
    packed: OnceLock<Packed>,
}

impl Reduce {
    /// Gives fewer components than asked for if the rows have no more. PCA ignores the labels.
    pub fn fit(self, x: &Matrix, labels: &[u32], weights: &[f64], context: &Context) -> Result<Projection> {
        let (Self::Pca { components, .. } | Self::Lda { components }) = self;
        let rows: Vec<Weighted> = weights.iter().copied().enumerate().collect();
        let count = components.min(x.cols()).min(x.rows());
        if count == 0 || count * x.cols() > MAX_WEIGHTS || rows.len() != x.rows() {
            return Err(Error::input(format!("cannot reduce {} features to {components}", x.cols()))
                .help("ask for a few hundred components at most"));
        }
        let Self::Pca { whiten, .. } = self else {
            let centre = mean(x, &rows);
            return Ok(Projection::new(&discriminants(x, labels, weights, &centre, count, context)?, &centre));
        };
        let Components { mean, directions, .. } = Components::fit(x, weights, count, context)?;
        let total = total(&rows);
        let scaled = |(direction, sum): &(Vec<f64>, f64)| {
            let scale = if !whiten {
                1.0
            } else if *sum > 1e-10 * directions[0].1 {
                ((total - 1.0).max(0.5 * total) / sum).sqrt()
            } else {
                0.0
            };
            direction.iter().map(|value| value * scale).collect()
        };
        Ok(Projection::new(&directions.iter().map(scaled).collect::<Vec<_>>(), &mean))
    }
}

fn discriminants(
    x: &Matrix,
    labels: &[u32],
    weights: &[f64],
    centre: &[f64],
    count: usize,
    context: &Context,
) -> Result<Vec<Vec<f64>>> {
    /// Enough to make a singular covariance usable, and too little to change a sound one.
    const SHRINKAGE: f64 = 1e-3;
    let classes = labels.iter().max().map_or(0, |&last| last as usize + 1);
    if x.cols() > MAX_DISCRIMINANT_FEATURES || labels.len() != x.rows() || classes < 2 {
        return Err(Error::input(format!(
            "discriminant directions need labels, and at most {MAX_DISCRIMINANT_FEATURES} features"
        ))
        .help(format!("use {PCA}")));
    }
    let moments = ClassMoments::new(x, labels, weights, classes, true, context)?;
    let within = moments.covariance(0);
    let shrinkage = SHRINKAGE.max((2.0 * x.cols() as f64 / x.rows() as f64).powi(2).min(0.9));
    let (whitener, _) = whitener(&within, 1.0 - shrinkage, shrinkage * mean_diagonal(&within), moments.rounding)?;
    let directions = Discriminants::new(whitener, &moments.means, centre).directions(&moments.totals)?;
    Ok(directions.iter().take(count).map(|(direction, _)| with_usual_sign(direction)).collect())
}

impl Projection {
    fn new(directions: &[Vec<f64>], centre: &[f64]) -> Self {
        let cols = centre.len();
        let count = directions.len();
        let weights = (0..cols * count).map(|place| directions[place % count][place / count] as f32).collect();
        let offsets = directions.iter().map(|direction| -dot(direction, centre) as f32);
        Self {
            weights: Tensor::new(&[cols, count], weights),
            offsets: offsets.collect::<Vec<_>>().into(),
            packed: OnceLock::new(),
        }
    }

    pub fn outputs(&self) -> usize {
        self.offsets.len()
    }

    pub(super) fn fits(&self, features: usize) -> bool {
        self.outputs() > 0 && self.weights.shape() == [features, self.outputs()]
    }

    pub(super) fn pulled_back(&self, contrast: &Contrast) -> Contrast {
        let along = |row: &[f32]| row.iter().zip(&contrast.weights).map(|(&a, b)| f64::from(a) * b).sum::<f64>();
        Contrast {
            weights: self.weights.chunks_exact(self.outputs()).map(along).collect(),
            intercept: contrast.intercept + along(&self.offsets),
            errors: None,
        }
    }

    pub fn apply(&self, x: &Matrix) -> Matrix {
        const BLOCK_ROWS: usize = 192;
        assert!(self.fits(x.cols()), "the rows have another number of features than the projection");
        let cols = x.cols();
        let count = self.outputs();
        let mut out = Dense::new(x.rows(), count, self.offsets.repeat(x.rows()));
        let Matrix::Dense(x) = x else {
            let project = |(row, out): (usize, &mut [f32])| {
                x.for_each_entry(row, |col, value| add_scaled(out, value, &self.weights[col * count..]))
            };
            out.values_mut().par_chunks_mut(count).enumerate().for_each(project);
            return Matrix::Dense(out);
        };
        let packed = self.packed.get_or_init(|| {
            let mut packed = Packed::new(cols, count);
            packed.set_rows(&self.weights, count);
            packed
        });
        let blocks = out.values_mut().par_chunks_mut(BLOCK_ROWS * count).zip(x.values().par_chunks(BLOCK_ROWS * cols));
        blocks.for_each(|(out, rows)| add_scaled(out, 1.0, &packed.product(rows)));
        Matrix::Dense(out)
    }
}
