//! Dense and sparse matrices of rows, in f32 or f64, behind one trait.

mod dense;
mod sparse;

use std::fmt::Debug;
use std::ops::{Add, AddAssign, Mul, Sub};

pub use dense::Dense;
pub use sparse::Csr;

use crate::Result;

/// Fills a slice with whole rows, from the given row on.
#[doc(hidden)]
pub type RowWriter<'a, T> = &'a mut dyn FnMut(usize, &mut [T]) -> Result<()>;

/// f32 or f64.
pub trait Real:
    faer::traits::RealField
    + Copy
    + Debug
    + PartialOrd
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + AddAssign
    + 'static
{
    const ZERO: Self;
    const ONE: Self;
    /// The relative rounding error.
    const PRECISION: f64;
    fn narrow(value: f64) -> Self;
    fn wide(self) -> f64;
    /// The rows of the lower triangle of `Xᵀ · X`, end to end, where `write` gives the one or more rows of X.
    #[doc(hidden)]
    fn gram(rows: usize, cols: usize, write: RowWriter<Self>) -> Result<Vec<f64>>;
}

macro_rules! real {
    ($($float:ty => $gram:ident),*) => {$(
        impl Real for $float {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const PRECISION: f64 = <$float>::EPSILON as f64;
            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as $float
            }
            #[inline(always)]
            fn wide(self) -> f64 {
                self as f64
            }
            fn gram(rows: usize, cols: usize, write: RowWriter<Self>) -> Result<Vec<f64>> {
                crate::kernels::gram::$gram(rows, cols, write)
            }
        }
    )*};
}

real!(f32 => of_singles, f64 => of_doubles);

/// A design matrix X: one row per example. The other matrices here are row-major slices, all
/// `width` columns wide. No result depends on the number of threads.
pub trait Design: Sync {
    type Value: Real;

    fn rows(&self) -> usize;

    fn cols(&self) -> usize;

    fn is_sparse(&self) -> bool;

    /// The column and value of each stored entry of one row.
    fn entries(&self, row: usize) -> impl Iterator<Item = (usize, Self::Value)>;

    /// Fills `out` with one row, zeros included.
    fn write_row(&self, row: usize, out: &mut [Self::Value]) {
        out.fill(Self::Value::ZERO);
        self.entries(row).for_each(|(col, value)| out[col] = value);
    }

    /// One pass over the data: sets `scores = X · weights`, lets `link` turn each block of them
    /// (given its first row) into residuals, and sets `gradient = Xᵀ · residuals`. Returns the sum
    /// of what `link` returned.
    fn sweep(
        &self,
        weights: &[Self::Value],
        width: usize,
        scores: &mut [Self::Value],
        link: impl Fn(usize, &mut [Self::Value]) -> f64 + Sync,
        gradient: &mut [Self::Value],
    ) -> f64;

    /// `Xᵀ · factors`, and the same with every entry of X squared.
    fn moments(&self, factors: &[Self::Value], width: usize) -> [Vec<Self::Value>; 2];
}

/// Features; the pipeline makes them in f32.
#[derive(Clone, Debug)]
pub enum Matrix {
    Dense(Dense<f32>),
    Sparse(Csr<f32>),
    /// A caller's own values. Linear models and covariances use all their digits; the rest round them as they go.
    Wide(Dense<f64>),
}

/// Evaluates an expression with the [`Design`] inside a [`Matrix`].
#[macro_export]
macro_rules! with_design {
    ($matrix:expr, |$design:ident| $body:expr) => {
        match $matrix {
            $crate::matrix::Matrix::Dense($design) => $body,
            $crate::matrix::Matrix::Sparse($design) => $body,
            $crate::matrix::Matrix::Wide($design) => $body,
        }
    };
}

impl Matrix {
    pub fn rows(&self) -> usize {
        with_design!(self, |x| x.rows())
    }

    pub fn cols(&self) -> usize {
        with_design!(self, |x| x.cols())
    }

    /// Calls `visit` with the column and value of each stored entry of a row.
    #[inline(always)]
    pub fn for_each_entry(&self, row: usize, mut visit: impl FnMut(usize, f32)) {
        with_design!(self, |x| x.entries(row).for_each(|(col, value)| visit(col, value.wide() as f32)))
    }

    /// A copy of the given rows in f32, in the given order.
    pub fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Dense(x) => Self::Dense(x.select(rows)),
            Self::Wide(_) => Self::Dense(self.dense_rows(rows.iter().copied())),
            Self::Sparse(x) => Self::Sparse(x.select(rows)),
        }
    }

    /// The given rows with their zeros written out.
    pub fn dense_rows(&self, rows: impl ExactSizeIterator<Item = usize>) -> Dense<f32> {
        if let Self::Dense(x) = self {
            return x.select(&rows.collect::<Vec<_>>());
        }
        let mut dense = Dense::zeros(rows.len(), self.cols());
        for (out, row) in dense.iter_rows_mut().zip(rows) {
            match self {
                Self::Wide(x) => out.iter_mut().zip(x.row(row)).for_each(|(out, &value)| *out = value as f32),
                _ => self.for_each_entry(row, |col, value| out[col] = value),
            }
        }
        dense
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn equals_plain_loops(x: &impl Design<Value = f64>, plain: &Dense<f64>, width: usize) {
        let weights: Vec<f64> = (0..x.cols() * width).map(|i| (i % 5) as f64 - 2.0).collect();
        let mut residuals = vec![9.0; x.rows() * width];
        let mut gradient = vec![9.0; weights.len()];
        let link = |first: usize, block: &mut [f64]| {
            block.iter_mut().enumerate().for_each(|(i, score)| *score += (first + i / width) as f64);
            block.len() as f64
        };
        assert_eq!(x.sweep(&weights, width, &mut residuals, link, &mut gradient), residuals.len() as f64);
        for (i, &residual) in residuals.iter().enumerate() {
            let score: f64 =
                plain.entries(i / width).map(|(col, value)| value * weights[col * width + i % width]).sum();
            assert_eq!(residual, score + (i / width) as f64);
        }
        let [first, second] = x.moments(&residuals, width);
        for i in 0..gradient.len() {
            let term =
                |row: usize, power: i32| plain.row(row)[i / width].powi(power) * residuals[row * width + i % width];
            let sum = |power: i32| (0..x.rows()).map(|row| term(row, power)).sum::<f64>();
            assert_eq!([gradient[i], first[i], second[i]], [sum(1), sum(1), sum(2)]);
        }
    }

    #[test]
    fn dense_and_sparse_passes_equal_plain_loops() {
        for (rows, cols, width) in [(1, 1, 1), (3000, 37, 1), (700, 300, 3), (50, 9, 21), (40, 9, 77)] {
            let dense = Dense::new(rows, cols, (0..rows * cols).map(|i| (i * 7 % 11 % 4) as f64).collect());
            equals_plain_loops(&dense, &dense, width);
            equals_plain_loops(&Csr::from(&dense), &dense, width);
        }
    }
}
