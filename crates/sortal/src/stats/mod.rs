//! Summaries, intervals and the few functions that turn scores into probabilities.

pub mod classes;
pub mod eigen;
mod interval;
mod moments;
pub mod neighbours;
pub mod scatter;
pub mod tails;

pub use interval::{Estimate, Z_95, few_groups_widening};
pub use moments::Moments;
pub use sortal_core::kernels::softmax;

/// One class's linear score less another's.
pub struct Contrast {
    pub weights: Vec<f64>,
    pub intercept: f64,
    /// For each weight, a bound on its standard error.
    pub errors: Option<Vec<f64>>,
}

/// How many rows of equally common classes give a mean over the classes as precise as classes of these sizes do.
pub fn balanced_size(sizes: &[f64]) -> f64 {
    (sizes.len() as f64).powi(2) / sizes.iter().map(|size| size.recip()).sum::<f64>()
}

pub fn sigmoid(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

/// `ln(1 + exp(score))`, without overflow.
pub fn softplus(score: f64) -> f64 {
    score.max(0.0) + (-score.abs()).exp().ln_1p()
}

/// The index of the first largest value.
pub fn argmax(values: &[f64]) -> usize {
    (1..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}

/// The total weight of each of `classes`.
pub fn class_totals(labels: &[u32], weights: &[f64], classes: usize) -> Vec<f64> {
    let mut totals = vec![0.0; classes];
    labels.iter().zip(weights).for_each(|(&label, weight)| totals[label as usize] += weight);
    totals
}

/// Shifts scores so that they are the logarithms of probabilities.
pub fn log_softmax(scores: &mut [f64]) {
    let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let log_sum = scores.iter().map(|score| (score - top).exp()).sum::<f64>().ln();
    scores.iter_mut().for_each(|score| *score = *score - top - log_sum);
}

/// Multiplies probabilities by `ratios`, and makes them add up to 1 again.
pub fn reweigh(probabilities: &mut [f64], ratios: &[f64]) {
    probabilities.iter_mut().zip(ratios).for_each(|(p, ratio)| *p *= ratio);
    let total: f64 = probabilities.iter().sum();
    probabilities.iter_mut().for_each(|p| *p /= total);
}
