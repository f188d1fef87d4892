//! ROC and precision-recall curves, and the areas under them.

use serde::{Deserialize, Serialize};
use sortal_core::matrix::{Dense, Design};

use crate::split::Targets;

/// The corners of one class's curves, thinned to about a hundred.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Curves {
    pub false_positive_rate: Vec<f32>,
    pub recall: Vec<f32>,
    pub precision: Vec<f32>,
    pub roc_auc: f64,
    pub average_precision: f64,
}

/// Rows from the likeliest to be of one class to the least likely.
pub struct Ranking {
    pub class: usize,
    /// Each row, and whether the next has a lower probability.
    rows: Vec<(u32, bool)>,
}

impl Ranking {
    pub fn new(probabilities: &Dense<f64>, class: usize) -> Self {
        let mut sorted: Vec<(f64, u32)> =
            (0..probabilities.rows()).map(|row| (probabilities.row(row)[class], row as u32)).collect();
        sorted.sort_by(|a, b| b.0.total_cmp(&a.0));
        let ends_tie = |place: usize| sorted.get(place + 1).is_none_or(|next| next.0 != sorted[place].0);
        Self { class, rows: (0..sorted.len()).map(|place| (sorted[place].1, ends_tie(place))).collect() }
    }

    /// Calls `visit` at each threshold with the weight of true and of false positives.
    #[inline]
    fn walk(&self, labels: &[u32], weights: &[f64], mut visit: impl FnMut(f64, f64)) {
        let mut hits = 0.0;
        let mut alarms = 0.0;
        for &(row, ends_tie) in &self.rows {
            let weight = weights[row as usize];
            if labels[row as usize] as usize == self.class {
                hits += weight
            } else {
                alarms += weight
            }
            if ends_tie {
                visit(hits, alarms);
            }
        }
    }

    /// The area under the ROC curve and the average precision; NaN without rows on both sides.
    pub fn areas(&self, labels: &[u32], weights: &[f64], positives: f64, total: f64) -> [f64; 2] {
        if positives <= 0.0 || positives >= total {
            return [f64::NAN; 2];
        }
        let mut pairs_lost = 0.0;
        let mut precision_sum = 0.0;
        let mut before = (0.0, 0.0);
        self.walk(labels, weights, |hits, alarms| {
            if hits > before.0 {
                pairs_lost += (hits - before.0) * (alarms + before.1) / 2.0;
                precision_sum += (hits - before.0) * hits / (hits + alarms);
            }
            before = (hits, alarms);
        });
        [1.0 - pairs_lost / (positives * (total - positives)), precision_sum / positives]
    }

    pub fn curves(&self, targets: &Targets) -> Option<Curves> {
        const STEP: f64 = 0.025;
        let total: f64 = targets.weights.iter().sum();
        let of_class = targets.labels.iter().zip(&targets.weights).filter(|&(&label, _)| label as usize == self.class);
        let positives: f64 = of_class.map(|(_, weight)| weight).sum();
        let [roc_auc, average_precision] = self.areas(&targets.labels, &targets.weights, positives, total);
        let mut points = vec![[0.0, 0.0, 1.0]];
        let mut last = points[0];
        self.walk(&targets.labels, &targets.weights, |hits, alarms| {
            let point = [alarms / (total - positives), hits / positives, hits / (hits + alarms)];
            let kept = points[points.len() - 1];
            // Precision jumps about among the first rows, so it counts only once recall has moved.
            let moved = (point[0] - kept[0])
                + (point[1] - kept[1])
                + (point[2] - kept[2]).abs().min(20.0 * (point[1] - kept[1]));
            if moved >= STEP || (point[1] >= 1.0 && kept[1] < 1.0) {
                points.push(point);
            }
            last = point;
        });
        points.extend(Some(last).filter(|last| Some(last) != points.last()));
        let axis = |index: usize| points.iter().map(|point| (point[index] * 1e4).round() as f32 / 1e4).collect();
        (!roc_auc.is_nan()).then(|| Curves {
            false_positive_rate: axis(0),
            recall: axis(1),
            precision: axis(2),
            roc_auc,
            average_precision,
        })
    }
}
