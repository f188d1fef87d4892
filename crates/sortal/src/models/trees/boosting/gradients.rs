//! The first and second derivatives of the log loss with respect to one class's scores.

use sortal_core::kernels::{exp, vectorized};
use sortal_core::parallel;

use super::histogram::Sums;

/// Sums are taken block by block, so that they do not depend on the threads.
const BLOCK_ROWS: usize = 16_384;

/// For each column of `scores`, each row's probability. Of two classes only the second has a column, less the first's score.
pub fn probabilities(scores: &[&[f64]], out: &mut [&mut Vec<f32>]) {
    let rows = scores[0].len();
    out.iter_mut().for_each(|column| column.resize(rows, 0.0));
    let mut blocks = Vec::from_iter((0..rows).step_by(BLOCK_ROWS).map(|first| (first, Vec::new())));
    for column in out {
        blocks.iter_mut().zip(column.chunks_mut(BLOCK_ROWS)).for_each(|((_, parts), part)| parts.push(part));
    }
    let is_binary = scores.len() == 1;
    parallel::map(blocks, |(first, mut parts)| {
        vectorized(
            #[inline(always)]
            || {
                let mut tops = vec![if is_binary { 0.0 } else { f64::MIN }; parts[0].len()];
                for scores in scores {
                    tops.iter_mut()
                        .zip(&scores[first..])
                        .for_each(|(top, &score)| *top = if score > *top { score } else { *top });
                }
                let mut totals = Vec::from_iter(tops.iter().map(|&top| -top as f32));
                if is_binary {
                    exp(&mut totals)
                } else {
                    totals.fill(0.0)
                }
                for (part, scores) in parts.iter_mut().zip(scores) {
                    part.iter_mut()
                        .zip(&scores[first..])
                        .zip(&tops)
                        .for_each(|((out, score), top)| *out = ((score - top) as f32).max(-45.0));
                    exp(part);
                    totals.iter_mut().zip(&**part).for_each(|(total, own)| *total += own);
                }
                parts.iter_mut().for_each(|part| part.iter_mut().zip(&totals).for_each(|(own, total)| *own /= total));
            },
        )
    });
}

/// One class's view of the rows.
pub struct Derivatives<'a> {
    pub probabilities: &'a [f32],
    pub labels: &'a [u32],
    pub class: u32,
    pub weights: &'a [f32],
}

/// The power of two in which a total comes to at most 2³⁰ units. Whole numbers are then exact.
pub fn unit(total: f64) -> f64 {
    (total.max(1e-20).log2().ceil() - 30.0).exp2()
}

#[inline(always)]
fn derivatives(probability: f32, is_own: bool, weight: f32) -> [f32; 2] {
    [weight * (probability - f32::from(is_own)), weight * probability * (1.0 - probability)]
}

impl Derivatives<'_> {
    #[inline(always)]
    fn from(&self, first: usize) -> impl Iterator<Item = [f32; 2]> {
        let end = self.labels.len().min(first + BLOCK_ROWS);
        let rows = self.probabilities[first..end].iter().zip(&self.labels[first..end]).zip(&self.weights[first..end]);
        rows.map(|((&probability, &label), &weight)| derivatives(probability, label == self.class, weight))
    }

    /// The exact sums of some rows.
    pub fn sums(&self, rows: &[u32]) -> [f64; 2] {
        let of_row = |&row: &u32| {
            derivatives(
                self.probabilities[row as usize],
                self.labels[row as usize] == self.class,
                self.weights[row as usize],
            )
        };
        rows.iter().map(of_row).fold([0.0; 2], |[g, h], own| [g + f64::from(own[0]), h + f64::from(own[1])])
    }

    /// Writes each row's `sizes` with its derivatives in whole units, and returns the units of the derivatives.
    pub fn quantise(&self, sizes: &[i32], samples: &mut Vec<Sums>) -> [f64; 2] {
        let sizes_in = |first: usize| self.from(first).fold([0.0f32; 2], |[g, h], own| [g + own[0].abs(), h + own[1]]);
        let blocks = parallel::map((0..sizes.len()).step_by(BLOCK_ROWS), sizes_in);
        let units = [0, 1].map(|part| unit(blocks.iter().map(|block| f64::from(block[part])).sum()));
        let factors = units.map(|unit| unit.recip() as f32);
        samples.resize(sizes.len(), Sums::default());
        parallel::map(samples.chunks_mut(BLOCK_ROWS).enumerate(), |(block, samples)| {
            let first = block * BLOCK_ROWS;
            vectorized(
                #[inline(always)]
                || {
                    for ((sample, [g, h]), &size) in samples.iter_mut().zip(self.from(first)).zip(&sizes[first..]) {
                        *sample = Sums([size, rounded(g * factors[0]), rounded(h * factors[1]), 0]);
                    }
                },
            )
        });
        units
    }
}

/// Adding 1.5 · 2⁵² leaves the nearest whole number in the lowest bits. Unlike a cast, that is one vector instruction.
#[inline(always)]
fn rounded(value: f32) -> i32 {
    (f64::from(value) + 6_755_399_441_055_744.0).to_bits() as i32
}
