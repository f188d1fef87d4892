//! Figures for rows that may have several labels: one yes or no for each label.

use sortal_core::Context;

use super::reliability::Binned;
use super::shares::ByGroup;
use super::tally::{self, Counts, FIGURES, mean, ratio};
use super::{Metrics, Outcomes, Reliability, bootstrap};
use crate::split::Targets;

/// Accuracy is the share of rows with every label right. Precision, recall, specificity and F1
/// are about the yes of each label; the others are means over the labels.
pub fn metrics(labels: &[Outcomes], context: &Context) -> Metrics {
    let prepared: Vec<_> = labels.iter().map(|label| (label.rankings(), Binned::new(label.probabilities))).collect();
    let measure = |head_targets: &[Vec<u32>], weights: &[f64]| {
        let mut figures = Vec::new();
        let mut yeses = Vec::new();
        let total = weights.iter().sum::<f64>();
        for ((label, (rankings, bins)), targets) in labels.iter().zip(&prepared).zip(head_targets) {
            let (own, counts) = tally::measure(label, rankings, bins, targets, weights);
            figures.push(own);
            yeses.push(counts[1]);
        }
        let sum = |pick: fn(&Counts) -> f64| yeses.iter().map(pick).sum::<f64>();
        let pooled = Counts { actual: sum(|yes| yes.actual), called: sum(|yes| yes.called), hits: sum(|yes| yes.hits) };
        let cells = total * labels.len() as f64;
        let mut means: Vec<f64> = (0..FIGURES).map(|figure| mean(figures.iter().map(|own| own[figure]))).collect();
        (0..4).for_each(|rate| means[1 + rate] = mean(yeses.iter().map(|yes| yes.rates(total)[rate])));
        means.extend(pooled.rates(cells));
        means.push(ratio(pooled.actual + pooled.called - 2.0 * pooled.hits, cells));
        means
    };
    let head_targets: Vec<&Targets> = labels.iter().map(|label| label.targets).collect();
    let estimates =
        bootstrap::estimate(&head_targets, 2, 9 * labels.len() * head_targets[0].labels.len(), measure, context);
    let exact = ByGroup::new(head_targets[0])
        .share(|row| Some(labels.iter().all(|label| label.decisions[row] == label.targets.labels[row] as usize)));
    let share = |offset: usize| estimates[FIGURES + offset].map(|value| value.clamp(0.0, 1.0));
    Metrics {
        micro_precision: share(0),
        micro_recall: share(1),
        micro_f1: share(3),
        hamming_loss: Some(share(4)),
        exact_match: Some(exact),
        ..tally::name(&estimates, exact, share(2))
    }
}

/// One diagram for the yes-or-no answers of all labels.
pub fn reliability(labels: &[Outcomes]) -> Reliability {
    let ece_if_calibrated = mean(labels.iter().map(|label| label.reliability().ece_if_calibrated));
    Reliability {
        ece_if_calibrated,
        ..Reliability::of(labels.iter().map(|label| (label.targets, label.probabilities)))
    }
}
