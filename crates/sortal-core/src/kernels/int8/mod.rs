//! The matrix product in whole numbers. Weights have a scale for each column, and each left-hand row is rounded
//! to bytes between its own lowest and highest value, so no row's result depends on another. The sums are exact,
//! so every instruction set gives the same bits.

mod dot;

use dot::Dot;

/// Seven bits, so that a pair of products cannot saturate the sixteen-bit sums of AVX2.
pub const LARGEST_WEIGHT: i8 = 63;
/// With more, a sum could leave an i32.
pub const MAX_DEPTH: usize = 1 << 16;
/// The columns in a line, and the steps of depth that it holds of each.
const PANEL: usize = 16;
const QUAD: usize = 4;
/// The most columns in a tile.
const WIDEST: usize = 64;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([[i8; QUAD]; PANEL]);

/// A `depth` × `cols` matrix of small whole numbers, with a scale for each column.
pub struct PackedInt8 {
    depth: usize,
    /// Panel after panel.
    lines: Vec<Line>,
    scales: Vec<f32>,
    sums: Vec<i32>,
}

/// Rows as bytes, each of which stands for `lowest + step · byte`.
struct Rounded {
    quads: Vec<[u8; QUAD]>,
    /// Each row's `lowest` and `step`.
    ranges: Vec<[f32; 2]>,
}

impl PackedInt8 {
    /// The matrix whose columns lie end to end in `values`, none beyond [`LARGEST_WEIGHT`].
    pub fn from_columns(values: &[i8], scales: &[f32]) -> Self {
        let depth = values.len() / scales.len();
        assert!((1..=MAX_DEPTH).contains(&depth) && depth * scales.len() == values.len());
        let quads = depth.div_ceil(QUAD);
        let mut lines: Vec<Line> = bytemuck::zeroed_vec(quads * scales.len().next_multiple_of(WIDEST) / PANEL);
        for (col, column) in values.chunks_exact(depth).enumerate() {
            let panel = &mut lines[col / PANEL * quads..][..quads];
            let (whole, rest) = column.as_chunks();
            panel.iter_mut().zip(whole).for_each(|(line, quad)| line.0[col % PANEL] = *quad);
            panel[quads - 1].0[col % PANEL][..rest.len()].copy_from_slice(rest);
        }
        let sums = values.chunks_exact(depth).map(|column| column.iter().map(|&value| i32::from(value)).sum());
        Self { depth, lines, scales: scales.into(), sums: sums.collect() }
    }

    /// `out = left · self + bias`, for rows that lie end to end.
    pub fn multiply(&self, left: &[f32], bias: &[f32], out: &mut [f32]) {
        let product = Product { left, right: self, bias, out };
        dot::instruction_sets().next().expect("the plain loop runs anywhere")(product);
    }
}

struct Product<'a> {
    left: &'a [f32],
    right: &'a PackedInt8,
    bias: &'a [f32],
    out: &'a mut [f32],
}

#[inline(always)]
fn extremes(row: &[f32]) -> [f32; 2] {
    const LANES: usize = 32;
    let lower = |a: f32, b: f32| if b < a { b } else { a };
    let higher = |a: f32, b: f32| if b > a { b } else { a };
    let (runs, rest) = row.as_chunks::<LANES>();
    let [mut lows, mut highs] = [[row[0]; LANES]; 2];
    for run in runs {
        for lane in 0..LANES {
            lows[lane] = lower(lows[lane], run[lane]);
            highs[lane] = higher(highs[lane], run[lane]);
        }
    }
    for half in [16, 8, 4, 2, 1] {
        for lane in 0..half {
            lows[lane] = lower(lows[lane], lows[lane + half]);
            highs[lane] = higher(highs[lane], highs[lane + half]);
        }
    }
    rest.iter().fold([lows[0], highs[0]], |[low, high], &value| [lower(low, value), higher(high, value)])
}

