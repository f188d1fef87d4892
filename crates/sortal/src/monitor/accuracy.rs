//! How accurate the model is on a batch: estimated from its probabilities, and measured.

use sortal_core::matrix::{Dense, Design};

use super::drift::{Batch, Shares};
use super::{CovariateShift, Monitor, shares};
use crate::predict::Head;
use crate::split::HeldOut;
use crate::split::Targets;

use crate::stats::{Estimate, Moments, Z_95, class_totals};

impl Monitor<'_> {
    /// Each head's decision for each row.
    fn decisions(&self, probabilities: &[Dense<f64>]) -> Vec<Vec<usize>> {
        let of_head = |(head, own): (&Head, &Dense<f64>)| {
            head.policy.at_priors(own.clone()).iter_rows().map(|row| head.policy.decide(row)).collect()
        };
        self.predictor.heads.iter().zip(probabilities).map(of_head).collect()
    }

    /// The accuracy and the cost that the probabilities expect, less what they overstated on held-out rows.
    pub(super) fn estimate(
        &self,
        batch: &Batch,
        moved: Option<&[Shares]>,
        held_out: &[HeldOut],
        covariate: &CovariateShift,
    ) -> (Estimate, f64) {
        let chances = |probabilities: &[Dense<f64>], decisions: &[Vec<usize>]| -> Vec<f64> {
            (0..probabilities[0].rows())
                .map(|row| {
                    probabilities.iter().zip(decisions).map(|(head, decided)| head.row(row)[decided[row]]).product()
                })
                .collect()
        };
        let current = |heads: &[Dense<f64>]| -> Vec<Dense<f64>> {
            let of_head = |(head, own): (usize, &Dense<f64>)| {
                moved.map_or_else(
                    || self.predictor.heads[head].policy.at_priors(own.clone()),
                    |moved| shares::reweighed(own, &moved[head].ratios),
                )
            };
            heads.iter().enumerate().map(of_head).collect()
        };
        // The held-out rows stand in for the batch, so they are weighted to its class shares.
        let usual = self.row_shares(0, &held_out[0]);
        let targets = &held_out[0].targets;
        let wanted = moved.filter(|_| !self.predictor.is_multi_label()).map_or(&usual, |moved| &moved[0].shares);
        let sizes = class_totals(&targets.labels, &vec![1.0; targets.labels.len()], usual.len());
        let weights: Vec<f64> =
            targets.labels.iter().map(|&label| wanted[label as usize] / sizes[label as usize]).collect();
        let effective = weights.iter().sum::<f64>().powi(2) / weights.iter().map(|weight| weight * weight).sum::<f64>();
        let old: Vec<Dense<f64>> = held_out.iter().map(|head| head.values.clone()).collect();
        let decided = self.decisions(&old);
        let is_right = |row: usize| {
            held_out.iter().zip(&decided).all(|(head, decided)| decided[row] == head.targets.labels[row] as usize)
        };
        let overstated: Moments = chances(&current(&old), &decided)
            .iter()
            .enumerate()
            .map(|(row, chance)| (chance - f64::from(is_right(row)), weights[row]))
            .collect();

        let now = current(&batch.probabilities);
        let decided = self.decisions(&batch.probabilities);
        let chances = chances(&now, &decided);
        let rows = batch.rows.count() as f64;
        let value = (chances.iter().sum::<f64>() / rows - overstated.mean()).clamp(0.0, 1.0);
        let noise = chances.iter().map(|chance| chance * (1.0 - chance)).sum::<f64>()
            / (batch.worth.batch * rows * rows)
            * if moved.is_some() { 2.0 } else { 1.0 };
        // Probabilities were checked on rows like the training rows, and are less sure of others.
        let doubt = if covariate.detected { 0.02 + covariate.unfamiliar_share } else { 0.0 };
        let half = Z_95 * (noise + overstated.variance().max(1e-3) / (batch.worth.reference * effective)).sqrt();
        let cost = |head: usize| {
            now[head]
                .iter_rows()
                .zip(&decided[head])
                .map(|(row, &decision)| self.predictor.heads[head].policy.expected_cost(row, decision))
                .sum::<f64>()
        };
        (
            Estimate::new(value, (value - half - doubt).max(0.0), (value + half + doubt / 2.0).min(1.0)),
            (0..now.len()).map(cost).sum::<f64>() / rows / now.len() as f64,
        )
    }

    /// `strangers` are rows of a class that the model lacks, which it always gets wrong.
    pub(super) fn measured_accuracy(
        &self,
        batch: &Batch,
        places: &[usize],
        head_targets: &[Targets],
        strangers: usize,
    ) -> Estimate {
        let rows = (places.len() + strangers) as f64;
        let decided = self.decisions(&batch.probabilities);
        let is_right = |&(index, &place): &(usize, &usize)| {
            head_targets.iter().zip(&decided).all(|(targets, decided)| decided[place] == targets.labels[index] as usize)
        };
        Estimate::wilson(places.iter().enumerate().filter(is_right).count() as f64 / rows, batch.worth.batch * rows)
    }
}
