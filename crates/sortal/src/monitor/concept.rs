//! Whether labels still follow from the inputs as they did.
//!
//! While probabilities are right, a row's log loss is on average their entropy, whichever rows
//! come. New class shares only shift the class biases, so those are fitted to the batch first.

use sortal_core::matrix::Dense;

use super::Worth;
use super::shares::{matching_ratios, reweighed};
use crate::stats::Moments;
use crate::stats::tails::normal_above;

/// Each row's log loss less the loss that its probabilities expected.
pub fn surprises(probabilities: &Dense<f64>, labels: &[u32]) -> Vec<f64> {
    /// Beyond this, one row's surprise would outweigh the rest.
    const LEAST: f64 = 1e-4;
    let surprise = |(row, &label): (&[f64], &u32)| {
        row.iter().map(|p| p * p.max(LEAST).ln()).sum::<f64>() - row[label as usize].max(LEAST).ln()
    };
    reweighed(probabilities, &matching_ratios(probabilities, labels)).iter_rows().zip(labels).map(surprise).collect()
}

/// How much more surprising the batch is than the held-out rows, and the chance of that (Welch's test).
pub fn excess(batch: &[f64], held_out: &[f64], worth: Worth) -> (f64, f64) {
    let moments = |values: &[f64]| values.iter().map(|&value| (value, 1.0)).collect::<Moments>();
    let new = moments(batch);
    let old = moments(held_out);
    // A small batch may have no spread of its own, and is never taken to have less than usual.
    let error = (new.variance().max(old.variance()) / (worth.batch * batch.len() as f64)
        + old.variance() / (worth.reference * held_out.len() as f64))
        .sqrt();
    let excess = new.mean() - old.mean().max(0.0);
    (excess, normal_above(excess / error.max(1e-3)))
}
