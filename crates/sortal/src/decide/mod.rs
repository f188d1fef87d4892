//! From probabilities to decisions.

mod costs;

use serde::{Deserialize, Serialize};
use sortal_core::{Error, Result};

pub use costs::Costs;

use crate::data::scores::HeldOut;
use crate::stats::argmax;

/// How a model decides.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// The cost of each decision (column) for each true class (row). Without it every mistake costs 1.
    pub costs: Option<Vec<Vec<f64>>>,
    /// Of two classes: the one that is decided from this probability on, whatever the costs.
    pub threshold: Option<(usize, f64)>,
}

impl Policy {
    /// Costs under which every class matters equally, given the weight that makes it so.
    pub(crate) fn balancing(class_weights: &[f64]) -> Self {
        let row = |(truth, &weight): (usize, &f64)| {
            (0..class_weights.len()).map(|decision| if decision == truth { 0.0 } else { weight }).collect()
        };
        Self { costs: Some(class_weights.iter().enumerate().map(row).collect()), threshold: None }
    }

    /// For one label among several: the threshold with the best F1. For calibrated probabilities
    /// that is half the best F1 (Lipton et al., 2014), which is far steadier than the best cut itself.
    pub(crate) fn for_f1(probabilities: &HeldOut) -> Self {
        let mut rows: Vec<(f64, f64, f64)> =
            probabilities.iter().map(|(row, label, weight)| (row[1], label as f64 * weight, weight)).collect();
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (actual, mut hits, mut called, mut best) = (rows.iter().map(|row| row.1).sum::<f64>(), 0.0, 0.0, 0.0f64);
        for (_, hit, weight) in rows {
            (hits, called) = (hits + hit, called + weight);
            best = best.max(2.0 * hits / (actual + called));
        }
        // A label that can hardly be learned would otherwise be given to nearly every row.
        Self { costs: None, threshold: Some((1, (best / 2.0).max(0.25))) }
    }

    pub(crate) fn check(&self, classes: usize) -> Result<()> {
        let is_square = |costs: &Vec<Vec<f64>>| costs.len() == classes && costs.iter().all(|row| row.len() == classes);
        Error::unless_sound(
            self.costs.as_ref().is_none_or(is_square)
                && self.threshold.is_none_or(|(class, _)| class < 2 && classes == 2),
            "the costs and the classes",
        )
    }

    pub(crate) fn cost(&self, truth: usize, decision: usize) -> f64 {
        self.costs.as_ref().map_or(f64::from(truth != decision), |costs| costs[truth][decision])
    }

    pub(crate) fn decide(&self, probabilities: &[f64]) -> usize {
        match self.threshold {
            Some((positive, threshold)) if probabilities[positive] >= threshold => positive,
            Some((positive, _)) => 1 - positive,
            None => self.cheapest(probabilities),
        }
    }

    /// The decision of least expected cost; among equals, the likeliest class.
    pub(crate) fn cheapest(&self, probabilities: &[f64]) -> usize {
        let likeliest = argmax(probabilities);
        let Some(costs) = &self.costs else { return likeliest };
        let mut expected = vec![0.0; probabilities.len()];
        costs
            .iter()
            .zip(probabilities)
            .for_each(|(costs, &p)| sortal_core::kernels::add_scaled(&mut expected, p, costs));
        let order = |&a: &usize, &b: &usize| {
            expected[a].total_cmp(&expected[b]).then(probabilities[b].total_cmp(&probabilities[a]))
        };
        (0..expected.len()).min_by(order).unwrap_or(likeliest)
    }

    /// Of two classes: the probability above which `positive` is decided.
    pub(crate) fn cost_threshold(&self, positive: usize) -> Option<f64> {
        let regret = |truth: usize| self.cost(truth, 1 - truth) - self.cost(truth, truth);
        let (false_alarm, miss) = (regret(1 - positive), regret(positive));
        (false_alarm > 0.0 && miss > 0.0).then(|| false_alarm / (false_alarm + miss))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_classes_are_cut_at_the_ratio_of_their_costs() {
        let policy = Policy { costs: Some(vec![vec![0.0, 1.0], vec![5.0, 0.0]]), ..Policy::default() };
        assert_eq!(policy.cost_threshold(1), Some(1.0 / 6.0));
        assert_eq!([0.166, 0.167].map(|p| policy.decide(&[1.0 - p, p])), [0, 1]);
    }

    #[test]
    fn the_cheapest_decision_may_be_the_least_likely_class() {
        let policy = Policy {
            costs: Some(vec![vec![0.0, 1.0, 9.0], vec![1.0, 0.0, 1.0], vec![9.0, 1.0, 0.0]]),
            ..Policy::default()
        };
        assert_eq!(policy.decide(&[0.5, 0.1, 0.4]), 1);
    }
}
