//! Standard errors of logistic coefficients: the root of the diagonal of the inverse Hessian of
//! the penalised log likelihood. For a large C they are the classical ones.

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::DenseSolveCore;
use faer::{Accum, Mat, Par, Side};
use sortal_core::Tensor;
use sortal_core::matrix::{Design, Real};

use super::LinearModel;
use crate::stats::softmax;

const MAX_COEFFICIENTS: usize = 1000;
/// The most rows × coefficients².
const MAX_WORK: usize = 10_000_000_000;
const BLOCK_ROWS: usize = 256;

/// `None` for a model that is too large, or whose Hessian is singular.
pub fn of(model: &LinearModel, x: &impl Design, weights: &[f64], c: f64) -> Option<Tensor<f32>> {
    let width = model.intercepts().len();
    let terms = x.cols() + 1;
    let len = terms * width;
    if len > MAX_COEFFICIENTS || x.rows() * len * len > MAX_WORK {
        return None;
    }
    let mut probabilities = model.scores_of(x);
    probabilities.iter_rows_mut().for_each(|row| _ = softmax(row));
    let chance = |row: usize, class: usize| probabilities.row(row)[class + usize::from(width == 1)];

    // The Hessian is Σ weight · (diag(p) − p pᵀ) ⊗ x xᵀ, with one block per class.
    let mut hessian = Mat::<f64>::zeros(len, len);
    for first in (0..x.rows()).step_by(BLOCK_ROWS) {
        let rows = BLOCK_ROWS.min(x.rows() - first);
        let mut plain = Mat::<f64>::zeros(rows, terms);
        for row in 0..rows {
            let root = weights[first + row].sqrt();
            x.entries(first + row).for_each(|(col, value)| plain[(row, col)] = root * value.wide());
            plain[(row, terms - 1)] = root;
        }
        let scaled = Mat::from_fn(rows, len, |row, i| plain[(row, i % terms)] * chance(first + row, i / terms));
        matmul(&mut hessian, Accum::Add, scaled.transpose(), &scaled, -1.0, Par::Seq);
        for start in (0..len).step_by(terms) {
            matmul(
                hessian.submatrix_mut(start, start, terms, terms),
                Accum::Add,
                plain.transpose(),
                scaled.subcols(start, terms),
                1.0,
                Par::Seq,
            );
        }
    }
    // Softmax cannot see what all classes share. That direction is pinned, and taken out again below.
    let pin = if width > 1 { 1.0 / width as f64 } else { 0.0 };
    let penalty = |i: usize| if i % terms + 1 < terms { c.recip() } else { 0.0 };
    for i in 0..len {
        hessian[(i, i)] += penalty(i);
        (i % terms..len).step_by(terms).for_each(|j| hessian[(i, j)] += pin);
    }
    let covariance = hessian.llt(Side::Lower).ok()?.inverse();
    let error = |i: usize| (covariance[(i, i)] - pin / (1.0 + penalty(i))).max(0.0).sqrt() as f32;
    let errors: Vec<f32> = (0..len).map(|place| error(place % width * terms + place / width)).collect();
    errors.iter().all(|error| error.is_finite()).then(|| Tensor::new(&[terms, width], errors))
}
