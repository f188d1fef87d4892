//! `Xᵀ · X`, the heart of every covariance. Only its lower triangle is sure to be filled.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatMut, MatRef, Par};
use rten_simd::ops::BitOps;
use rten_simd::{Isa, SimdOp};

use super::Packed;
use super::tile::{Tile, next_rows, panel_width};

/// X is packed once and serves as both factors, which makes this a seventh faster than faer's.
/// Up to about a thousand rows, the panels in use stay in the second-level cache.
pub fn of_singles(rows: &[f32], cols: usize, out: &mut [f32]) {
    Gram { rows, cols, out }.dispatch();
}

pub fn of_doubles(rows: &[f64], cols: usize, out: &mut [f64]) {
    let (x, full) = (MatRef::from_row_major_slice(rows, rows.len() / cols, cols), BlockStructure::Rectangular);
    let out = MatMut::from_column_major_slice_mut(out, cols, cols);
    matmul(out, BlockStructure::TriangularLower, Accum::Replace, x.transpose(), full, x, full, 1.0, Par::Seq);
}

struct Gram<'a> {
    rows: &'a [f32],
    cols: usize,
    out: &'a mut [f32],
}

impl SimdOp for Gram<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let (Self { rows, cols, out }, width) = (self, panel_width(isa.f32().len()));
        assert!(out.len() == cols * cols && rows.len() >= cols);
        let (out, depth) = (out.as_mut_ptr(), rows.len() / cols);
        let mut packed = Packed::zeros(depth, cols, width);
        packed.set_rows(rows, cols);
        for (col, right) in packed.panels() {
            for (first, left) in packed.panels().take(col / width + 1) {
                let (mut row, count) = (0, width.min(cols - first));
                while row < count {
                    let out = out.wrapping_add((first + row) * cols + col);
                    let tile = Tile {
                        left: left[row..].as_ptr(),
                        left_stride: 1,
                        left_step: width,
                        right: right.as_ptr(),
                        upcoming: left.as_ptr_range().end.wrapping_add(row * depth),
                        start: None,
                        out,
                        out_stride: cols,
                        rows: next_rows(count - row),
                        cols: width.min(cols - col),
                        depth,
                    };
                    // SAFETY: both panels hold `depth` rows of `width`, and the tile's rows and
                    // columns are below `cols`, so they lie in `out`.
                    unsafe { tile.run(isa) };
                    row += tile.rows;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn equals_a_plain_loop(isa: impl Isa) {
        for (count, cols) in [(1, 1), (5, 7), (64, 16), (515, 73), (9, 150)] {
            // Small whole numbers, so that every order of summing is exact.
            let rows: Vec<f32> = (0..count * cols).map(|i| (i % 11) as f32 - 3.0).collect();
            let (mut singles, mut doubles) = (vec![f32::NAN; cols * cols], vec![f64::NAN; cols * cols]);
            Gram { rows: &rows, cols, out: &mut singles }.eval(isa);
            of_doubles(&Vec::from_iter(rows.iter().copied().map(f64::from)), cols, &mut doubles);
            for (i, j) in (0..cols).flat_map(|i| (i..cols).map(move |j| (i, j))) {
                let sum: f32 = rows.chunks(cols).map(|row| row[i] * row[j]).sum();
                assert_eq!((singles[i * cols + j], doubles[i * cols + j]), (sum, f64::from(sum)));
            }
        }
    }

    #[test]
    fn every_instruction_set_equals_a_plain_loop() {
        for_each_instruction_set!(equals_a_plain_loop);
    }
}
