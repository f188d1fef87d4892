//! Figures that are a share of rows, with Wilson's interval.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Outcomes;
use crate::split::Targets;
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

/// Rows in the order of their groups.
pub struct ByGroup<'a> {
    targets: &'a Targets,
    units: Cow<'a, [usize]>,
    order: Vec<usize>,
}

impl<'a> ByGroup<'a> {
    pub fn new(targets: &'a Targets) -> Self {
        let units = targets.units();
        let mut order: Vec<usize> = (0..units.len()).collect();
        order.sort_by_key(|&row| units[row]);
        Self { targets, units, order }
    }

    /// The share of successes among the rows that have an outcome.
    pub fn share(&self, outcome: impl Fn(usize) -> Option<bool>) -> Estimate {
        let mut groups: Vec<(f64, f64)> = Vec::new();
        let mut rows = 0;
        let mut last = None;
        for (row, success) in self.order.iter().filter_map(|&row| Some((row, outcome(row)?))) {
            if last.replace(self.units[row]) != Some(self.units[row]) {
                groups.push((0.0, 0.0));
            }
            let weight = self.targets.weights[row];
            let group = groups.len() - 1;
            groups[group] = (groups[group].0 + if success { weight } else { 0.0 }, groups[group].1 + weight);
            rows += 1;
        }
        Estimate::share(&groups, rows)
    }
}

impl Outcomes<'_> {
    /// The share of successes, where `outcome` judges a true class and a decision.
    pub fn share(&self, outcome: impl Fn(usize, usize) -> Option<bool>) -> Estimate {
        ByGroup::new(self.targets).share(|row| outcome(self.targets.labels[row] as usize, self.decisions[row]))
    }

    pub fn per_class(&self) -> Vec<ClassMetrics> {
        let rows = ByGroup::new(self.targets);
        let of_class = |class: usize| {
            let share = |outcome: fn(bool, bool) -> Option<bool>| {
                rows.share(|row| outcome(self.targets.labels[row] as usize == class, self.decisions[row] == class))
            };
            let support = self.targets.labels.iter().filter(|&&label| label as usize == class).count();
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
