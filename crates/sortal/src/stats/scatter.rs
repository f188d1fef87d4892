//! Weighted means and covariances of rows.

use faer::{Mat, Par};
use sortal_core::kernels::gram::row_start;
use sortal_core::kernels::{add_scaled, vectorized};
use sortal_core::matrix::{Dense, Design, Matrix, Real};
use sortal_core::{Context, Result, parallel, with_design};

/// A row of a matrix, and its weight.
pub type Weighted = (usize, f64);

/// The number of parts does not depend on the threads, so neither does the order of a sum.
fn in_parts(rows: &[Weighted]) -> impl Iterator<Item = &[Weighted]> {
    rows.chunks(rows.len().div_ceil(4).max(4096))
}

pub fn total(rows: &[Weighted]) -> f64 {
    rows.iter().map(|&(_, weight)| weight).sum()
}

/// For each column of `x`, the weighted sum of `term` of its values and its `centre`. In a sparse
/// matrix, zeros must add nothing.
pub fn column_sums(x: &Matrix, rows: &[Weighted], centre: &[f64], term: impl Fn(f64, f64) -> f64 + Sync) -> Vec<f64> {
    #[inline(always)]
    fn add_rows<T: Real>(
        x: &Dense<T>,
        rows: &[Weighted],
        centre: &[f64],
        term: impl Fn(f64, f64) -> f64,
        sums: &mut [f64],
    ) {
        for &(row, weight) in rows {
            for ((sum, value), &centre) in sums.iter_mut().zip(x.row(row)).zip(centre) {
                *sum += weight * term(value.wide(), centre);
            }
        }
    }
    let part = |rows: &[Weighted]| {
        let mut sums = vec![0.0; x.cols()];
        vectorized(
            #[inline(always)]
            || match x {
                Matrix::Dense(x) => add_rows(x, rows, centre, &term, &mut sums),
                Matrix::Wide(x) => add_rows(x, rows, centre, &term, &mut sums),
                Matrix::Sparse(x) => {
                    for &(row, weight) in rows {
                        x.entries(row).for_each(|(col, value)| sums[col] += weight * term(value.into(), centre[col]));
                    }
                }
            },
        );
        sums
    };
    let parts: Vec<Vec<f64>> = parallel::map(in_parts(rows), part);
    (0..x.cols()).map(|col| parts.iter().map(|part| part[col]).sum()).collect()
}

/// The weighted mean of `map` of each column's values; `map` must keep 0 at 0.
fn mean_of(x: &Matrix, rows: &[Weighted], map: impl Fn(f64) -> f64 + Sync) -> Vec<f64> {
    let total = total(rows).max(f64::MIN_POSITIVE);
    column_sums(x, rows, &vec![0.0; x.cols()], |value, _| map(value)).iter().map(|sum| sum / total).collect()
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
        T::gram(rows.len(), cols, &mut |first, block| {
            vectorized(
                #[inline(always)]
                || {
                    for (values, &(row, weight)) in block.chunks_exact_mut(cols).zip(&rows[first..]) {
                        let root = weight.sqrt();
                        let centred = |value: T, centre: f64| T::narrow((value.wide() - centre) * root);
                        if x.is_sparse() {
                            x.write_row(row, values);
                            values
                                .iter_mut()
                                .zip(centre(row))
                                .for_each(|(value, &centre)| *value = centred(*value, centre));
                        } else {
                            for ((value, (_, own)), &centre) in values.iter_mut().zip(x.entries(row)).zip(centre(row)) {
                                *value = centred(own, centre);
                            }
                        }
                    }
                },
            );
            context.check()
        })
    };
    let parts: Vec<Vec<f64>> = parallel::try_map(in_parts(rows), part)?;
    let lower = parts.into_iter().reduce(|mut sum, part| {
        add_scaled(&mut sum, 1.0, &part);
        sum
    });
    Ok(Mat::from_fn(cols, cols, |i, j| lower.as_ref().map_or(0.0, |lower| lower[row_start(i.max(j)) + i.min(j)])))
}

pub fn mean_diagonal(matrix: &Mat<f64>) -> f64 {
    (0..matrix.nrows()).map(|i| matrix[(i, i)]).sum::<f64>() / matrix.nrows() as f64
}

/// The inverse Cholesky factor of `keep · covariance + ridge · I`, which turns rows of that
/// covariance white, and the log of its determinant. A singular matrix gets just enough more ridge,
/// beginning with the covariance's relative `rounding`.
pub fn whitener(covariance: &Mat<f64>, keep: f64, ridge: f64, rounding: f64) -> Result<(Mat<f64>, f64)> {
    let len = covariance.nrows();
    let typical = keep * mean_diagonal(covariance) + ridge;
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
