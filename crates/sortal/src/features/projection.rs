//! Linear maps to fewer features: principal components, and Fisher's discriminant directions.

use std::sync::OnceLock;

use faer::{Mat, Side};
use rand::RngExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::kernels::{Packed, add_scaled};
use sortal_core::matrix::{Dense, Design, Matrix};
use sortal_core::{Context, Error, Result, Tensor, with_design};

use crate::stats::scatter::{ClassScatter, Weighted, mean, mean_diagonal, scatter, total, whitener};

/// With more features, the leading components are found without forming the covariance.
const MAX_EXACT_FEATURES: usize = 1200;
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
        let centre = mean(x, &rows);
        let Self::Pca { whiten, .. } = self else {
            return Ok(Projection::new(discriminants(x, labels, weights, &centre, count, context)?, &centre));
        };
        let (mut directions, sums) = match x.cols() <= MAX_EXACT_FEATURES {
            true => leading(&scatter(x, &rows, |_| &centre, context)?, count)?,
            false => with_design!(x, |x| iterate(x, weights, &centre, count, context))?,
        };
        for (col, sum) in sums.iter().enumerate().filter(|_| whiten) {
            let scale =
                if *sum > 1e-10 * sums[0] { ((total(&rows) - 1.0).max(0.5 * total(&rows)) / sum).sqrt() } else { 0.0 };
            directions.col_as_slice_mut(col).iter_mut().for_each(|value| *value *= scale);
        }
        Ok(Projection::new(directions, &centre))
    }
}

/// The eigenvectors with the largest eigenvalues, and those values.
fn leading(symmetric: &Mat<f64>, count: usize) -> Result<(Mat<f64>, Vec<f64>)> {
    let eigen = symmetric
        .self_adjoint_eigen(Side::Lower)
        .map_err(|_| Error::input("the features' covariance is not finite"))?;
    let last = symmetric.nrows() - 1;
    Ok((
        Mat::from_fn(last + 1, count, |row, col| eigen.U()[(row, last - col)]),
        (0..count).map(|col| eigen.S()[last - col]).collect(),
    ))
}

/// Randomised subspace iteration (Halko, Martinsson and Tropp, 2011).
fn iterate(
    x: &impl Design<Value = f32>,
    weights: &[f64],
    centre: &[f64],
    count: usize,
    context: &Context,
) -> Result<(Mat<f64>, Vec<f64>)> {
    const ROUNDS: usize = 7;
    let (cols, width, rng) = (x.cols(), (count + 12).min(x.cols()), &mut context.rng("pca"));
    let (mut scores, mut product) = (vec![0.0; x.rows() * width], vec![0.0; cols * width]);
    let mut times_scatter = |basis: &Mat<f64>| {
        let shifts: Vec<f32> =
            (0..width).map(|col| sortal_core::kernels::dot(basis.col_as_slice(col), centre) as f32).collect();
        let centre_and_weigh = |first: usize, block: &mut [f32]| {
            for (row, &weight) in block.chunks_exact_mut(width).zip(&weights[first..]) {
                row.iter_mut().zip(&shifts).for_each(|(score, shift)| *score = (*score - shift) * weight as f32);
            }
            0.0
        };
        let flat: Vec<f32> = (0..cols * width).map(|place| basis[(place / width, place % width)] as f32).collect();
        x.sweep(&flat, width, &mut scores, centre_and_weigh, &mut product);
        Mat::from_fn(cols, width, |row, col| f64::from(product[row * width + col]))
    };
    let mut basis = Mat::from_fn(cols, width, |_, _| rng.random_range(-1.0..1.0));
    for _ in 0..ROUNDS {
        context.check()?;
        basis = times_scatter(&basis).qr().compute_thin_Q();
    }
    let (turn, sums) = leading(&(basis.transpose() * times_scatter(&basis)), count)?;
    Ok((basis * turn, sums))
}

fn discriminants(
    x: &Matrix,
    labels: &[u32],
    weights: &[f64],
    centre: &[f64],
    count: usize,
    context: &Context,
) -> Result<Mat<f64>> {
    /// Enough to make a singular covariance usable, and too little to change a sound one.
    const SHRINKAGE: f64 = 1e-3;
    let classes = labels.iter().max().map_or(0, |&last| last as usize + 1);
    if x.cols() > MAX_DISCRIMINANT_FEATURES || labels.len() != x.rows() || classes < 2 {
        return Err(Error::input(format!(
            "discriminant directions need labels, and at most {MAX_DISCRIMINANT_FEATURES} features"
        ))
        .help("use --pca"));
    }
    let ClassScatter { means, within } = ClassScatter::new(x, labels, weights, classes, context)?;
    let shrinkage = SHRINKAGE.max((2.0 * x.cols() as f64 / x.rows() as f64).powi(2).min(0.9));
    let (whitener, _) = whitener(&within, 1.0 - shrinkage, shrinkage * mean_diagonal(&within))?;
    let totals = crate::stats::class_totals(labels, weights, classes);
    let between = &whitener
        * Mat::from_fn(x.cols(), classes, |col, class| (means[class][col] - centre[col]) * totals[class].sqrt());
    let svd = between.thin_svd().map_err(|_| Error::input("the class means are not finite"))?;
    Ok(whitener.transpose() * svd.U().subcols(0, count.min(classes - 1)))
}

impl Projection {
    fn new(directions: Mat<f64>, centre: &[f64]) -> Self {
        let (cols, count) = directions.shape();
        // Each direction's largest entry is made positive, as scikit-learn does.
        let sign = |col: usize| {
            directions
                .col_as_slice(col)
                .iter()
                .fold(0.0f64, |top, &value| if value.abs() > top.abs() { value } else { top })
                .signum()
        };
        let signs: Vec<f64> = (0..count).map(sign).collect();
        let weights = (0..cols * count)
            .map(|place| (directions[(place / count, place % count)] * signs[place % count]) as f32)
            .collect();
        let offsets = (0..count)
            .map(|col| (-signs[col] * sortal_core::kernels::dot(directions.col_as_slice(col), centre)) as f32);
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

    pub fn apply(&self, x: &Matrix) -> Matrix {
        const BLOCK_ROWS: usize = 192;
        assert!(self.fits(x.cols()), "the rows have another number of features than the projection");
        let (cols, count) = (x.cols(), self.outputs());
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
