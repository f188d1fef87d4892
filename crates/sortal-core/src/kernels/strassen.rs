//! A matrix product in seven products of half the size instead of eight: one level of Strassen's
//! method in Winograd's form (Winograd, 1971, "On multiplication of 2×2 matrices").
//!
//! The left-hand matrix is halved into its even and its odd rows, so a row's result depends only
//! on its pair, however the pairs are shared out. The right-hand sums are made once.

use std::cell::RefCell;

use super::{Packed, Rows, add_scaled, vectorized};

thread_local! {
    /// Kept between products, since clearing it each time would cost a tenth of the gain.
    static SCRATCH: RefCell<Vec<f32>> = const { RefCell::new(Vec::new()) };
}

/// A `depth` × `cols` matrix, both even, as the seven sums of its quarters.
pub struct Strassen {
    half_depth: usize,
    half_cols: usize,
    sums: [Packed; 7],
}

impl Strassen {
    /// The matrix whose columns lie end to end in `values`.
    pub fn from_columns(values: &[f32], depth: usize) -> Self {
        let half_depth = depth / 2;
        let half_cols = values.len() / depth / 2;
        assert_eq!(values.len(), 4 * half_depth * half_cols);
        let (first, second) = values.split_at(values.len() / 2);
        let mut columns = Vec::with_capacity(half_depth * half_cols);
        // The signs of the quarters 11, 21, 12 and 22 in each sum.
        let signs: [[i8; 4]; 7] =
            [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1], [-1, 1, 1, -1], [-1, 0, 1, 0], [1, 0, -1, 1], [0, 0, -1, 1]];
        let sums = signs.map(|signs| {
            let [a, b, c, d] = signs.map(f32::from);
            columns.clear();
            for (first, second) in first.chunks_exact(depth).zip(second.chunks_exact(depth)) {
                let quarters = first.iter().zip(&first[half_depth..]).zip(second.iter().zip(&second[half_depth..]));
                columns.extend(quarters.map(|((p, q), (r, s))| a * p + b * q + c * r + d * s));
            }
            Packed::from_columns(&columns, half_depth)
        });
        Self { half_depth, half_cols, sums }
    }

    /// `out = left · self + bias`, for rows that lie end to end. A last odd row is paired with zeros.
    pub fn multiply(&self, left: &[f32], bias: &[f32], out: &mut [f32]) {
        let depth = self.half_depth;
        let cols = self.half_cols;
        let [b11, b21, b22, minus_t4, t1, t2, t3] = &self.sums;
        let count = left.len() / (2 * depth);
        let even = count.div_ceil(2);
        let odd = count / 2;
        let stride = 4 * cols;
        let odd_rows = out.len().min(2 * cols);
        let quarter = |index: usize, count: usize| Rows {
            values: &left[left.len().min(index * depth)..],
            count,
            stride: 4 * depth,
        };
        SCRATCH.with_borrow_mut(|scratch| {
            scratch.resize(scratch.len().max(even * (4 * depth + cols)), 0.0);
            let (sums, p5) = scratch.split_at_mut(4 * even * depth);
            add_quarters(left, depth, sums);
            let sum = |index: usize, count: usize| Rows { values: &sums[index * even * depth..], count, stride: depth };
            b11.multiply(quarter(0, even), None, out, stride);
            t1.multiply(sum(0, even), None, p5, cols);
            t2.multiply(sum(1, even), None, &mut out[cols..], stride);
            t3.multiply(sum(2, odd), None, &mut out[odd_rows..], stride);
            spread(out, p5, bias);
            b21.add_product(quarter(1, even), out, stride);
            b22.add_product(sum(3, even), &mut out[cols..], stride);
            minus_t4.add_product(quarter(3, odd), &mut out[odd_rows..], stride);
        });
    }
}

/// `target[i] = join(first[i], second[i])`
#[inline(always)]
fn set(target: &mut [f32], first: &[f32], second: &[f32], join: impl Fn(f32, f32) -> f32) {
    target.iter_mut().zip(first).zip(second).for_each(|((target, &a), &b)| *target = join(a, b));
}

/// Fills `sums` with the four sums of quarters of `left`, one after another.
fn add_quarters(left: &[f32], depth: usize, sums: &mut [f32]) {
    let zeros = vec![0.0; 2 * depth];
    let len = sums.len() / 4;
    vectorized(
        #[inline(always)]
        || {
            for (row, pair) in left.chunks(4 * depth).enumerate() {
                let (even, odd) = pair.split_at(2 * depth);
                let (a11, a12) = even.split_at(depth);
                let (a21, a22) = if odd.is_empty() { &zeros } else { odd }.split_at(depth);
                let rows = [0, 1, 2, 3].map(|sum| sum * len + row * depth..sum * len + (row + 1) * depth);
                let [s1, s2, s3, s4] = sums.get_disjoint_mut(rows).expect("each sum has its own place");
                set(s1, a21, a22, |a, b| a + b);
                set(s2, s1, a11, |a, b| a - b);
                set(s3, a11, a21, |a, b| a - b);
                set(s4, a12, s2, |a, b| a - b);
            }
        },
    );
}

/// Adds the bias, and the products that several quarters share. The first three quarters of `out`
/// hold the products 1, 6 and 7.
fn spread(out: &mut [f32], p5: &[f32], bias: &[f32]) {
    let cols = bias.len() / 2;
    vectorized(
        #[inline(always)]
        || {
            for (pair, p5) in out.chunks_mut(4 * cols).zip(p5.chunks_exact(cols)) {
                let (even, odd) = pair.split_at_mut(2 * cols);
                let (c11, c12) = even.split_at_mut(cols);
                add_scaled(c12, 1.0, c11);
                if let Some((c21, c22)) = odd.split_at_mut_checked(cols) {
                    add_scaled(c21, 1.0, c12);
                    set(c22, c21, p5, |a, b| a + b);
                }
                add_scaled(c12, 1.0, p5);
                add_scaled(even, 1.0, bias);
                add_scaled(odd, 1.0, bias);
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_a_plain_loop() {
        for (rows, depth, cols) in [(1, 2, 2), (2, 6, 4), (7, 34, 70), (12, 128, 64), (25, 10, 150)] {
            // Small whole numbers, so that every order of summing is exact.
            let values = |len: usize, period: usize| (0..len).map(|i| (i % period) as f32 - 3.0).collect::<Vec<_>>();
            let left = values(rows * depth, 7);
            let columns = values(depth * cols, 11);
            let bias = values(cols, 13);
            let mut out = vec![f32::NAN; rows * cols];
            Strassen::from_columns(&columns, depth).multiply(&left, &bias, &mut out);
            for (place, &found) in out.iter().enumerate() {
                let row = place / cols;
                let col = place % cols;
                let sum: f32 = (0..depth).map(|k| left[row * depth + k] * columns[col * depth + k]).sum();
                assert_eq!(found, sum + bias[col]);
            }
        }
    }
}
