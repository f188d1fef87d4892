//! Principal components: the directions in which rows vary most.

use faer::Mat;
use rand::RngExt;
use sortal_core::kernels::dot;
use sortal_core::matrix::{Design, Matrix, Real};
use sortal_core::{Context, Error, Result, with_design};

use crate::stats::eigen::leading;
use crate::stats::scatter::{Weighted, mean, mean_diagonal, scatter, total, variances};

/// With more features, the leading components are found without forming the covariance.
const MAX_EXACT_FEATURES: usize = 1200;

#[non_exhaustive]
pub struct Components {
    pub mean: Vec<f64>,
    /// Of unit length, each with the weighted sum of squares along it, which descends.
    pub directions: Vec<(Vec<f64>, f64)>,
    /// That sum over all directions, also those left out.
    pub total: f64,
}

impl Components {
    /// `count` is at most the number of columns.
    pub fn fit(x: &Matrix, weights: &[f64], count: usize, context: &Context) -> Result<Self> {
        Self::fit_by(x.cols() <= MAX_EXACT_FEATURES, x, weights, count, context)
    }

    /// Good enough to look at, and quick at any width.
    pub(crate) fn fit_roughly(x: &Matrix, count: usize, context: &Context) -> Result<Self> {
        Self::fit_by(x.cols() <= 100, x, &vec![1.0; x.rows()], count, context)
    }

    fn fit_by(is_exact: bool, x: &Matrix, weights: &[f64], count: usize, context: &Context) -> Result<Self> {
        let rows: Vec<Weighted> = weights.iter().copied().enumerate().collect();
        let mean = mean(x, &rows);
        if !mean.iter().all(|mean| mean.is_finite()) {
            return Err(not_finite());
        }
        let ((directions, sums), total) = if is_exact {
            let scatter = scatter(x, &rows, |_| &mean, context)?;
            // The sums of single-precision rows have no more digits than that, but small components need them all.
            let found =
                if matches!(x, Matrix::Wide(_)) || 10 * count > x.cols() { leading::<f64> } else { leading::<f32> };
            (found(&scatter, count).ok_or_else(not_finite)?, mean_diagonal(&scatter) * x.cols() as f64)
        } else {
            let found = with_design!(x, |x| iterate(x, weights, &mean, count, context))?;
            (found, variances(x, &rows, &mean).iter().sum::<f64>() * total(&rows))
        };
        let direction = |(col, sum): (usize, f64)| (with_usual_sign(directions.col_as_slice(col)), sum.max(0.0));
        Ok(Self { mean, directions: sums.into_iter().enumerate().map(direction).collect(), total })
    }
}

/// The largest entry is made positive, as scikit-learn does.
pub fn with_usual_sign(direction: &[f64]) -> Vec<f64> {
    let largest = direction.iter().fold(0.0f64, |top, &value| if value.abs() > top.abs() { value } else { top });
    direction.iter().map(|value| value * largest.signum()).collect()
}

fn not_finite() -> Error {
    Error::input("the features' covariance is not finite")
}

/// Randomised subspace iteration (Halko, Martinsson and Tropp, 2011).
fn iterate<T: Real>(
    x: &impl Design<Value = T>,
    weights: &[f64],
    centre: &[f64],
    count: usize,
    context: &Context,
) -> Result<(Mat<f64>, Vec<f64>)> {
    const ROUNDS: usize = 7;
    let cols = x.cols();
    let width = (count + 12).min(x.cols());
    let rng = &mut context.rng("pca");
    let mut scores = vec![T::ZERO; x.rows() * width];
    let mut product = vec![T::ZERO; cols * width];
    let mut times_scatter = |basis: &Mat<f64>| {
        let shifts: Vec<T> = (0..width).map(|col| T::narrow(dot(basis.col_as_slice(col), centre))).collect();
        let centre_and_weigh = |first: usize, block: &mut [T]| {
            for (row, &weight) in block.chunks_exact_mut(width).zip(&weights[first..]) {
                row.iter_mut().zip(&shifts).for_each(|(score, shift)| *score = (*score - *shift) * T::narrow(weight));
            }
            0.0
        };
        let flat: Vec<T> = (0..cols * width).map(|place| T::narrow(basis[(place / width, place % width)])).collect();
        x.sweep(&flat, width, &mut scores, centre_and_weigh, &mut product);
        Mat::from_fn(cols, width, |row, col| product[row * width + col].wide())
    };
    let mut basis = Mat::from_fn(cols, width, |_, _| rng.random_range(-1.0..1.0));
    for _ in 0..ROUNDS {
        context.check()?;
        basis = times_scatter(&basis).qr().compute_thin_Q();
    }
    let (turn, sums) = leading::<f64>(&(basis.transpose() * times_scatter(&basis)), count).ok_or_else(not_finite)?;
    Ok((basis * turn, sums))
}
