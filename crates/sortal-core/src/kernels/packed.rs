//! The f32 matrix product behind every network layer.
//!
//! The right-hand matrix is packed once into panels a few vectors wide. A tile of `TILE_ROWS`
//! rows by one panel stays in registers while the left-hand rows are read in place. Each output
//! is summed in one fixed order, however the rows are shared out.

use std::ops::Range;

use rten_simd::ops::BitOps;
use rten_simd::{Isa, SimdOp};

use super::tile::{LINE, TILE_ROWS, Tile, next_rows, panel_width};

/// The depth taken at a time, so that a panel stays in the second-level cache.
const DEPTH_BLOCK: usize = 768;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; LINE]);

/// `count` rows of a matrix, which start `stride` values apart.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f32],
    pub count: usize,
    pub stride: usize,
}

/// A `depth` × `cols` matrix laid out for this processor.
#[derive(Clone)]
pub struct Packed {
    depth: usize,
    cols: usize,
    panel: usize,
    lines: Vec<CacheLine>,
}

impl Packed {
    pub(super) fn zeros(depth: usize, cols: usize, panel: usize) -> Self {
        let lines = bytemuck::zeroed_vec((depth * cols.next_multiple_of(panel)).div_ceil(LINE));
        Self { depth, cols, panel, lines }
    }

    /// A matrix of zeros, to be filled by [`Self::set_rows`] or [`Self::set_columns`].
    pub fn new(depth: usize, cols: usize) -> Self {
        assert!(depth > 0);
        Self::zeros(depth, cols, panel_width(super::lanes()))
    }

    /// The matrix whose columns lie end to end in `values`.
    pub fn from_columns(values: &[f32], depth: usize) -> Self {
        let mut packed = Self::new(depth, values.len() / depth);
        packed.set_columns(values, depth);
        packed
    }

    /// The matrix whose rows lie end to end in `values`.
    pub fn from_rows(values: &[f32], cols: usize) -> Self {
        let mut packed = Self::new(values.len() / cols, cols);
        packed.set_rows(values, cols);
        packed
    }

    /// `left · self`, for rows that lie end to end.
    pub fn product(&self, left: &[f32]) -> Vec<f32> {
        let count = left.len() / self.depth;
        let mut out = vec![0.0; count * self.cols];
        self.multiply(Rows { values: left, count, stride: self.depth }, None, &mut out, self.cols);
        out
    }

    /// Each panel's first column, and its rows.
    pub(super) fn panels(&self) -> impl Iterator<Item = (usize, &[f32])> {
        let values: &[f32] = bytemuck::cast_slice(&self.lines);
        (0..self.cols).step_by(self.panel).zip(values.chunks_exact(self.depth * self.panel))
    }

    fn panels_mut(&mut self) -> impl Iterator<Item = (usize, &mut [f32])> {
        let values: &mut [f32] = bytemuck::cast_slice_mut(&mut self.lines);
        (0..self.cols).step_by(self.panel).zip(values.chunks_exact_mut(self.depth * self.panel))
    }

    /// Fills the matrix from its rows, which start `stride` apart in `values`.
    pub fn set_rows(&mut self, values: &[f32], stride: usize) {
        self.set_some_rows(0..self.depth, values, stride);
    }

    /// `values` begins with the first of `rows`.
    pub(super) fn set_some_rows(&mut self, rows: Range<usize>, values: &[f32], stride: usize) {
        let cols = self.cols;
        let width = self.panel;
        for (first, panel) in self.panels_mut() {
            let used = width.min(cols - first);
            for (row, packed) in panel[rows.start * width..rows.end * width].chunks_exact_mut(width).enumerate() {
                let source = &values[row * stride + first..][..used];
                // Copies of a constant length need no call.
                let (lines, rest) = source.as_chunks::<LINE>();
                packed.as_chunks_mut().0.iter_mut().zip(lines).for_each(|(packed, line)| *packed = *line);
                packed[used - rest.len()..].iter_mut().zip(rest).for_each(|(packed, value)| *packed = *value);
            }
        }
    }

    /// Fills the matrix from its columns, which start `stride` apart in `values`.
    pub fn set_columns(&mut self, values: &[f32], stride: usize) {
        let depth = self.depth;
        let cols = self.cols;
        let width = self.panel;
        for (first, panel) in self.panels_mut() {
            for (block, packed) in panel.chunks_mut(LINE * width).enumerate() {
                for col in 0..width.min(cols - first) {
                    let column = &values[(first + col) * stride..][block * LINE..depth];
                    for (packed, &value) in packed.chunks_exact_mut(width).zip(column) {
                        packed[col] = value;
                    }
                }
            }
        }
    }

