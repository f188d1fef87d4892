//! `Xᵀ · X`, the heart of every covariance: the rows of its lower triangle, end to end.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatMut, MatRef, Par};
use rten_simd::ops::BitOps;
use rten_simd::{Isa, SimdOp};

use super::Packed;
use super::tile::{Tile, next_rows, panel_width};
use crate::Result;
use crate::matrix::{Real, RowWriter};

/// Rows multiplied in their own precision before their sum goes into f64. Up to about this many,
/// the panels in use stay in the second-level cache.
const BLOCK_ROWS: usize = 1024;
/// Rows that are written and then packed, while they are still in the cache.
const FRESH_ROWS: usize = 16;

/// X is packed once and serves as both factors, which makes this a seventh faster than faer's.
pub fn of_singles(rows: usize, cols: usize, write: RowWriter<f32>) -> Result<Vec<f64>> {
    Gram { rows, cols, write }.dispatch()
}

pub fn of_doubles(rows: usize, cols: usize, write: RowWriter<f64>) -> Result<Vec<f64>> {
    let mut sum = vec![0.0; row_start(cols)];
    let mut product = vec![0.0; cols * cols];
    let mut block = Vec::new();
    for first in (0..rows).step_by(BLOCK_ROWS) {
        let depth = BLOCK_ROWS.min(rows - first);
        block.resize(depth * cols, 0.0);
        write(first, &mut block)?;
        let x = MatRef::from_row_major_slice(&block, depth, cols);
        let full = BlockStructure::Rectangular;
        let by_columns = MatMut::from_column_major_slice_mut(&mut product, cols, cols);
        matmul(
            by_columns,
            BlockStructure::TriangularUpper,
            Accum::Replace,
            x.transpose(),
            full,
            x,
            full,
            1.0,
            Par::Seq,
        );
        add_rows(&mut sum, 0, &product, cols);
    }
    Ok(sum)
}

/// Where a row begins in a lower triangle.
pub fn row_start(row: usize) -> usize {
    row * (row + 1) / 2
}

/// Adds rows of a square, from `first` on, to its lower triangle.
#[inline(always)]
fn add_rows<T: Real>(triangle: &mut [f64], first: usize, rows: &[T], cols: usize) {
    for (row, values) in (first..cols).zip(rows.chunks_exact(cols)) {
        triangle[row_start(row)..][..=row].iter_mut().zip(values).for_each(|(sum, value)| *sum += value.wide());
    }
}

struct Gram<'a> {
    rows: usize,
    cols: usize,
    write: RowWriter<'a, f32>,
}

impl SimdOp for Gram<'_> {
    type Output = Result<Vec<f64>>;

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) -> Self::Output {
        let Self { rows, cols, write } = self;
        let width = panel_width(isa.f32().len());
        let mut packed = Packed::zeros(BLOCK_ROWS.min(rows), cols, width);
        let mut sum = vec![0.0; row_start(cols)];
        let mut strip = vec![0.0; width * cols];
        let mut fresh = vec![0.0; FRESH_ROWS * cols];
        for skipped in (0..rows).step_by(BLOCK_ROWS) {
            let depth = BLOCK_ROWS.min(rows - skipped);
            for first in (0..depth).step_by(FRESH_ROWS) {
                let end = depth.min(first + FRESH_ROWS);
                write(skipped + first, &mut fresh[..(end - first) * cols])?;
                packed.set_some_rows(first..end, &fresh, cols);
            }
            for (first, left) in packed.panels() {
                for (col, right) in packed.panels().take(first / width + 1) {
                    let mut row = 0;
                    let count = width.min(cols - first);
                    while row < count {
                        let tile = Tile {
                            left: left[row..].as_ptr(),
                            left_stride: 1,
                            left_step: width,
                            right: right.as_ptr(),
                            upcoming: right.as_ptr_range().end.wrapping_add(row * depth),
                            start: None,
                            out: strip[row * cols + col..].as_mut_ptr(),
                            out_stride: cols,
                            rows: next_rows(count - row),
                            cols: width.min(cols - col),
                            depth,
                        };
                        // SAFETY: both panels hold at least `depth` rows of `width`. The tile's rows
                        // are below `width` and its columns below `cols`, so they lie in `strip`.
                        unsafe { tile.run(isa) };
                        row += tile.rows;
                    }
                }
                add_rows(&mut sum, first, &strip, cols);
            }
        }
        Ok(sum)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn equals_a_plain_loop(isa: impl Isa) {
        for (rows, cols) in [(1, 1), (5, 7), (64, 16), (515, 73), (9, 150), (2 * BLOCK_ROWS + 21, 35)] {
            // Small whole numbers, so that every order of summing is exact.
            let value = |place: usize| (place % 11) as f64 - 3.0;
            fn fill<T: Real>(values: &mut [T], first: usize, value: impl Fn(usize) -> f64) -> Result<()> {
                values.iter_mut().zip(first..).for_each(|(own, place)| *own = T::narrow(value(place)));
                Ok(())
            }
            let entry = |i: usize, j: usize| (0..rows).map(|row| value(row * cols + i) * value(row * cols + j)).sum();
            let expected: Vec<f64> = (0..cols).flat_map(|i| (0..=i).map(move |j| entry(i, j))).collect();
            let singles = Gram { rows, cols, write: &mut |first, values| fill(values, first * cols, value) }.eval(isa);
            let doubles = of_doubles(rows, cols, &mut |first, values| fill(values, first * cols, value));
            assert_eq!((&singles.unwrap(), &doubles.unwrap()), (&expected, &expected));
        }
    }

    #[test]
    fn every_instruction_set_equals_a_plain_loop() {
        for_each_instruction_set!(equals_a_plain_loop);
    }
}
