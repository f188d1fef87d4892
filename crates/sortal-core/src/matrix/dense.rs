use std::borrow::Cow;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use super::{Design, Real};
use crate::kernels::add_scaled;
use crate::parallel;

/// Values in a block of rows: few enough to be still in cache for the gradient.
const BLOCK_VALUES: usize = 1 << 16;
/// The most partial gradients; fixed, so that the order of their sum is too.
const MAX_PARTS: usize = 32;

/// A row-major matrix.
#[derive(Debug, PartialEq)]
pub struct Dense<T: Real> {
    rows: usize,
    cols: usize,
    values: Cow<'static, [T]>,
}

/// A clone always owns its values.
impl<T: Real> Clone for Dense<T> {
    fn clone(&self) -> Self {
        Self::new(self.rows, self.cols, self.values.to_vec())
    }
}

impl<T: Real> Dense<T> {
    pub fn new(rows: usize, cols: usize, values: Vec<T>) -> Self {
        assert_eq!(rows * cols, values.len());
        Self { rows, cols, values: values.into() }
    }

    /// A matrix of values that are not copied unless it is changed.
    pub fn borrowed(rows: usize, cols: usize, values: &'static [T]) -> Self {
        assert_eq!(rows * cols, values.len());
        Self { rows, cols, values: values.into() }
    }

    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self::new(rows, cols, vec![T::ZERO; rows * cols])
    }

    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.cols..][..self.cols]
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.values.to_mut()[row * self.cols..][..self.cols]
    }

    pub fn iter_rows(&self) -> std::slice::ChunksExact<'_, T> {
        self.values.chunks_exact(self.cols.max(1))
    }

    pub fn iter_rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, T> {
        self.values.to_mut().chunks_exact_mut(self.cols.max(1))
    }

    /// Appends the rows of `other`.
    pub fn extend(&mut self, other: &Self) {
        assert_eq!(self.cols, other.cols);
        self.values.to_mut().extend_from_slice(&other.values);
        self.rows += other.rows;
    }

    pub fn into_values(self) -> Vec<T> {
        self.values.into_owned()
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub fn values_mut(&mut self) -> &mut [T] {
        self.values.to_mut()
    }

    /// A copy of the given rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Self {
        let mut values = Vec::with_capacity(rows.len() * self.cols);
        rows.iter().for_each(|&row| values.extend_from_slice(self.row(row)));
        Self::new(rows.len(), self.cols, values)
    }

    /// Rows in a block, and in the run of blocks that one thread takes.
    fn block_and_part_rows(&self) -> (usize, usize) {
        let block = (BLOCK_VALUES / self.cols.max(1)).clamp(64, 1024);
        (block, self.rows.div_ceil(MAX_PARTS).max(1).next_multiple_of(block))
    }

    fn block(&self, first: usize, rows: usize) -> MatRef<'_, T> {
        MatRef::from_row_major_slice(&self.values[first * self.cols..][..rows * self.cols], rows, self.cols)
    }
}

/// `sum += blockᵀ · factors`
fn add_transposed_product<T: Real>(sum: &mut [T], block: MatRef<T>, factors: &[T], width: usize) {
    let sum = MatMut::from_row_major_slice_mut(sum, block.ncols(), width);
    let factors = MatRef::from_row_major_slice(factors, block.nrows(), width);
    matmul(sum, Accum::Add, block.transpose(), factors, T::ONE, Par::Seq);
}

impl<T: Real> Design for Dense<T> {
    type Value = T;

    fn rows(&self) -> usize {
        self.rows
    }

    fn cols(&self) -> usize {
        self.cols
    }

    fn is_sparse(&self) -> bool {
        false
    }

    #[inline(always)]
    fn entries(&self, row: usize) -> impl Iterator<Item = (usize, T)> {
        self.row(row).iter().copied().enumerate()
    }

    fn write_row(&self, row: usize, out: &mut [T]) {
        out.copy_from_slice(self.row(row));
    }

    fn sweep(
        &self,
        weights: &[T],
        width: usize,
        scores: &mut [T],
        link: impl Fn(usize, &mut [T]) -> f64 + Sync,
        gradient: &mut [T],
    ) -> f64 {
        let (block_rows, part_rows) = self.block_and_part_rows();
        let weights = MatRef::from_row_major_slice(weights, self.cols, width);
        let part = |(part, scores): (usize, &mut [T])| {
            let mut loss = 0.0;
            let mut sum = vec![T::ZERO; self.cols * width];
            for (index, scores) in scores.chunks_mut(block_rows * width).enumerate() {
                let first = part * part_rows + index * block_rows;
                let block = self.block(first, scores.len() / width);
                let out = MatMut::from_row_major_slice_mut(scores, block.nrows(), width);
                matmul(out, Accum::Replace, block, weights, T::ONE, Par::Seq);
                loss += link(first, scores);
                add_transposed_product(&mut sum, block, scores, width);
            }
            (loss, sum)
        };
        let parts: Vec<(f64, Vec<T>)> = parallel::map(scores.chunks_mut(part_rows * width).enumerate(), part);
        gradient.fill(T::ZERO);
        parts.iter().for_each(|(_, sum)| add_scaled(gradient, T::ONE, sum));
        parts.iter().map(|(loss, _)| loss).sum()
    }

    fn moments(&self, factors: &[T], width: usize) -> [Vec<T>; 2] {
        let (block_rows, part_rows) = self.block_and_part_rows();
        let zeros = || [(); 2].map(|()| vec![T::ZERO; self.cols * width]);
        let part = |(part, factors): (usize, &[T])| {
            let mut sums = zeros();
            let mut squares = Vec::new();
            for (index, factors) in factors.chunks(block_rows * width).enumerate() {
                let first = part * part_rows + index * block_rows;
                let rows = factors.len() / width;
                squares.clear();
                squares.extend(self.values[first * self.cols..][..rows * self.cols].iter().map(|&value| value * value));
                add_transposed_product(&mut sums[0], self.block(first, rows), factors, width);
                add_transposed_product(
                    &mut sums[1],
                    MatRef::from_row_major_slice(&squares, rows, self.cols),
                    factors,
                    width,
                );
            }
            sums
        };
        let parts: Vec<[Vec<T>; 2]> = parallel::map(factors.chunks(part_rows * width).enumerate(), part);
        let mut total = zeros();
        for part in &parts {
            total.iter_mut().zip(part).for_each(|(total, part)| add_scaled(total, T::ONE, part));
        }
        total
    }
}
