use std::sync::OnceLock;

use rayon::prelude::*;

use super::{Dense, Design, Real};
use crate::kernels::vectorized;
use crate::parallel;

/// Rows that one thread takes at a time.
const BLOCK_ROWS: usize = 512;

/// A matrix of compressed sparse rows.
#[derive(Clone, Debug)]
pub struct Csr<T> {
    cols: usize,
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<T>,
    /// With the transpose each thread owns its part of a gradient, which can be far too large to
    /// keep one copy per thread.
    transposed: OnceLock<Box<Self>>,
}

impl<T: Real> Csr<T> {
    /// The number of entries that it holds.
    pub fn stored(&self) -> usize {
        self.values.len()
    }

    /// A matrix with no rows yet.
    pub fn new(cols: usize) -> Self {
        Self { cols, starts: vec![0], columns: Vec::new(), values: Vec::new(), transposed: OnceLock::new() }
    }

    /// Makes room for so many more entries.
    pub fn reserve(&mut self, entries: usize) {
        self.columns.reserve(entries);
        self.values.reserve(entries);
    }

    /// Appends a row, which names each column at most once. Zeros are not stored.
    pub fn push_row(&mut self, entries: impl IntoIterator<Item = (usize, T)>) {
        for (col, value) in entries.into_iter().filter(|&(_, value)| value != T::ZERO) {
            assert!(col < self.cols);
            self.columns.push(col as u32);
            self.values.push(value);
        }
        self.starts.push(self.values.len());
        self.transposed.take();
    }

    /// A copy of the given rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Self {
        let mut chosen = Self::new(self.cols);
        rows.iter().for_each(|&row| chosen.push_row(self.entries(row)));
        chosen
    }

    /// The columns as rows; built once.
    pub fn transposed(&self) -> &Self {
        self.transposed.get_or_init(|| {
            let mut starts = vec![0; self.cols + 1];
            self.columns.iter().for_each(|&col| starts[col as usize + 1] += 1);
            (0..self.cols).for_each(|col| starts[col + 1] += starts[col]);
            let mut next = starts.clone();
            let mut columns = vec![0; self.values.len()];
            let mut values = vec![T::ZERO; self.values.len()];
            for row in 0..self.rows() {
                for (col, value) in self.entries(row) {
                    (columns[next[col]], values[next[col]]) = (row as u32, value);
                    next[col] += 1;
                }
            }
            Box::new(Self { cols: self.rows(), starts, columns, values, transposed: OnceLock::new() })
        })
    }

    /// `out = map(X) · right`, for as many rows from `first` on as `out` holds.
    fn multiply_block(&self, first: usize, map: impl Fn(T) -> T + Copy, right: &[T], width: usize, out: &mut [T]) {
        vectorized(
            #[inline(always)]
            || {
                for (offset, out) in out.chunks_exact_mut(width).enumerate() {
                    match width {
                        32.. => self.multiply_row::<32>(first + offset, map, right, out),
                        16.. => self.multiply_row::<16>(first + offset, map, right, out),
                        8.. => self.multiply_row::<8>(first + offset, map, right, out),
                        4.. => self.multiply_row::<4>(first + offset, map, right, out),
                        _ => self.multiply_row::<1>(first + offset, map, right, out),
                    }
                }
            },
        )
    }

    /// Sums `RUN` columns at a time in registers; the last run overlaps the one before it.
    #[inline(always)]
    fn multiply_row<const RUN: usize>(&self, row: usize, map: impl Fn(T) -> T, right: &[T], out: &mut [T]) {
        let width = out.len();
        for run in 0..width.div_ceil(RUN) {
            let start = (run * RUN).min(width - RUN);
            let mut sums = [T::ZERO; RUN];
            for (col, value) in self.entries(row) {
                let value = map(value);
                let right = &right[col * width + start..][..RUN];
                for lane in 0..RUN {
                    sums[lane] += value * right[lane];
                }
            }
            out[start..][..RUN].copy_from_slice(&sums);
        }
    }

    fn multiply(&self, map: impl Fn(T) -> T + Copy + Sync, right: &[T], width: usize, out: &mut [T]) {
        let blocks = out.par_chunks_mut(BLOCK_ROWS * width).enumerate();
        blocks.for_each(|(block, out)| self.multiply_block(block * BLOCK_ROWS, map, right, width, out));
    }
}

impl<T: Real> From<&Dense<T>> for Csr<T> {
    fn from(dense: &Dense<T>) -> Self {
        let mut sparse = Self::new(dense.cols());
        (0..dense.rows()).for_each(|row| sparse.push_row(dense.entries(row)));
        sparse
    }
}

impl<T: Real> Design for Csr<T> {
    type Value = T;

    fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    fn cols(&self) -> usize {
        self.cols
    }

    fn is_sparse(&self) -> bool {
        true
    }

    #[inline(always)]
    fn entries(&self, row: usize) -> impl Iterator<Item = (usize, T)> {
        let span = self.starts[row]..self.starts[row + 1];
        self.columns[span.clone()].iter().zip(&self.values[span]).map(|(&col, &value)| (col as usize, value))
    }

    fn sweep(
        &self,
        weights: &[T],
        width: usize,
        scores: &mut [T],
        link: impl Fn(usize, &mut [T]) -> f64 + Sync,
        gradient: &mut [T],
    ) -> f64 {
        let block = |(block, scores): (usize, &mut [T])| {
            self.multiply_block(block * BLOCK_ROWS, |value| value, weights, width, scores);
            link(block * BLOCK_ROWS, scores)
        };
        let losses: Vec<f64> = parallel::map(scores.chunks_mut(BLOCK_ROWS * width).enumerate(), block);
        self.transposed().multiply(|value| value, scores, width, gradient);
        losses.iter().sum()
    }

    fn moments(&self, factors: &[T], width: usize) -> [Vec<T>; 2] {
        let [mut first, mut second] = [(); 2].map(|()| vec![T::ZERO; self.cols * width]);
        self.transposed().multiply(|value| value, factors, width, &mut first);
        self.transposed().multiply(|value| value * value, factors, width, &mut second);
        [first, second]
    }
}
