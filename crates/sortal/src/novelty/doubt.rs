//! How much a model's doubt adds to a row's distance. An input of a class that training lacked often lies among the
//! known ones, but between them.

use serde::{Deserialize, Serialize};
use sortal_core::matrix::{Dense, Design};

use super::OodDistance;
use crate::stats::Moments;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Doubt {
    /// The share that each unit of entropy adds.
    weight: f32,
}

fn entropy(probabilities: &[f64]) -> f64 {
    probabilities.iter().filter(|&&share| share > 0.0).map(|share| -share * share.ln()).sum()
}

impl Doubt {
    /// From held-out rows. Doubt gets up to the same spread as the distance has, and little among few classes, where it
    /// mostly says that a row is near their boundary. Such rows would use up the allowance of false alarms.
    pub fn fit(distances: &[OodDistance], probabilities: &Dense<f64>) -> Self {
        /// With so many classes beyond two, it has half of its full weight.
        const HALF_AT: f64 = 10.0;
        /// A model that is never in doubt must not make the least doubt count for much.
        const LEAST_SPREAD: f64 = 0.3;
        let distances: Moments = distances.iter().map(|distance| (distance.abs().into(), 1.0)).collect();
        let doubts: Moments = probabilities.iter_rows().map(|row| (entropy(row), 1.0)).collect();
        let beyond_two = probabilities.cols() as f64 - 2.0;
        let relative_spread = distances.variance().sqrt() / distances.mean().max(1e-9);
        let share = beyond_two.powi(2) / (beyond_two.powi(2) + HALF_AT.powi(2));
        let weight = share * relative_spread / doubts.variance().sqrt().max(LEAST_SPREAD);
        Self { weight: weight as f32 }
    }

    pub fn stretched(self, mut distances: Vec<OodDistance>, probabilities: &Dense<f64>) -> Vec<OodDistance> {
        if self.weight > 0.0 {
            for (distance, row) in distances.iter_mut().zip(probabilities.iter_rows()) {
                *distance *= 1.0 + self.weight * entropy(row) as f32;
            }
        }
        distances
    }
}
