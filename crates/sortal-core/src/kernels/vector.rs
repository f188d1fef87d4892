//! Operations on vectors. Sums run in a fixed order, so threads never change a result.

use rayon::prelude::*;

use super::vectorized;
use crate::matrix::Real;

const LANES: usize = 32;
/// Products are summed in the elements' own precision over this many, and in f64 beyond.
const RUN: usize = 2048;
/// What one thread takes at a time.
const CHUNK: usize = 1 << 16;

pub fn dot<T: Real>(a: &[T], b: &[T]) -> f64 {
    sum_of_pairs(a, b, |a, b| a * b)
}

/// The sum of absolute differences.
pub fn manhattan(a: &[f32], b: &[f32]) -> f64 {
    sum_of_pairs(a, b, |a, b| (a - b).abs())
}

pub fn squared_distance(a: &[f32], b: &[f32]) -> f64 {
    sum_of_pairs(a, b, |a, b| (a - b) * (a - b))
}

fn sum_of_pairs<T: Real>(a: &[T], b: &[T], term: impl Fn(T, T) -> T) -> f64 {
    assert_eq!(a.len(), b.len());
    vectorized(
        #[inline(always)]
        || {
            let mut total = 0.0;
            for (a, b) in a.chunks(RUN).zip(b.chunks(RUN)) {
                let (a, a_rest) = a.as_chunks::<LANES>();
                let (b, b_rest) = b.as_chunks::<LANES>();
                let mut lanes = [T::ZERO; LANES];
                for (a, b) in a.iter().zip(b) {
                    for lane in 0..LANES {
                        lanes[lane] += term(a[lane], b[lane]);
                    }
                }
                if !a.is_empty() {
                    total += lanes.iter().map(|sum| sum.wide()).sum::<f64>();
                }
                total += a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b).wide()).sum::<f64>();
            }
            total
        },
    )
}

/// Replaces each value by its exponential.
pub fn exp(values: &mut [f32]) {
    rten_simd::SimdUnaryOp::map_mut(&rten_vecmath::Exp {}, values);
}

/// `target += factor * source`
#[inline(always)]
pub fn add_scaled<T: Real>(target: &mut [T], factor: T, source: &[T]) {
    for (target, &source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}

pub fn par_dot<T: Real>(a: &[T], b: &[T]) -> f64 {
    if a.len() <= CHUNK {
        return dot(a, b);
    }
    let parts: Vec<f64> = a.par_chunks(CHUNK).zip(b.par_chunks(CHUNK)).map(|(a, b)| dot(a, b)).collect();
    parts.iter().sum()
}

/// `target[i] = update(target[i], source[i])`
pub fn par_update<T: Real>(target: &mut [T], source: &[T], update: impl Fn(T, T) -> T + Sync) {
    assert_eq!(target.len(), source.len());
    let run = |(target, source): (&mut [T], &[T])| {
        vectorized(
            #[inline(always)]
            || {
                for (target, &source) in target.iter_mut().zip(source) {
                    *target = update(*target, source);
                }
            },
        )
    };
    if target.len() <= CHUNK {
        return run((target, source));
    }
    target.par_chunks_mut(CHUNK).zip(source.par_chunks(CHUNK)).for_each(run);
}

/// `target += factor * source`
pub fn par_add_scaled<T: Real>(target: &mut [T], factor: f64, source: &[T]) {
    let factor = T::narrow(factor);
    par_update(target, source, |target, source| target + factor * source);
}

/// Scales `values` to length 1; zeros stay zeros.
pub fn unit_length(values: &mut [f32]) {
    let length = dot(values, values).sqrt() as f32;
    if length > 0.0 {
        values.iter_mut().for_each(|value| *value /= length);
    }
}

/// The transpose of a matrix whose rows of `cols` values lie end to end.
pub fn transposed(values: &[f32], cols: usize) -> Vec<f32> {
    const SIDE: usize = 4;
    let rows = values.len() / cols;
    let mut out = vec![0.0; values.len()];
    let whole_rows = rows - rows % SIDE;
    let whole_cols = cols - cols % SIDE;
    // Small squares go through registers.
    for (block, source) in values.chunks_exact(SIDE * cols).enumerate() {
        let [a, b, c, d] = [0, 1, 2, 3].map(|row| source[row * cols..][..cols].as_chunks::<SIDE>().0);
        for ((((a, b), c), d), out) in a.iter().zip(b).zip(c).zip(d).zip(out.chunks_exact_mut(SIDE * rows)) {
            for col in 0..SIDE {
                out[col * rows + block * SIDE..][..SIDE].copy_from_slice(&[a[col], b[col], c[col], d[col]]);
            }
        }
    }
    for row in 0..rows {
        for col in if row < whole_rows { whole_cols } else { 0 }..cols {
            out[col * rows + row] = values[row * cols + col];
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_operations_equal_plain_loops() {
        for len in [0, 1, 33, RUN + 5, 2 * CHUNK + 7] {
            let a: Vec<f64> = (0..len).map(|i| (i % 13) as f64 - 6.0).collect();
            let b: Vec<f64> = (0..len).map(|i| (i % 7) as f64).collect();
            assert_eq!(par_dot(&a, &b), a.iter().zip(&b).map(|(a, b)| a * b).sum::<f64>());
            let mut sum = a.clone();
            par_add_scaled(&mut sum, 2.0, &b);
            assert!((0..len).all(|i| sum[i] == a[i] + 2.0 * b[i]));
        }
    }
}
