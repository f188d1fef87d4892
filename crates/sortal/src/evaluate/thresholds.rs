//! What each threshold would do, on the held-out training rows that `policy` uses.

use sortal_core::parallel;

use crate::decide::Policy;
use crate::metrics::{Counts, weighted_mean};
use crate::split::HeldOut;

/// The effect of deciding the positive class from one probability on.
pub struct Operating {
    pub threshold: f64,
    /// Rows by true class and decision, the positive class first.
    pub rows: [[usize; 2]; 2],
    /// Precision, recall, specificity and F1, by weight and at the priors.
    pub rates: [f64; 4],
    pub accuracy: f64,
    pub cost: f64,
}

pub struct Thresholds {
    pub positive: usize,
    pub steps: Vec<Operating>,
    /// The step at which the model decides.
    pub current: usize,
}

impl Thresholds {
    /// For a policy of two classes.
    pub fn new(policy: &Policy, held_out: &HeldOut) -> Option<Self> {
        let positive = policy.positive?;
        let held_out = policy.held_out_at_priors(held_out);
        let own = policy.threshold.or(policy.cost_threshold()).unwrap_or(0.5).clamp(1e-9, 1.0 - 1e-9);
        let own: f64 = format!("{own:.5e}").parse().ok()?;
        let ends = [0.001, 0.002, 0.005, 0.995, 0.998, 0.999, own];
        let mut thresholds: Vec<f64> = (1..100).map(|hundredths| f64::from(hundredths) / 100.0).chain(ends).collect();
        thresholds.sort_by(f64::total_cmp);
        thresholds.dedup();
        let step = |&threshold: &f64| {
            let mut rows = [[0; 2]; 2];
            let mut weights = [[0.0; 2]; 2];
            let mut costs = Vec::new();
            let policy = Policy { threshold: Some(threshold), ..policy.clone() };
            for (probabilities, truth, weight) in held_out.iter() {
                let decision = policy.decide(probabilities);
                let [row, column] = [truth, decision].map(|class| usize::from(class != positive));
                rows[row][column] += 1;
                weights[row][column] += weight;
                costs.push(policy.cost(truth, decision));
            }
            let [[hits, misses], [alarms, left]] = weights;
            let total = hits + misses + alarms + left;
            Operating {
                threshold,
                rows,
                rates: Counts { actual: hits + misses, called: hits + alarms, hits }.rates(total),
                accuracy: (hits + left) / total,
                cost: weighted_mean(&costs, &held_out.targets.weights),
            }
        };
        Some(Self {
            positive,
            current: thresholds.iter().position(|&threshold| threshold == own)?,
            steps: parallel::map(thresholds.iter(), step),
        })
    }
}
