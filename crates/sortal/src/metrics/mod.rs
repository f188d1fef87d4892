//! Pure functions of labels, probabilities and decisions. Point values follow scikit-learn.

mod answered;
mod bootstrap;
mod comparison;
mod few_rows;
pub mod multi_label;
mod ranking;
mod reliability;
mod shares;
mod tally;

use serde::{Deserialize, Serialize};
use sortal_core::matrix::{Dense, Design};
use sortal_core::{Context, parallel};

use crate::split::Targets;
use crate::stats::Estimate;
pub use answered::{Answered, answered};
pub use comparison::{lead, row_losses, summed_losses, weighted_mean};
pub use few_rows::Claim;
pub use ranking::Curves;
use ranking::Ranking;
pub use reliability::{Binned, Reliability, ReliabilityBin};
pub use shares::{ByGroup, ClassMetrics};
pub use tally::Counts;

/// How good a model is, each figure with its 95% interval.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Metrics {
    pub accuracy: Estimate,
    pub balanced_accuracy: Estimate,
    pub macro_precision: Estimate,
    pub macro_recall: Estimate,
    pub macro_specificity: Estimate,
    pub macro_f1: Estimate,
    pub micro_precision: Estimate,
    pub micro_recall: Estimate,
    pub micro_specificity: Estimate,
    pub micro_f1: Estimate,
    pub mcc: Estimate,
    pub roc_auc: Estimate,
    pub average_precision: Estimate,
    pub log_loss: Estimate,
    pub brier: Estimate,
    pub ece: Estimate,
    pub cost: Estimate,
    /// With several labels per row: the share of all yes-or-no answers that are wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hamming_loss: Option<Estimate>,
    /// With several labels per row: the share of rows with every label right.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact_match: Option<Estimate>,
}

/// What a model said of some rows, beside the truth.
pub struct Outcomes<'a> {
    pub targets: &'a Targets,
    pub probabilities: &'a Dense<f64>,
    /// What to rank by, if not the probabilities.
    pub ranks: Option<&'a Dense<f64>>,
    pub decisions: Vec<usize>,
    /// The cost of a decision, given the truth first.
    pub cost: &'a (dyn Fn(usize, usize) -> f64 + Sync),
    /// Of two classes, the one that the curves are about.
    pub positive: Option<usize>,
}

impl Outcomes<'_> {
    fn classes(&self) -> usize {
        self.probabilities.cols()
    }

    fn rankings(&self) -> Vec<Ranking> {
        let ranked = self.positive.map_or(0..self.classes(), |positive| positive..positive + 1);
        parallel::map(ranked, |class| Ranking::new(self.ranks.unwrap_or(self.probabilities), class))
    }

    pub fn metrics(&self, context: &Context) -> Metrics {
        let rankings = self.rankings();
        let bins = reliability::Binned::new(self.probabilities);
        let measure =
            |heads: &[Vec<u32>], weights: &[f64]| tally::measure(self, &rankings, &bins, &heads[0], weights).0.to_vec();
        let work = self.decisions.len() * (rankings.len() + 8);
        let estimates = bootstrap::estimate(&[self.targets], self.classes(), work, measure, context);
        let accuracy = self.share(|targets, decision| Some(targets == decision));
        let micro_specificity = accuracy.map(|accuracy| 1.0 - (1.0 - accuracy) / (self.classes() - 1) as f64);
        tally::name(&estimates, accuracy, micro_specificity)
    }

    /// Rows by true class (outer) and decision (inner).
    pub fn confusion(&self) -> Vec<Vec<usize>> {
        let mut confusion = vec![vec![0; self.classes()]; self.classes()];
        self.targets
            .labels
            .iter()
            .zip(&self.decisions)
            .for_each(|(&targets, &decision)| confusion[targets as usize][decision] += 1);
        confusion
    }

    /// The ROC and precision-recall curves of each ranked class that has rows on both sides.
    pub fn curves(&self) -> Vec<(usize, Curves)> {
        self.rankings().iter().filter_map(|ranking| Some((ranking.class, ranking.curves(self.targets)?))).collect()
    }

    pub fn reliability(&self) -> Reliability {
        reliability::Binned::new(self.probabilities).diagram(self.targets)
    }
}