impl Product<'_> {
    #[inline(always)]
    fn rounded(&self) -> Rounded {
        /// Adding it leaves the nearest whole number in the lowest bits.
        const ROUNDER: f32 = (1 << 23) as f32;
        let depth = self.right.depth;
        let rows = self.left.len() / depth;
        let mut rounded = Rounded { quads: vec![[0; QUAD]; rows * depth.div_ceil(QUAD)], ranges: Vec::new() };
        for (row, out) in self.left.chunks_exact(depth).zip(rounded.quads.chunks_exact_mut(depth.div_ceil(QUAD))) {
            let [lowest, highest] = extremes(row);
            let step = ((highest - lowest) / 255.0).max(1e-30);
            let factor = step.recip();
            for (out, value) in out.as_flattened_mut().iter_mut().zip(row) {
                *out = ((value - lowest) * factor + ROUNDER).to_bits() as u8;
            }
            rounded.ranges.push([lowest, step]);
        }
        rounded
    }

    /// In tiles of `ROWS` rows by `VECTORS` vectors.
    ///
    /// # Safety
    /// The processor must have the instructions of `D`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds keep the sums in registers")]
    unsafe fn run<D: Dot, const ROWS: usize, const VECTORS: usize>(self) {
        let Rounded { quads: left, ranges } = self.rounded();
        let PackedInt8 { depth, lines, scales, sums: column_sums } = self.right;
        let quads = depth.div_ceil(QUAD);
        let cols = scales.len();
        let tile_cols = VECTORS * D::LANES;
        assert!(WIDEST.is_multiple_of(tile_cols) && PANEL.is_multiple_of(D::LANES));
        assert!(self.out.len() == ranges.len() * cols && self.bias.len() == cols);
        let mut stored = [[0; WIDEST]; ROWS];
        for first_col in (0..cols).step_by(tile_cols) {
            let starts: [*const Line; VECTORS] = std::array::from_fn(|vector| {
                let col = first_col + vector * D::LANES;
                lines[col / PANEL * quads..][..quads].as_ptr().wrapping_byte_add(col % PANEL * QUAD)
            });
            for first_row in (0..ranges.len()).step_by(ROWS) {
                // Rows past the last repeat it, and are not kept.
                let rows: [*const [u8; QUAD]; ROWS] = std::array::from_fn(|row| {
                    left[(first_row + row).min(ranges.len() - 1) * quads..][..quads].as_ptr()
                });
                // SAFETY: each row has `quads` quads and each panel as many lines, in which a vector ends
                // where the line does or before. `stored` is as wide as a tile.
                unsafe {
                    let mut sums = [[D::zero(); VECTORS]; ROWS];
                    for quad in 0..quads {
                        let mut weights = [D::zero(); VECTORS];
                        for vector in 0..VECTORS {
                            weights[vector] = D::load(starts[vector].add(quad).cast());
                        }
                        for row in 0..ROWS {
                            let bytes = D::repeat(*rows[row].add(quad));
                            for vector in 0..VECTORS {
                                sums[row][vector] = D::add_products(sums[row][vector], bytes, weights[vector]);
                            }
                        }
                    }
                    for row in 0..ROWS {
                        for vector in 0..VECTORS {
                            stored[row]
                                .as_mut_ptr()
                                .add(vector * D::LANES)
                                .cast::<D::Vector>()
                                .write_unaligned(sums[row][vector]);
                        }
                    }
                }
                let span = first_col..cols.min(first_col + tile_cols);
                let [scales, bias] = [&scales[span.clone()], &self.bias[span.clone()]];
                let column_sums = &column_sums[span.clone()];
                for ((sums, &[lowest, step]), row) in stored.iter().zip(&ranges[first_row..]).zip(first_row..) {
                    let out = &mut self.out[row * cols..][span.clone()];
                    let finish = |col: usize| {
                        let sum: i32 = sums[col] + D::OFFSET * column_sums[col];
                        scales[col] * (step * sum as f32 + lowest * column_sums[col] as f32) + bias[col]
                    };
                    // A constant length lets the compiler use whole vectors.
                    if out.len() == tile_cols {
                        let values: [f32; WIDEST] =
                            std::array::from_fn(|col| if col < tile_cols { finish(col) } else { 0.0 });
                        out.copy_from_slice(&values[..tile_cols]);
                    } else {
                        out.iter_mut().enumerate().for_each(|(col, out)| *out = finish(col));
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_set_equals_a_plain_loop() {
        for (rows, depth, cols) in [(1, 2, 1), (6, 16, 64), (7, 35, 65), (13, 1536, 17), (5, 384, 150)] {
            // Each row spans 255, so that rounding changes nothing; the largest products lie side by side.
            let mut left =
                Vec::from_iter((0..rows * depth).map(|at| [155.0, 155.0, (at % 251) as f32 - 100.0][at % 3]));
            left.chunks_mut(depth).for_each(|row| row[..2].copy_from_slice(&[-100.0, 155.0]));
            let weight = |at: usize| if at % 16 < 8 { LARGEST_WEIGHT } else { (at * 7 % 127) as i8 - LARGEST_WEIGHT };
            let columns = Vec::from_iter((0..depth * cols).map(weight));
            let scales = Vec::from_iter((0..cols).map(|col| 0.5f32.powi(col as i32 % 3)));
            let bias = Vec::from_iter((0..cols).map(|col| col as f32));
            let right = &PackedInt8::from_columns(&columns, &scales);
            for run in dot::instruction_sets() {
                let mut out = vec![f32::NAN; rows * cols];
                run(Product { left: &left, right, bias: &bias, out: &mut out });
                for (place, &found) in out.iter().enumerate() {
                    let [row, col] = [place / cols, place % cols];
                    let sum: f32 =
                        (0..depth).map(|k| left[row * depth + k] * f32::from(columns[col * depth + k])).sum();
                    assert_eq!(found, scales[col] * sum + bias[col], "{rows} × {depth} × {cols}");
                }
            }
        }
    }
}
