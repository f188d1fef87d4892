//! Figures that are a share of rows, with Wilson's interval.

use serde::{Deserialize, Serialize};

use super::Outcomes;
use crate::data::split::Truth;
use crate::stats::Estimate;

/// How well one class is told from the rest.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClassMetrics {
    pub precision: Estimate,
    pub recall: Estimate,
    pub specificity: Estimate,
    pub f1: Estimate,
    /// The number of rows of the class.
    pub support: usize,
}

/// Rows in the order of their units.
pub struct ByUnit<'a> {
    truth: &'a Truth,
    order: Vec<usize>,
}

impl<'a> ByUnit<'a> {
    pub fn new(truth: &'a Truth) -> Self {
        let mut order: Vec<usize> = (0..truth.units.len()).collect();
        order.sort_by_key(|&row| truth.units[row]);
        Self { truth, order }
    }

    /// The share of successes among the rows that have an outcome.
    pub fn share(&self, outcome: impl Fn(usize) -> Option<bool>) -> Estimate {
        let (mut units, mut rows, mut last): (Vec<(f64, f64)>, _, _) = (Vec::new(), 0, None);
        for (row, success) in self.order.iter().filter_map(|&row| Some((row, outcome(row)?))) {
            if last.replace(self.truth.units[row]) != Some(self.truth.units[row]) {
                units.push((0.0, 0.0));
            }
            let (weight, unit) = (self.truth.weights[row], units.len() - 1);
            units[unit] = (units[unit].0 + if success { weight } else { 0.0 }, units[unit].1 + weight);
            rows += 1;
        }
        Estimate::share(&units, rows)
    }
}

impl Outcomes<'_> {
    /// The share of successes, where `outcome` judges a true class and a decision.
    pub fn share(&self, outcome: impl Fn(usize, usize) -> Option<bool>) -> Estimate {
        ByUnit::new(self.truth).share(|row| outcome(self.truth.labels[row] as usize, self.decisions[row]))
    }

    pub fn per_class(&self) -> Vec<ClassMetrics> {
        let rows = ByUnit::new(self.truth);
        let of_class = |class: usize| {
            let share = |outcome: fn(bool, bool) -> Option<bool>| {
                rows.share(|row| outcome(self.truth.labels[row] as usize == class, self.decisions[row] == class))
            };
            let support = self.truth.labels.iter().filter(|&&label| label as usize == class).count();
            let precision = share(|is, called| called.then_some(is));
            ClassMetrics {
                // A class that is never called has precision 0, as in scikit-learn, and nothing is known of it.
                precision: if precision.value.is_nan() && support > 0 {
                    Estimate::new(0.0, 0.0, 1.0)
                } else {
                    precision
                },
                recall: share(|is, called| is.then_some(called)),
                specificity: share(|is, called| (!is).then_some(!called)),
                // F1 rises with the Jaccard index, which is a share.
                f1: share(|is, called| (is || called).then_some(is && called))
                    .map(|jaccard| 2.0 * jaccard / (1.0 + jaccard)),
                support,
            }
        };
        (0..self.classes()).map(of_class).collect()
    }
}
