//! The leading eigenvectors of a symmetric matrix. These are the steps of faer's whole
//! decomposition, but only the vectors that are wanted are turned back from the tridiagonal form.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd_scratch, tridiag, tridiagonal_self_adjoint_evd};
use faer::linalg::householder::apply_block_householder_sequence_on_the_left_in_place_with_conj as turn_back;
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::{Conj, Mat, Par};
use sortal_core::matrix::Real;

use super::scatter::mean_diagonal;

/// The eigenvectors with the largest eigenvalues, and those values, worked out in the precision of `T`.
/// There are none if the matrix is not finite.
pub fn leading<T: Real>(symmetric: &Mat<f64>, count: usize) -> Option<(Mat<f64>, Vec<f64>)> {
    let len = symmetric.nrows();
    let unit = mean_diagonal(symmetric).max(f64::MIN_POSITIVE);
    let mut banded = Mat::from_fn(len, len, |row, col| T::narrow(symmetric[(row, col)] / unit));
    let scratch = self_adjoint_evd_scratch::<T>(len, ComputeEigenvectors::Yes, Par::Seq, Default::default());
    let mut buffer = MemBuffer::new(scratch);
    let stack = MemStack::new(&mut buffer);
    let mut turns = Mat::zeros(recommended_block_size::<T>(len, len), len - 1);
    tridiag::tridiag_in_place(banded.as_mut(), turns.as_mut(), Par::Seq, stack, Default::default());

    let below = banded.submatrix(1, 0, len - 1, len - 1);
    let mut values = Diag::zeros(len);
    let mut all = Mat::zeros(len, len);
    let found = Some(all.as_mut());
    tridiagonal_self_adjoint_evd(
        banded.diagonal(),
        below.diagonal(),
        values.as_mut(),
        found,
        Par::Seq,
        stack,
        Default::default(),
    )
    .ok()?;
    let mut vectors = Mat::from_fn(len, count, |row, col| all[(row, len - 1 - col)]);
    turn_back(below, turns.as_ref(), Conj::No, vectors.subrows_mut(1, len - 1), Par::Seq, stack);
    Some((
        Mat::from_fn(len, count, |row, col| vectors[(row, col)].wide()),
        (0..count).map(|col| unit * values[len - 1 - col].wide()).collect(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_the_whole_decomposition() {
        for (len, count) in [(1, 1), (2, 2), (9, 3), (200, 20)] {
            let root = Mat::from_fn(len, len, |row, col| ((1 + row * row + 7 * col * row + col) as f64).sin());
            let symmetric = &root * root.transpose();
            let (vectors, values) = leading::<f64>(&symmetric, count).unwrap();
            let whole = symmetric.self_adjoint_eigenvalues(faer::Side::Lower).unwrap();
            for (col, (&value, expected)) in values.iter().zip(whole.iter().rev()).enumerate() {
                let vector = vectors.col(col);
                assert!((value - expected).abs() < 1e-9 && (vector.norm_l2() - 1.0).abs() < 1e-12);
                assert!((&symmetric * vector - vector * value).norm_l2() < 1e-9);
            }
        }
    }
}
