//! The figures that are bootstrapped, for one draw of labels and weights.

use super::ranking::Ranking;
use super::reliability::Binned;
use super::{Metrics, Outcomes};
use crate::stats::Estimate;

pub const FIGURES: usize = 12;

/// The weight of rows that are a class, that are called it, and both.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub actual: f64,
    pub called: f64,
    pub hits: f64,
}

impl Counts {
    /// Precision, recall, specificity and F1, among rows of this `total` weight.
    pub fn rates(&self, total: f64) -> [f64; 4] {
        let Self { actual, called, hits } = *self;
        [
            ratio(hits, called),
            ratio(hits, actual),
            1.0 - ratio(called - hits, total - actual),
            ratio(2.0 * hits, actual + called),
        ]
    }
}

/// 0 where there is nothing to divide by, as in scikit-learn.
pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// The mean of the values that are defined.
pub fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.filter(|value| !value.is_nan()).fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

pub fn measure(
    outcomes: &Outcomes,
    rankings: &[Ranking],
    bins: &Binned,
    labels: &[u32],
    weights: &[f64],
) -> ([f64; FIGURES], Vec<Counts>) {
    let mut counts = vec![Counts::default(); outcomes.classes()];
    let mut total = 0.0;
    let mut log_loss = 0.0;
    let mut brier = 0.0;
    let mut cost = 0.0;
    for (row, (&label, &weight)) in labels.iter().zip(weights).enumerate() {
        let label = label as usize;
        let decision = outcomes.decisions[row];
        let given = outcomes.probabilities.row(row)[label];
        counts[label].actual += weight;
        counts[decision].called += weight;
        counts[label].hits += if label == decision { weight } else { 0.0 };
        total += weight;
        log_loss -= weight * given.max(f64::EPSILON).ln();
        brier += weight * (bins.squares[row] - 2.0 * given + 1.0).max(0.0);
        cost += weight * (outcomes.cost)(label, decision);
    }
    let sum = |term: &dyn Fn(&Counts) -> f64| counts.iter().map(term).sum::<f64>() / total;
    let over_seen =
        |term: &dyn Fn(&Counts) -> f64| mean(counts.iter().filter(|class| class.actual + class.called > 0.0).map(term));
    let spread = |share: &dyn Fn(&Counts) -> f64| sum(&|class| share(class) * (total - share(class)) / total).max(0.0);
    let agreement = sum(&|class| class.hits) - sum(&|class| class.actual * class.called / total);
    let scale = (spread(&|class| class.actual) * spread(&|class| class.called)).sqrt();
    let areas: Vec<[f64; 2]> =
        rankings.iter().map(|ranking| ranking.areas(labels, weights, counts[ranking.class].actual, total)).collect();
    let figures = [
        mean(counts.iter().map(|class| class.hits / class.actual)),
        over_seen(&|class| class.rates(total)[0]),
        over_seen(&|class| class.rates(total)[1]),
        over_seen(&|class| class.rates(total)[2]),
        over_seen(&|class| class.rates(total)[3]),
        if scale > 1e-12 { agreement / scale } else { 0.0 },
        mean(areas.iter().map(|area| area[0])),
        mean(areas.iter().map(|area| area[1])),
        log_loss / total,
        brier / total / if outcomes.classes() == 2 { 2.0 } else { 1.0 },
        bins.calibration_error(labels, weights),
        cost / total,
    ];
    (figures, counts)
}

/// Names the figures of [`measure`]. With one label per row, the micro averages are the accuracy.
pub fn name(figures: &[Estimate], accuracy: Estimate, micro_specificity: Estimate) -> Metrics {
    let within = |index: usize, low: f64, high: f64| figures[index].map(|value| value.clamp(low, high));
    Metrics {
        accuracy,
        balanced_accuracy: within(0, 0.0, 1.0),
        macro_precision: within(1, 0.0, 1.0),
        macro_recall: within(2, 0.0, 1.0),
        macro_specificity: within(3, 0.0, 1.0),
        macro_f1: within(4, 0.0, 1.0),
        micro_precision: accuracy,
        micro_recall: accuracy,
        micro_specificity,
        micro_f1: accuracy,
        mcc: within(5, -1.0, 1.0),
        roc_auc: within(6, 0.0, 1.0),
        average_precision: within(7, 0.0, 1.0),
        log_loss: within(8, 0.0, f64::MAX),
        brier: within(9, 0.0, 2.0),
        // Noise only ever adds to this error, so the bootstrap gives the interval's width, not its place.
        ece: {
            let Estimate { value, low, high } = figures[10];
            Estimate::new(value, (value - (high - low) / 2.0).max(0.0), (value + (high - low) / 2.0).min(1.0))
        },
        cost: figures[11],
        hamming_loss: None,
        exact_match: None,
    }
}
