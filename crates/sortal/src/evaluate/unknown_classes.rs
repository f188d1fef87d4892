//! Rows of classes that a model lacks. No label that it could give is right, so they should be unfamiliar.

use serde::{Deserialize, Serialize};

use crate::metrics::ByGroup;
use crate::split::Targets;
use crate::stats::Estimate;

/// How well a model tells the rows of classes that it lacks from those of its own.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UnknownClasses {
    pub rows: usize,
    /// The share of them that it marks unfamiliar.
    pub unfamiliar: Estimate,
    /// The same share among the rows of its own classes.
    pub false_alarms: f64,
    /// The chance that one of them has a higher novelty than a row of its own classes.
    pub roc_auc: f64,
}

impl UnknownClasses {
    /// From the novelty of those rows and of the others.
    pub(super) fn new(unknown: &[f64], mut known: Vec<f64>) -> Self {
        known.sort_unstable_by(f64::total_cmp);
        let share_below = |novelty: f64| {
            let ranks =
                known.partition_point(|&other| other < novelty) + known.partition_point(|&other| other <= novelty);
            ranks as f64 / (2 * known.len()) as f64
        };
        let targets = Targets::independent(vec![0; unknown.len()], vec![1.0; unknown.len()]);
        Self {
            rows: unknown.len(),
            unfamiliar: ByGroup::new(&targets).share(|row| Some(unknown[row] > 1.0)),
            false_alarms: known.iter().filter(|&&novelty| novelty > 1.0).count() as f64 / known.len() as f64,
            roc_auc: unknown.iter().map(|&novelty| share_below(novelty)).sum::<f64>() / unknown.len() as f64,
        }
    }
}
