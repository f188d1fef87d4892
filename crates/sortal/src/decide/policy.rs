use serde::{Deserialize, Serialize};
use sortal_core::kernels::add_scaled;
use sortal_core::matrix::Dense;
use sortal_core::{Error, Result};

use super::{Goal, Promise};
use crate::split::HeldOut;
use crate::stats::argmax;

/// How one head turns probabilities into a decision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// Each class's share of the training rows.
    pub shares: Vec<f64>,
    /// Each class's share where the model is used, if that differs.
    pub priors: Option<Vec<f64>>,
    /// Of two classes, the one that is looked for.
    pub positive: Option<usize>,
    /// The cost of each decision (column) for each true class (row). Without it every mistake costs 1.
    pub costs: Option<Vec<Vec<f64>>>,
    /// Whether the costs follow from the class shares, and so move with the priors.
    pub is_balanced: bool,
    /// The positive class is decided from this probability on, whatever the costs.
    pub threshold: Option<f64>,
    /// A decision that is expected to cost more than this is unsure.
    pub abstain_cost: Option<f64>,
    pub promises: Vec<Promise>,
}

/// What a policy makes of one row's probabilities.
#[derive(Clone, Debug, Default)]
pub struct Ruling {
    pub decision: usize,
    pub is_unsure: bool,
    /// The classes that cannot be ruled out, likeliest first; empty without a coverage.
    pub set: Vec<usize>,
}

impl Policy {
    /// The likeliest class, for classes of these total weights.
    pub fn new(totals: &[f64]) -> Self {
        let shares = totals.iter().map(|total| total / totals.iter().sum::<f64>()).collect();
        // The rarer of two classes is usually the one that people are looking for.
        Self { shares, positive: (totals.len() == 2).then(|| usize::from(totals[1] <= totals[0])), ..Self::default() }
    }

    /// Sets the costs under which every class matters equally.
    pub fn balance(&mut self) {
        let classes = self.shares.len();
        let miss = |share: f64| if share > 0.0 { (share * classes as f64).recip() } else { 1.0 };
        let row = |(truth, &share): (usize, &f64)| {
            (0..classes).map(|decision| if decision == truth { 0.0 } else { miss(share) }).collect()
        };
        (self.costs, self.is_balanced) = (Some(self.expected_shares().iter().enumerate().map(row).collect()), true);
    }

    /// For one label among several: the threshold with the best F1. For calibrated probabilities
    /// that is half the best F1 (Lipton et al., 2014), which is far steadier than the best cut itself.
    pub fn aim_at_f1(&mut self, probabilities: &HeldOut) {
        let mut rows: Vec<(f64, f64, f64)> =
            probabilities.iter().map(|(row, label, weight)| (row[1], label as f64 * weight, weight)).collect();
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        let actual = rows.iter().map(|row| row.1).sum::<f64>();
        let mut hits = 0.0;
        let mut called = 0.0;
        let mut best = 0.0f64;
        for (_, hit, weight) in rows {
            (hits, called) = (hits + hit, called + weight);
            best = best.max(2.0 * hits / (actual + called));
        }
        // A label that can hardly be learned would otherwise be given to nearly every row.
        self.threshold = Some((best / 2.0).max(0.25));
    }

    pub fn check(&self, classes: usize) -> Result<()> {
        let is_square = |costs: &Vec<Vec<f64>>| costs.len() == classes && costs.iter().all(|row| row.len() == classes);
        let lists_fit =
            self.shares.len() == classes && self.priors.as_ref().is_none_or(|priors| priors.len() == classes);
        let positive_fits = self.positive.is_some() == (classes == 2) && self.positive < Some(2);
        Error::unless_sound(
            self.costs.as_ref().is_none_or(is_square) && lists_fit && positive_fits,
            "the decision rules and the classes",
        )
    }

    pub fn promise(&self, goal: Goal) -> Option<&Promise> {
        self.promises.iter().find(|promise| promise.goal == goal)
    }

    /// The class shares that the model expects to meet.
    pub fn expected_shares(&self) -> &[f64] {
        self.priors.as_ref().unwrap_or(&self.shares)
    }

    /// How much commoner each class is in use than in training.
    fn prior_ratios(&self) -> Option<Vec<f64>> {
        Some(
            self.priors
                .as_ref()?
                .iter()
                .zip(&self.shares)
                .map(|(prior, share)| prior.max(1e-9) / share.max(1e-12))
                .collect(),
        )
    }

