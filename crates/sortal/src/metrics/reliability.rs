//! Whether a stated confidence is the share of rows that turn out right.

use serde::{Deserialize, Serialize};
use sortal_core::matrix::Dense;

use super::shares::ByGroup;
use super::weighted_mean;
use crate::split::Targets;
use crate::stats::{Estimate, argmax};

const BINS: usize = 15;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reliability {
    pub bins: Vec<ReliabilityBin>,
    /// The calibration error that perfect probabilities would show on this many rows.
    pub ece_if_calibrated: f64,
}

/// The rows whose likeliest class has about the same probability.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReliabilityBin {
    pub confidence: f64,
    pub accuracy: Estimate,
    pub rows: usize,
}

pub struct Binned {
    /// Each row's likeliest class and its probability.
    tops: Vec<(u32, f64)>,
    /// Each row's sum of squared probabilities.
    pub squares: Vec<f64>,
}

impl Reliability {
    /// One diagram for the answers of all heads.
    pub(crate) fn of<'a>(heads: impl Iterator<Item = (&'a Targets, &'a Dense<f64>)>) -> Self {
        let mut all = Targets::default();
        let mut binned = Binned { tops: Vec::new(), squares: Vec::new() };
        for (targets, probabilities) in heads {
            all.extend(targets);
            binned.tops.extend(Binned::new(probabilities).tops);
        }
        binned.diagram(&all)
    }
}

fn bin_of(confidence: f64) -> usize {
    ((confidence * BINS as f64) as usize).min(BINS - 1)
}

impl Binned {
    pub fn new(probabilities: &Dense<f64>) -> Self {
        Self {
            tops: probabilities.iter_rows().map(|row| (argmax(row) as u32, row[argmax(row)])).collect(),
            squares: probabilities.iter_rows().map(|row| row.iter().map(|p| p * p).sum()).collect(),
        }
    }

    /// The expected calibration error over bins of equal width (Guo et al., 2017).
    pub fn calibration_error(&self, labels: &[u32], weights: &[f64]) -> f64 {
        let mut gaps = [0.0; BINS];
        for ((&(class, confidence), &label), weight) in self.tops.iter().zip(labels).zip(weights) {
            gaps[bin_of(confidence)] += weight * (f64::from(class == label) - confidence);
        }
        gaps.iter().map(|gap| gap.abs()).sum::<f64>() / weights.iter().sum::<f64>()
    }

    pub fn diagram(&self, targets: &Targets) -> Reliability {
        let by_group = ByGroup::new(targets);
        let mut bins = Vec::new();
        let mut noise = 0.0;
        for bin in 0..BINS {
            let is_inside = |row: usize| bin_of(self.tops[row].1) == bin;
            let inside = (0..self.tops.len()).filter(|&row| is_inside(row));
            let (confidences, weights): (Vec<f64>, Vec<f64>) =
                inside.map(|row| (self.tops[row].1, targets.weights[row])).unzip();
            if !weights.is_empty() {
                let variance: f64 =
                    confidences.iter().zip(&weights).map(|(p, weight)| weight * weight * p * (1.0 - p)).sum();
                noise += (variance * std::f64::consts::FRAC_2_PI).sqrt();
                let accuracy = by_group.share(|row| is_inside(row).then(|| self.tops[row].0 == targets.labels[row]));
                bins.push(ReliabilityBin {
                    confidence: weighted_mean(&confidences, &weights),
                    accuracy,
                    rows: weights.len(),
                });
            }
        }
        Reliability { bins, ece_if_calibrated: noise / targets.weights.iter().sum::<f64>() }
    }
}
