//! A model that was picked among many may only have been lucky. Its probabilities are averaged with the
//! class shares, by how likely each makes the held-out labels (Bayesian model averaging).

use serde::{Deserialize, Serialize};
use sortal_core::matrix::Dense;

use super::LEAST_PROBABILITY;
use crate::metrics::{lead, weighted_mean};
use crate::split::HeldOut;
use crate::stats::sigmoid;

/// The odds against a model before its held-out rows are seen.
const PRIOR_ODDS: f64 = 8.0;
/// Outer folds share their training rows, so their evidence counts for this share.
const NESTED_WORTH: f64 = 0.6;

#[derive(Clone, Serialize, Deserialize)]
pub struct Hedge {
    /// The model's part in the average.
    trust: f64,
    shares: Vec<f64>,
}

impl Hedge {
    /// None if the model is all but sure to have learned something. The `nested` probabilities are those of the whole choice of model.
    pub fn fit(probabilities: &HeldOut, nested: Option<&HeldOut>) -> Option<Self> {
        let shares = shares(probabilities);
        let nested = nested.map_or(f64::INFINITY, |nested| NESTED_WORTH * evidence(nested, &shares));
        // A sliver of trust keeps the ranking of the rows.
        let trust = sigmoid(evidence(probabilities, &shares).min(nested) - PRIOR_ODDS.ln()).max(0.01);
        (trust < 0.98).then_some(Self { trust, shares })
    }

    pub fn fits(&self, classes: usize) -> bool {
        self.shares.len() == classes && self.shares.iter().chain([&self.trust]).all(|share| (0.0..=1.0).contains(share))
    }

    pub fn apply(&self, mut probabilities: Dense<f64>) -> Dense<f64> {
        for row in probabilities.iter_rows_mut() {
            for (probability, share) in row.iter_mut().zip(&self.shares) {
                *probability = self.trust * *probability + (1.0 - self.trust) * share;
            }
        }
        probabilities
    }
}

/// Drawn towards equal shares as far as chance explains their differences (James and Stein, 1961).
fn shares(rows: &HeldOut) -> Vec<f64> {
    let even = (rows.classes() as f64).recip();
    let totals = rows.targets.class_totals(rows.classes());
    let total: f64 = totals.iter().sum();
    let independent: f64 = rows.targets.independent_sizes(rows.classes()).iter().sum();
    let chi_square = independent * totals.iter().map(|own| (own / total - even).powi(2) / even).sum::<f64>();
    // In time the shares wander, too.
    let by_chance = (rows.classes() - 1) as f64 * if rows.targets.times.is_empty() { 1.0 } else { 4.0 };
    let kept = (1.0 - by_chance / chi_square).max(0.0);
    totals.iter().map(|own| (even + kept * (own / total - even)).max(LEAST_PROBABILITY)).collect()
}

/// The log of the Bayes factor against the class shares.
fn evidence(probabilities: &HeldOut, shares: &[f64]) -> f64 {
    let targets = &probabilities.targets;
    let losses: Vec<f64> = probabilities.iter().map(|(row, label, _)| -row[label].ln()).collect();
    let guessing: Vec<f64> = targets.labels.iter().map(|&label| -shares[label as usize].ln()).collect();
    let gain = weighted_mean(&guessing, &targets.weights) - weighted_mean(&losses, &targets.weights);
    // For a weak signal in independent rows the two agree. The second heeds dependence among the rows.
    let lead = lead(&losses, &guessing, targets);
    (gain * targets.representatives().len() as f64).min(2.0 * lead * lead.abs())
}