    /// Probabilities at the training shares, as they are at the priors.
    pub fn at_priors(&self, mut probabilities: Dense<f64>) -> Dense<f64> {
        if let Some(ratios) = self.prior_ratios() {
            probabilities.iter_rows_mut().for_each(|row| crate::stats::reweigh(row, &ratios));
        }
        probabilities
    }

    /// Held-out probabilities and weights as they would be at the priors.
    pub fn held_out_at_priors(&self, held_out: &HeldOut) -> HeldOut {
        let mut moved = held_out.with_values(self.at_priors(held_out.values.clone()));
        if let Some(ratios) = self.prior_ratios() {
            moved
                .targets
                .weights
                .iter_mut()
                .zip(&held_out.targets.labels)
                .for_each(|(weight, &label)| *weight *= ratios[label as usize]);
        }
        moved
    }

    pub fn cost(&self, truth: usize, decision: usize) -> f64 {
        self.costs.as_ref().map_or(f64::from(truth != decision), |costs| costs[truth][decision])
    }

    pub fn expected_cost(&self, probabilities: &[f64], decision: usize) -> f64 {
        probabilities.iter().enumerate().map(|(truth, p)| p * self.cost(truth, decision)).sum()
    }

    pub fn decide(&self, probabilities: &[f64]) -> usize {
        match self.positive.zip(self.threshold) {
            Some((positive, threshold)) if probabilities[positive] >= threshold => positive,
            Some((positive, _)) => 1 - positive,
            None => self.cheapest(probabilities),
        }
    }

    /// The decision of least expected cost; among equals, the likeliest class.
    pub fn cheapest(&self, probabilities: &[f64]) -> usize {
        let likeliest = argmax(probabilities);
        let Some(costs) = &self.costs else { return likeliest };
        let mut expected = vec![0.0; probabilities.len()];
        costs.iter().zip(probabilities).for_each(|(costs, &p)| add_scaled(&mut expected, p, costs));
        let order = |&a: &usize, &b: &usize| {
            expected[a].total_cmp(&expected[b]).then(probabilities[b].total_cmp(&probabilities[a]))
        };
        (0..expected.len()).min_by(order).unwrap_or(likeliest)
    }

    pub fn rule(&self, probabilities: &[f64]) -> Ruling {
        let decision = self.decide(probabilities);
        let is_unsure = self.abstain_cost.is_some_and(|cost| self.expected_cost(probabilities, decision) > cost)
            || self.promise(Goal::MaxError).is_some_and(|promise| probabilities[decision] < promise.cutoff);
        let mut set = Vec::new();
        if let Some(promise) = self.promise(Goal::Coverage) {
            let least = promise.cutoff.min(probabilities[argmax(probabilities)]);
            set.extend((0..probabilities.len()).filter(|&class| probabilities[class] >= least));
            set.sort_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a]));
        }
        Ruling { decision, is_unsure, set }
    }

    /// Of two classes: the probability above which the positive one is cheaper.
    pub fn cost_threshold(&self) -> Option<f64> {
        let regret = |truth: usize| self.cost(truth, 1 - truth) - self.cost(truth, truth);
        let false_alarm = regret(1 - self.positive?);
        let miss = regret(self.positive?);
        (false_alarm > 0.0 && miss > 0.0).then(|| false_alarm / (false_alarm + miss))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_classes_are_cut_at_the_ratio_of_their_costs() {
        let policy = Policy { costs: Some(vec![vec![0.0, 1.0], vec![5.0, 0.0]]), ..Policy::new(&[7.0, 3.0]) };
        assert_eq!(policy.cost_threshold(), Some(1.0 / 6.0));
        assert_eq!([0.166, 0.167].map(|p| policy.decide(&[1.0 - p, p])), [0, 1]);
    }

    #[test]
    fn the_cheapest_decision_may_be_the_least_likely_class() {
        let costs = vec![vec![0.0, 1.0, 9.0], vec![1.0, 0.0, 1.0], vec![9.0, 1.0, 0.0]];
        assert_eq!(Policy { costs: Some(costs), ..Policy::new(&[1.0; 3]) }.decide(&[0.5, 0.1, 0.4]), 1);
    }
}
