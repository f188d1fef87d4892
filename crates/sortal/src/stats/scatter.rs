//! Weighted means and covariances of rows.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatRef, Par};
use rayon::prelude::*;
use sortal_core::matrix::{Design, Matrix, Real};
use sortal_core::{Context, Result, with_design};

/// Rows multiplied in their own precision before their sum goes into f64.
const BLOCK_ROWS: usize = 1024;

/// A row of a matrix, and its weight.
pub type Weighted = (usize, f64);

pub fn total(rows: &[Weighted]) -> f64 {
    rows.iter().map(|&(_, weight)| weight).sum()
}

/// The weighted mean of `map` of each column's values; `map` must keep 0 at 0.
fn mean_of(x: &Matrix, rows: &[Weighted], map: impl Fn(f64) -> f64) -> Vec<f64> {
    let (mut sums, total) = (vec![0.0; x.cols()], total(rows).max(f64::MIN_POSITIVE));
    for &(row, weight) in rows {
        with_design!(x, |x| x.entries(row).for_each(|(col, value)| sums[col] += weight * map(value.wide())));
    }
    sums.iter().map(|sum| sum / total).collect()
}

pub fn mean(x: &Matrix, rows: &[Weighted]) -> Vec<f64> {
    mean_of(x, rows, |value| value)
}

/// The variance of each column, given its mean.
pub fn variances(x: &Matrix, rows: &[Weighted], mean: &[f64]) -> Vec<f64> {
    mean_of(x, rows, |value| value * value)
        .iter()
        .zip(mean)
        .map(|(square, mean)| (square - mean * mean).max(0.0))
        .collect()
}

/// `Σ weight · (row − centre)(row − centre)ᵀ`, where each row has its own centre.
pub fn scatter<'a>(
    x: &Matrix,
    rows: &[Weighted],
    centre: impl Fn(usize) -> &'a [f64] + Sync,
    context: &Context,
) -> Result<Mat<f64>> {
    with_design!(x, |x| scatter_of(x, rows, &centre, context))
}

fn scatter_of<'a, T: Real>(
    x: &impl Design<Value = T>,
    rows: &[Weighted],
    centre: &(impl Fn(usize) -> &'a [f64] + Sync),
    context: &Context,
) -> Result<Mat<f64>> {
    let cols = x.cols();
    let part = |rows: &[Weighted]| {
        let (mut sum, mut product) = (Mat::<f64>::zeros(cols, cols), Mat::<T>::zeros(cols, cols));
        for rows in rows.chunks(BLOCK_ROWS) {
            context.check()?;
            let mut block = vec![T::ZERO; rows.len() * cols];
            for (values, &(row, weight)) in block.chunks_exact_mut(cols).zip(rows) {
                let root = weight.sqrt();
                x.entries(row).for_each(|(col, value)| values[col] = value);
                values
                    .iter_mut()
                    .zip(centre(row))
                    .for_each(|(value, centre)| *value = T::narrow((value.wide() - centre) * root));
            }
            let (block, full) = (MatRef::from_row_major_slice(&block, rows.len(), cols), BlockStructure::Rectangular);
            matmul(
                &mut product,
                BlockStructure::TriangularLower,
                Accum::Replace,
                block.transpose(),
                full,
                block,
                full,
                T::ONE,
                Par::Seq,
            );
            for col in 0..cols {
                sum.col_as_slice_mut(col)[col..]
                    .iter_mut()
                    .zip(&product.col_as_slice(col)[col..])
                    .for_each(|(sum, &value)| *sum += value.wide());
            }
        }
        Ok(sum)
    };
    // A fixed number of parts, so that the order of the sum is fixed too.
    let parts: Vec<Mat<f64>> =
        rows.par_chunks(rows.len().div_ceil(4).max(4 * BLOCK_ROWS)).map(part).collect::<Result<_>>()?;
    Ok(Mat::from_fn(cols, cols, |i, j| parts.iter().map(|part| part[(i.max(j), i.min(j))]).sum()))
}

pub fn mean_diagonal(matrix: &Mat<f64>) -> f64 {
    (0..matrix.nrows()).map(|i| matrix[(i, i)]).sum::<f64>() / matrix.nrows() as f64
}

/// The inverse Cholesky factor of `keep · covariance + ridge · I`, which turns rows of that
/// covariance white, and the log of its determinant. A singular matrix gets just enough more ridge,
/// beginning with the covariance's relative `rounding`.
pub fn whitener(covariance: &Mat<f64>, keep: f64, ridge: f64, rounding: f64) -> Result<(Mat<f64>, f64)> {
    let (len, typical) = (covariance.nrows(), keep * mean_diagonal(covariance) + ridge);
    let floor = if typical > 0.0 { 1e-9 * typical } else { 1.0 };
    let factor = |jitter: &f64| {
        let entry = |i: usize, j: usize| match keep * covariance[(i, j)] {
            entry if i != j => entry,
            constant if constant <= 1e-18 * typical => ridge + floor,
            variance => variance * (1.0 + jitter) + ridge,
        };
        Mat::from_fn(len, len, entry).llt(faer::Side::Lower).ok()
    };
    let factor = [rounding, 1e-6, 1e-4, 1e-2]
        .iter()
        .find_map(factor)
        .ok_or_else(|| sortal_core::Error::input("the features' covariance is not finite"))?;
    let mut inverse = Mat::zeros(len, len);
    faer::linalg::triangular_inverse::invert_lower_triangular(inverse.as_mut(), factor.L(), Par::Seq);
    let log_determinant = (0..len).map(|i| inverse[(i, i)].ln()).sum();
    Ok((inverse, log_determinant))
}
