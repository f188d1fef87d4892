//! The ways to divide rows. To add one, implement [`Splitter`] and give it a [`SplitKind`].

use serde::{Deserialize, Serialize};
use sortal_core::Rng;

use super::Targets;
use super::stratified::StratifiedGroups;
use super::temporal::Temporal;

/// How rows are divided into training and test rows, and into folds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SplitKind {
    /// At random within each class. Copies stay together.
    #[default]
    Stratified,
    /// The same, and the rows of a group stay together too.
    Grouped,
    /// Rows are always scored by what was fitted on earlier ones.
    Temporal,
}

impl SplitKind {
    pub(super) fn splitter(self) -> &'static dyn Splitter {
        match self {
            // A copy is a group, so the two differ only in how groups are found.
            Self::Stratified | Self::Grouped => &StratifiedGroups,
            Self::Temporal => &Temporal,
        }
    }
}

/// Positions among some rows, in ascending order. A row may be in neither list.
pub struct Partition {
    pub fitted: Vec<usize>,
    pub held_out: Vec<usize>,
}

pub trait Splitter {
    /// Whether new rows are drawn as held-out ones are, which a guarantee needs.
    fn is_exchangeable(&self) -> bool;

    /// Holds out about `share` of the rows.
    fn hold_out(&self, targets: &Targets, classes: usize, share: f64, rng: &mut Rng) -> Partition;

    /// Up to `count` folds, the most telling first. No row is held out twice, and no side is empty.
    fn folds(&self, targets: &Targets, classes: usize, count: usize, rng: &mut Rng) -> Vec<Partition>;

    /// Holds out every row exactly once, without looking at the labels. A part may have nothing to fit on.
    fn cross_fit(&self, targets: &Targets, count: usize) -> Vec<Partition>;
}
