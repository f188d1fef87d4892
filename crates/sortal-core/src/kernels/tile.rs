//! The innermost loop of an f32 matrix product: a few rows by one panel, held in registers.

use rten_simd::Isa;
use rten_simd::ops::{BitOps, NumOps};

pub const TILE_ROWS: usize = 6;
/// With fewer rows, the additions of a tile wait for each other.
const FEWEST_ROWS: usize = 4;
/// The f32 in a cache line.
pub const LINE: usize = 16;

/// AVX2 has 16 vector registers, which hold a tile two vectors wide; the others have 32.
#[inline(always)]
pub fn panel_width(lanes: usize) -> usize {
    if lanes == 8 { 2 * lanes } else { 4 * lanes }
}

/// The rows of the next tile, when `rest` are left.
#[inline(always)]
pub fn next_rows(rest: usize) -> usize {
    if (TILE_ROWS + 1..TILE_ROWS + FEWEST_ROWS).contains(&rest) { FEWEST_ROWS } else { rest.min(TILE_ROWS) }
}

pub struct Tile {
    pub left: *const f32,
    /// From one row to the next, and from one value of a row to the next.
    pub left_stride: usize,
    pub left_step: usize,
    pub right: *const f32,
    /// Weights that a later tile needs: fetched from memory meanwhile, never read.
    pub upcoming: *const f32,
    /// The rows that the sums start from, and their stride.
    pub start: Option<(*const f32, usize)>,
    pub out: *mut f32,
    pub out_stride: usize,
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
}

impl Tile {
    /// # Safety
    /// `left` must hold `rows` × `depth` values, `start` and `out` `rows` × `cols`, and `right`
    /// `depth` panel rows.
    #[inline(always)]
    pub unsafe fn run<I: Isa>(&self, isa: I) {
        // SAFETY: as for this function.
        unsafe {
            match self.rows {
                TILE_ROWS => self.compute_rows::<I, TILE_ROWS>(isa),
                ..=FEWEST_ROWS => self.compute_rows::<I, FEWEST_ROWS>(isa),
                _ => self.compute_rows::<I, { TILE_ROWS - 1 }>(isa),
            }
        }
    }

    /// # Safety
    /// As for [`Self::run`].
    #[inline(always)]
    unsafe fn compute_rows<I: Isa, const ROWS: usize>(&self, isa: I) {
        let lanes = isa.f32().len();
        // SAFETY: as for this function. A tile is no wider than a panel; saying so spares code.
        unsafe {
            match self.cols.min(panel_width(lanes)).div_ceil(lanes) {
                ..=1 => self.compute::<I, ROWS, 1>(isa),
                2 => self.compute::<I, ROWS, 2>(isa),
                3 => self.compute::<I, ROWS, 3>(isa),
                _ => self.compute::<I, ROWS, 4>(isa),
            }
        }
    }

    /// # Safety
    /// As for [`Self::run`], and `VECTORS` must be the fewest vectors that cover `cols`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds keep the sums in registers")]
    unsafe fn compute<I: Isa, const ROWS: usize, const VECTORS: usize>(&self, isa: I) {
        let ops = isa.f32();
        let lanes = ops.len();
        let last_lanes = self.cols - (VECTORS - 1) * lanes;
        let mask = ops.first_n_mask(last_lanes);
        let mut sums = [[ops.zero(); VECTORS]; ROWS];
        let mut left = [self.left; ROWS];
        // SAFETY: rows past the last repeat it and are not stored; a partial vector is masked.
        unsafe {
            for row in 0..ROWS {
                let source_row = row.min(self.rows - 1);
                left[row] = self.left.add(source_row * self.left_stride);
                let Some((start, stride)) = self.start else { continue };
                for vector in 0..VECTORS {
                    let at = start.add(source_row * stride + vector * lanes);
                    let whole = vector + 1 < VECTORS || last_lanes == lanes;
                    sums[row][vector] = if whole { ops.load_ptr(at) } else { ops.load_ptr_mask(at, mask) };
                }
            }
            for step in 0..self.depth {
                ops.prefetch(self.upcoming.wrapping_add(step * (LINE / 4)));
                let mut right = [ops.zero(); VECTORS];
                for vector in 0..VECTORS {
                    right[vector] = ops.load_ptr(self.right.add(step * panel_width(lanes) + vector * lanes));
                }
                for row in 0..ROWS {
                    let factor = ops.splat(*left[row].add(step * self.left_step));
                    for vector in 0..VECTORS {
                        sums[row][vector] = ops.mul_add(factor, right[vector], sums[row][vector]);
                    }
                }
            }
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    if row < self.rows {
                        let at = self.out.add(row * self.out_stride + vector * lanes);
                        if vector + 1 < VECTORS || last_lanes == lanes {
                            ops.store_ptr(sums[row][vector], at);
                        } else {
                            ops.store_ptr_mask(sums[row][vector], at, mask);
                        }
                    }
                }
            }
        }
    }
}