    /// `out = left · self + bias`, where the rows of `out` start `out_stride` apart.
    pub fn multiply(&self, left: Rows, bias: Option<&[f32]>, out: &mut [f32], out_stride: usize) {
        let start = bias.map_or(Start::Zero, Start::Bias);
        Product { left, right: self, start, out, out_stride }.dispatch();
    }

    /// `out += left · self`
    pub fn add_product(&self, left: Rows, out: &mut [f32], out_stride: usize) {
        Product { left, right: self, start: Start::Out, out, out_stride }.dispatch();
    }
}

/// What a product is added to.
#[derive(Clone, Copy)]
enum Start<'a> {
    Zero,
    Bias(&'a [f32]),
    Out,
}

struct Product<'a> {
    left: Rows<'a>,
    right: &'a Packed,
    start: Start<'a>,
    out: &'a mut [f32],
    out_stride: usize,
}

impl SimdOp for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let Self { left, right, start, out, out_stride } = self;
        let lanes = isa.f32().len();
        let Some(last_row) = left.count.checked_sub(1) else { return };
        assert_eq!(right.panel, panel_width(lanes));
        assert!(last_row * left.stride + right.depth <= left.values.len());
        assert!(last_row * out_stride + right.cols <= out.len());
        assert!(!matches!(start, Start::Bias(bias) if bias.len() != right.cols));
        let packed: &[f32] = bytemuck::cast_slice(&right.lines);
        let depth_block = right.depth.div_ceil(right.depth.div_ceil(DEPTH_BLOCK));
        let out = out.as_mut_ptr();

        for col in (0..right.cols).step_by(right.panel) {
            for skipped in (0..right.depth).step_by(depth_block) {
                let depth = depth_block.min(right.depth - skipped);
                let block = &packed[col * right.depth + skipped * right.panel..][..depth * right.panel];
                let mut row = 0;
                while row < left.count {
                    let rows = next_rows(left.count - row);
                    let out = out.wrapping_add(row * out_stride + col);
                    let upcoming = (row / TILE_ROWS * depth * LINE / 4).min(block.len());
                    let tile = Tile {
                        left: left.values[row * left.stride + skipped..].as_ptr(),
                        left_stride: left.stride,
                        left_step: 1,
                        right: block.as_ptr(),
                        upcoming: block.as_ptr_range().end.wrapping_add(upcoming),
                        start: match (skipped, start) {
                            (0, Start::Zero) => None,
                            (0, Start::Bias(bias)) => Some((bias[col..].as_ptr(), 0)),
                            _ => Some((out.cast_const(), out_stride)),
                        },
                        out,
                        out_stride,
                        rows,
                        cols: right.panel.min(right.cols - col),
                        depth,
                    };
                    // SAFETY: the assertions above put the tile's rows and columns inside `left`,
                    // `out` and `bias`, and `block` holds `depth` whole rows of a panel.
                    unsafe { tile.run(isa) };
                    row += rows;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn equals_a_plain_loop(isa: impl Isa) {
        const UNTOUCHED: f32 = -99.5;
        for (rows, depth, cols) in
            [(1, 1, 1), (6, 17, 64), (7, 3, 65), (13, DEPTH_BLOCK + 9, 45), (5, 40, 150), (9, 5, 33)]
        {
            // Small whole numbers, so that every order of summing is exact.
            let values = |len: usize, period: usize| (0..len).map(|i| (i % period) as f32 - 3.0).collect::<Vec<_>>();
            let left = values(rows * (depth + 2), 7);
            let right = values(depth * cols, 11);
            let bias = values(cols, 5);
            let transposed: Vec<f32> = (0..cols * depth).map(|i| right[i % depth * cols + i / depth]).collect();
            for (by_columns, start) in [(false, Start::Zero), (true, Start::Bias(&bias)), (false, Start::Out)] {
                let mut packed = Packed::zeros(depth, cols, panel_width(isa.f32().len()));
                if by_columns {
                    packed.set_columns(&transposed, depth)
                } else {
                    packed.set_rows(&right, cols)
                }
                let mut out = vec![UNTOUCHED; rows * (cols + 1)];
                let left_rows = Rows { values: &left, count: rows, stride: depth + 2 };
                Product { left: left_rows, right: &packed, start, out: &mut out, out_stride: cols + 1 }.eval(isa);
                for (row, out) in out.chunks(cols + 1).enumerate() {
                    for col in 0..cols {
                        let sum: f32 = (0..depth).map(|k| left[row * (depth + 2) + k] * right[k * cols + col]).sum();
                        let first = match start {
                            Start::Zero => 0.0,
                            Start::Bias(bias) => bias[col],
                            Start::Out => UNTOUCHED,
                        };
                        assert_eq!(out[col], sum + first);
                    }
                    assert_eq!(out[cols], UNTOUCHED);
                }
            }
        }
    }

    #[test]
    fn every_instruction_set_equals_a_plain_loop() {
        for_each_instruction_set!(equals_a_plain_loop);
    }
}
