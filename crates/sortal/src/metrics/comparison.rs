//! Compares scores of the same rows by log loss.

use foldhash::HashMap;

use crate::split::HeldOut;
use crate::split::Targets;

/// The log loss of each row under the softmax of its scores.
pub fn row_losses(scores: &HeldOut) -> Vec<f64> {
    let mut buffer = vec![0.0; scores.classes()];
    let loss = |(row, label, _): (&[f64], usize, f64)| {
        buffer.copy_from_slice(row);
        crate::stats::softmax(&mut buffer) - row[label]
    };
    scores.iter().map(loss).collect()
}

pub fn weighted_mean(values: &[f64], weights: &[f64]) -> f64 {
    values.iter().zip(weights).map(|(value, weight)| value * weight).sum::<f64>() / weights.iter().sum::<f64>()
}

/// Each row's loss, summed over the heads.
pub fn summed_losses(heads: &[HeldOut]) -> Vec<f64> {
    let by_head = heads.iter().map(row_losses);
    by_head.reduce(|sum, head| sum.iter().zip(head).map(|(a, b)| a + b).collect()).unwrap_or_default()
}

/// By how many standard errors the `challenger`'s losses are lower than the `holder`'s.
pub fn lead(challenger: &[f64], holder: &[f64], targets: &Targets) -> f64 {
    let gains: Vec<f64> = holder.iter().zip(challenger).map(|(holder, challenger)| holder - challenger).collect();
    let mean = weighted_mean(&gains, &targets.weights);
    let mut by_group: HashMap<usize, usize> = HashMap::default();
    let mut deviations = Vec::new();
    for ((gain, weight), &group) in gains.iter().zip(&targets.weights).zip(&*targets.units()) {
        let place = *by_group.entry(group).or_insert(deviations.len());
        deviations.resize(by_group.len(), 0.0);
        deviations[place] += weight * (gain - mean);
    }
    let error = deviations.iter().map(|deviation| deviation * deviation).sum::<f64>().sqrt()
        / targets.weights.iter().sum::<f64>();
    mean / error.max(1e-4)
}
